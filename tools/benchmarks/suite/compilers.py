"""Compiles a kernel to a shared library, with pyopt or with upstream MLIR and LLVM."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import tempfile
import time
from pathlib import Path

from .commands import BENCHMARKS, FailedError, llvm, run
from .lowering import to_llvm_ir
from .problems import Kernel

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pyopt-benchmarks")
_CLANG_FLAGS = ["-O3", "-march=native", "-ffast-math", "-fveclib=libmvec", "-fPIC", "-w"]
_POLLY_FLAGS = ["-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"]
_CLANG_CPU_SECONDS = 60
_RECIPES = ("enzyme.py", "lowering.py")


def with_pyopt(kernel: Kernel, threads: int, folder: Path) -> tuple[Path, float]:
    """The library, and how many seconds pyopt took."""
    target, start = folder / f"{kernel.name}.o", time.perf_counter()
    flags = ["-O3", "--fast-math", f"--threads={threads}", "--emit=obj"]
    run(sys.executable, "-m", "pyopt", kernel.mlir, *flags, "-o", target)
    seconds = time.perf_counter() - start
    return _linked(target), seconds


def with_llvm(contender: str, kernel: Kernel, threads: int, python: str) -> Path:
    """The library, from the cache if it is there."""
    flags = list(_CLANG_FLAGS)
    if contender == "polly":
        flags += _POLLY_FLAGS + ["-mllvm", "-polly-parallel"] * (threads > 1)
    source = kernel.mlir.read_text()
    key = hashlib.sha256(_toolchain() + repr((contender, source, flags)).encode()).hexdigest()[:20]
    if (library := CACHE / f"{key}.so").exists():
        return library
    if (failure := library.with_suffix(".txt")).exists():
        raise FailedError(failure.read_text())
    if kernel.wrt:
        level = "llvm" if contender == "enzyme" else "mlir"
        ir = run(python, "-m", "suite.enzyme", level, kernel.mlir, cwd=BENCHMARKS)
    else:
        ir = to_llvm_ir(source)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        target = Path(scratch, "kernel.o")
        # A limit on CPU time, unlike one on the clock, gives a failure that is worth keeping.
        clang = ["prlimit", f"--cpu={_CLANG_CPU_SECONDS}", llvm("clang"), *flags]
        try:
            run(*clang, "-c", "-xir", "-", "-o", target, text=ir, timeout=None)
        except FailedError as error:
            failure.write_text(f"clang, given {_CLANG_CPU_SECONDS} s of CPU time: {error}")
            raise
        return _linked(target).replace(library)


def _linked(target: Path) -> Path:
    run("cc", "-shared", target, "-lm", "-fopenmp", "-o", target.with_suffix(".so"))
    return target.with_suffix(".so")


@functools.cache
def _toolchain() -> bytes:
    """All that a peer's library depends on besides its source: compiler, CPU and recipe."""
    macros = run(llvm("clang"), "-march=native", "-E", "-dM", "-xc", "-").encode()
    return macros + b"".join(Path(__file__).with_name(name).read_bytes() for name in _RECIPES)
