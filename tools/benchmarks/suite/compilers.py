"""Compiles a kernel to a shared library, with pyopt or with upstream MLIR and LLVM."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from .commands import BENCHMARKS, llvm, run
from .lowering import to_llvm_ir
from .problems import Kernel

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pyopt-benchmarks")
_CLANG_FLAGS = ["-O3", "-march=native", "-ffast-math", "-fveclib=libmvec", "-fPIC", "-w"]
_POLLY_FLAGS = ["-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"]
_RECIPES = ("compilers.py", "enzyme.py", "lowering.py")


class Build(NamedTuple):
    library: Path
    seconds: float


def with_pyopt(kernel: Kernel, threads: int, folder: Path) -> Build:
    target, start = folder / f"{kernel.name}.o", time.perf_counter()
    flags = ["-O3", "--fast-math", f"--threads={threads}", "--emit=obj"]
    run(sys.executable, "-m", "pyopt", kernel.mlir, *flags, "-o", target)
    seconds = time.perf_counter() - start
    return Build(_linked(target), seconds)


def with_llvm(contender: str, kernel: Kernel, threads: int, python: str) -> Build:
    """From the cache if it can be, with the time that it first took."""
    flags = list(_CLANG_FLAGS)
    if contender == "polly":
        flags += _POLLY_FLAGS + ["-mllvm", "-polly-parallel"] * (threads > 1)
    source = kernel.mlir.read_text()
    key = hashlib.sha256(_toolchain() + repr((contender, source, flags)).encode()).hexdigest()[:20]
    target, record = CACHE / f"{key}.o", CACHE / f"{key}.json"
    if not record.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        start, level = time.perf_counter(), "llvm" if contender == "enzyme" else "mlir"
        if kernel.wrt:
            ir = run(python, "-m", "suite.enzyme", level, kernel.mlir, cwd=BENCHMARKS)
        else:
            ir = to_llvm_ir(source)
        run(llvm("clang"), *flags, "-c", "-xir", "-", "-o", target, text=ir)
        seconds = time.perf_counter() - start
        _linked(target)
        record.write_text(json.dumps(seconds))
    return Build(target.with_suffix(".so"), json.loads(record.read_text()))


def _linked(target: Path) -> Path:
    run("cc", "-shared", target, "-lm", "-fopenmp", "-o", target.with_suffix(".so"))
    return target.with_suffix(".so")


@functools.cache
def _toolchain() -> bytes:
    """All that a peer's library depends on besides its source: compiler, CPU and recipe."""
    macros = run(llvm("clang"), "-march=native", "-E", "-dM", "-xc", "-").encode()
    return macros + b"".join(Path(__file__).with_name(name).read_bytes() for name in _RECIPES)
