"""Differentiates a kernel with the enzyme-ad wheel (0.0.16), and prints LLVM 22 IR.

Usage: python -m suite.enzyme mlir|llvm KERNEL.mlir

The wheel embeds a newer LLVM and MLIR, so a few spellings are translated on the way in and out.
"""

from __future__ import annotations

import importlib.util
import re
import struct
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from .commands import llvm, run
from .lowering import to_llvm_ir

_MLIR_ROUNDS = (
    "lower-affine,canonicalize,cse,loop-invariant-code-motion,enzyme,canonicalize,"
    "remove-unnecessary-enzyme-ops,canonicalize,enzyme-simplify-math,cse,add-to-op-to-split,"
    "lower-enzyme-binomial-progress,flatten-enzyme-caches,enzyme-batch-to-tensor,"
    "lower-affine-atomic-rmw,strip-debuginfo",
    "convert-enzyme-to-memref,convert-elementwise-to-linalg,canonicalize,strip-debuginfo",
)
_SCALARS = {"index": "i64", "f64": "double"}
# The wheel compiles only C++ kernels, so the real code is linked in beside an empty one.
_EMPTY_KERNEL = "void f(enzyme::tensor<float,1>& out, const enzyme::tensor<float,1>& in) {}"


def _native_module() -> ModuleType:
    """Importing its package would also start JAX."""
    (package,) = importlib.util.find_spec("enzyme_ad").submodule_search_locations
    spec = importlib.util.spec_from_file_location("enzyme_call", f"{package}/jax/enzyme_call.so")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _zero_fill(op: re.Match[str]) -> str:
    zero, element = f"%zero_{op.start()}", op["element"]
    return (
        f"{zero} = arith.constant {'0.0' if 'f' in element else '0'} : {element}\n"
        f"linalg.fill ins({zero} : {element}) outs({op['buffer']})"
    )


def with_mlir_enzyme(name: str, source: str) -> str:
    """Enzyme rejects memref.dealloc and most affine nests, so it gets neither."""
    ir = re.sub(r"(?m)^ *memref\.dealloc .*\n", "", source)
    ir = re.sub(r"#enzyme<activity (\w+)>", r"#enzyme.activity<\1>", ir)
    ir = re.sub(r"(enzyme\.autodiff +@\w+\([^)]*\)\s*)(\{[^{}]*\})", r"\1<\2>", ir)
    enzyme = _native_module()
    for pipeline in _MLIR_ROUNDS:  # it lowers its tapes only once its other ops are gone
        ir = enzyme.run_pass_pipeline([], ir, pipeline)[1]
        ir = re.sub(r"(?m)^#loc\d* = .*\n| loc\((?:#loc\d*|unknown)\)", "", ir)
        ir = re.sub(r"enzyme\.atomic_rmw (\w+ [^\]]*\])[^:]*:", r"memref.atomic_rmw \1 :", ir)
        fill = r"enzyme\.fill_zero (?P<buffer>\S+ : memref<(?:[\d?]+x)*(?P<element>\w+).*)"
        ir = re.sub(fill, _zero_fill, ir)
    return to_llvm_ir(ir)


def _gradient_entry(name: str, types: list[str], activities: list[str]) -> str:
    """`_mlir_ciface_NAME_grad`, which unpacks the descriptors and calls `__enzyme_autodiff`."""
    parameters, loads, operands = [], [], []
    for number, (type_, activity) in enumerate(zip(types, activities, strict=True)):
        if type_ in _SCALARS:
            parameters.append(f"{_SCALARS[type_]} %a{number}")
            operands += ["ptr @enzyme_const", parameters[-1]]
            continue
        descriptors = [f"%a{number}", f"%d{number}"] if activity == "dup" else [f"%a{number}"]
        parameters += [f"ptr {descriptor}" for descriptor in descriptors]
        for field in range(3 + 2 * len(re.findall(r"[\d?]+x", type_))):
            field_type = "ptr" if field < 2 else "i64"
            passed = descriptors if field == 1 else descriptors[:1]  # 1 is the data pointer
            operands.append("ptr @enzyme_dup" if len(passed) == 2 else "ptr @enzyme_const")
            for base in passed:
                loads.append(f"{base}p{field} = getelementptr i64, ptr {base}, i64 {field}")
                loads.append(f"{base}v{field} = load {field_type}, ptr {base}p{field}")
                operands.append(f"{field_type} {base}v{field}")
    lines = [
        "@enzyme_dup = external global i32",
        "@enzyme_const = external global i32",
        f"@keep = global [2 x ptr] [ptr @_mlir_ciface_{name}, ptr @_mlir_ciface_{name}_grad]",
        "declare void @__enzyme_autodiff(...)",
        f"define void @_mlir_ciface_{name}_grad({', '.join(parameters)}) {{",
        *loads,
        f"call void (...) @__enzyme_autodiff(ptr @{name}, {', '.join(operands)})",
    ]
    return "\n".join([*lines, "ret void", "}"])


