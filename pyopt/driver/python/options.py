"""The keywords that `compile` and `jit` share."""

from __future__ import annotations

from pyopt.passes.options import CompileOptions

_MOST_THREADS = 1024  # OpenMP ends the process if it cannot start one


def options_for_calls(
    opt_level: int = 3,
    fast_math: bool = False,
    threads: int = 1,
    check_loaded_subscripts: bool = True,
) -> CompileOptions:
    if opt_level not in range(4):
        raise ValueError(f"opt_level must be from 0 to 3, not {opt_level!r}")
    if not isinstance(threads, int) or not 0 <= threads <= _MOST_THREADS:
        raise ValueError(
            f"threads must be a count up to {_MOST_THREADS}, or 0 for every core, not {threads!r}"
        )
    return CompileOptions(
        opt_level=opt_level,
        fast_math=fast_math,
        threads=threads,
        recovers=True,
        check_loaded_subscripts=check_loaded_subscripts,
    )
