"""Checks, then times, one contender on one kernel, in a process of its own. Prints JSON.

Usage: python -m suite.worker KERNEL PROBLEMS.pickle jax|blas|LIBRARY.so
"""

from __future__ import annotations

import ctypes
import json
import pickle
import re
import sys
import time
from pathlib import Path

from .callers import InPlace, Jax, blas, native
from .problems import Kernel, Problem

_BUDGET_SECONDS = 0.4
_FEWEST_CALLS = 5

Caller = InPlace | Jax


class WrongError(Exception):
    pass


def _verify(caller: Caller) -> None:
    if mistake := caller.mistake():
        raise WrongError(mistake)


def _status_mb(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def _checked_call_mb(caller: Caller) -> float:
    """The resident memory that one call adds."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # restarts the high-water mark
    before = _status_mb("VmRSS")
    caller.run()
    peak = _status_mb("VmHWM")
    _verify(caller)
    return max(peak - before, 0)


def _best_ms(caller: Caller) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + _BUDGET_SECONDS
    while len(times) < _FEWEST_CALLS or time.perf_counter() < deadline:
        caller.reset()
        start = time.perf_counter()
        caller.run()
        times.append(time.perf_counter() - start)
    _verify(caller)
    return 1e3 * min(times)


def measure(name: str, target: str, small: list[Problem], timed: Problem | None) -> dict:
    def caller_for(problem: Problem, aligned: bool) -> Caller:
        if target == "jax":
            return Jax(Kernel(name), problem)
        if target == "blas":
            return blas(Kernel(name), problem, aligned)
        return native(target, problem, aligned)

    for problem in () if timed and target == "jax" else small:  # JAX compiles for each size
        _checked_call_mb(caller_for(problem, aligned=False))
    if timed is None:
        return {}
    caller = caller_for(timed, aligned=True)
    return {"mb": _checked_call_mb(caller), "ms": _best_ms(caller)}


if __name__ == "__main__":
    name, problems, target = sys.argv[1:]
    try:
        result = {"status": "ok"} | measure(
            name, target, *pickle.loads(Path(problems).read_bytes())
        )
    except WrongError as error:
        result = {"status": "wrong", "why": str(error)}
    print(json.dumps(result))