def _hex_literal(packed: bytes) -> str:
    (value,) = struct.unpack(">d" if len(packed) == 8 else ">f", packed)
    return "0x" + struct.pack(">d", value).hex().upper()


def _for_llvm_22(ir: str) -> str:
    def exact_floats(line: re.Match[str]) -> str:
        decimal = r"(?<= )-?\d+\.\d+(?:e[-+]\d+)?"
        return re.sub(decimal, lambda n: _hex_literal(struct.pack(">f", float(n[0]))), line[0])

    ir = re.sub(r", target_mem: \w+|target_mem: \w+, ", "", ir)
    ir = re.sub(r"\bf0x([0-9A-F]+)\b", lambda bits: _hex_literal(bytes.fromhex(bits[1])), ir)
    ir = re.sub(r"(?m)^ .*\bfloat\b.*", exact_floats, ir)
    return re.sub(r"(distinct !\{!\d+), i1 \w+", r"\1", ir)


def with_llvm_enzyme(name: str, source: str) -> str:
    clang, primal = llvm("clang"), source[: source.index(f"func.func @{name}_grad")] + "}\n"
    signature = primal[primal.index(f"func.func @{name}(") :].split("attributes")[0]
    types = re.findall(r"%\w+: (memref<[^>]*>|\w+)", signature)
    entry = _gradient_entry(name, types, re.findall(r"enzyme_(dup|const)", source))
    probe = run(clang, "-march=native", "-S", "-emit-llvm", "-xc", "-", "-o-", text="void f(){}")
    cpu = re.findall(r'"target-cpu"="([^"]+)"', probe)[0]
    ir = to_llvm_ir(primal).replace(" noinline {", " {") + entry
    # A copy loop that became memcpy would lose the element type that Enzyme needs.
    ir = re.sub(r"(?m)^(define .*) \{$", rf'\1 "target-cpu"="{cpu}" "no-builtin-memcpy" {{', ir)
    with tempfile.TemporaryDirectory() as scratch:
        bitcode, output = f"{scratch}/primal.bc", f"{scratch}/gradient.ll"
        # Enzyme does best on optimized code that is not yet vectorized or unrolled.
        early = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]
        run(clang, *early, "-w", "-c", "-emit-llvm", "-xir", "-", "-o", bitcode, text=ir)
        flags = ["-resource-dir", run(clang, "-print-resource-dir").strip(), "-target-cpu", cpu]
        flags += ["-I/usr/include/" + run("cc", "-print-multiarch").strip()]
        flags += ["-mlink-bitcode-file", bitcode]
        enzyme, shape = _native_module(), [("float", [1])]
        enzyme.compile_to_llvm(
            output, _EMPTY_KERNEL, "f", shape, shape, tuple(flags), enzyme.Language.CPP, False, ""
        )
        ir = Path(output).read_text()
    return _for_llvm_22(re.sub(r"define internal (.*@_mlir_ciface)", r"define \1", ir))


if __name__ == "__main__":
    level, path = sys.argv[1], Path(sys.argv[2])
    print({"mlir": with_mlir_enzyme, "llvm": with_llvm_enzyme}[level](path.stem, path.read_text()))
