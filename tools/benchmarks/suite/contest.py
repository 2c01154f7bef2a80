"""Has each installed contender take on each kernel."""

from __future__ import annotations

import json
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import compilers
from .commands import BENCHMARKS, FailedError, llvm, run
from .problems import Kernel

CONTENDERS = {
    "pyopt": "pyopt",
    "jax": "JAX",
    "blas": "OpenBLAS",
    "enzyme": "Enzyme",
    "mlir": "MLIR + clang",
    "polly": "Polly",
}
# glibc keeps freed memory, so that a tape costs its traffic and not fresh page faults.
_MALLOC = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}

Result = dict[str, Any]  # status; then ms, mb and for pyopt compile_s, or why


def installed_versions(python: str) -> dict[str, str]:
    """Of the peers' packages in the interpreter `python`, and of LLVM."""
    versions = {}
    for package in ("jax", "scipy", "enzyme-ad"):
        with suppress(FailedError):
            query = f"from importlib.metadata import version; print(version('{package}'))"
            versions[package] = run(python, "-c", query).strip()
    with suppress(FailedError):
        run(llvm("mlir-opt"), "--version")
        versions["LLVM"] = run(llvm("clang"), "-dumpversion").strip()
    return versions


class Contest(NamedTuple):
    contenders: Sequence[str]
    python: str  # the interpreter that has the peers
    versions: dict[str, str]
    threads: int
    seed: int
    is_timed: bool

    def hold(self, kernel: Kernel) -> dict[str, Result]:
        rng = np.random.default_rng(self.seed)
        small = kernel.problems("check", rng)
        timed = kernel.problems("bench", rng)[-1] if self.is_timed else None
        with tempfile.TemporaryDirectory() as scratch:
            problems = Path(scratch, "problems.pickle")
            problems.write_bytes(pickle.dumps((small, timed)))
            entrants = (name for name in self.contenders if self._can_enter(name, kernel))
            return {name: self._compete(name, kernel, problems) for name in entrants}

    def _can_enter(self, contender: str, kernel: Kernel) -> bool:
        match contender:
            case "pyopt":
                return True
            case "jax":
                return "jax" in self.versions
            case "blas":
                return "with_blas" in kernel.spec
            case "mlir" | "polly" if not kernel.wrt:
                return "LLVM" in self.versions
        return bool(kernel.wrt) and self.versions.keys() >= {"LLVM", "enzyme-ad"}

    def _compete(self, contender: str, kernel: Kernel, problems: Path) -> Result:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-self.threads :]))
        counts = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(self.threads))
        python = self.python if contender == "jax" else sys.executable
        worker = ["taskset", "-c", cores, python, "-m", "suite.worker", kernel.name, problems]
        try:
            target: str | Path = contender
            compilation = {}
            if contender == "pyopt":
                target, seconds = compilers.with_pyopt(kernel, self.threads, problems.parent)
                compilation["compile_s"] = seconds
            elif contender not in ("jax", "blas"):
                target = compilers.with_llvm(contender, kernel, self.threads, self.python)
            output = run(*worker, target, cwd=BENCHMARKS, env=os.environ | _MALLOC | counts)
        except FailedError as error:
            return {"status": "failed", "why": str(error)}
        return json.loads(output) | compilation
