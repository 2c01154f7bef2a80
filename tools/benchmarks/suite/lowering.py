"""From MLIR to LLVM IR with upstream's tools."""

from __future__ import annotations

import re

from .commands import llvm, run

_PASSES = """--convert-linalg-to-affine-loops --canonicalize --cse --affine-scalrep
    --math-expand-ops=ops=tanh --expand-strided-metadata --lower-affine --convert-scf-to-cf
    --convert-to-llvm --convert-math-to-libm --convert-to-llvm --reconcile-unrealized-casts"""


def to_llvm_ir(source: str) -> str:
    """Lowers MLIR, then adds what the lowering omits: fast-math flags and noalias."""
    lowered = run(llvm("mlir-opt"), *_PASSES.split(), text=source)
    ir = run(llvm("mlir-translate"), "--mlir-to-llvmir", text=lowered)
    ir = re.sub(r"= (fadd|fsub|fmul|fdiv|fneg|fcmp) (?:fast )?", r"= \1 fast ", ir)
    ir = re.sub(r"= (call|phi) (double|float) ", r"= \1 fast \2 ", ir)
    ir = re.sub(r"(?m)^(define .*) \{$", r"\1 noinline {", ir)  # or each body is compiled twice
    return re.sub(r"(?m)^define .*", lambda line: line[0].replace("ptr %", "ptr noalias %"), ir)
