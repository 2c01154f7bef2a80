"""The settings of one compilation, which every pass and the backend can read."""

from __future__ import annotations

from typing import Literal, NamedTuple


class CompileOptions(NamedTuple):
    opt_level: int = 0
    fast_math: bool = False
    threads: int = 1  # 0 for every core at run time
    target: str | None = None  # a triple; None for this machine's
    cpu: str | None = None  # None for this machine's, or for the baseline of another target
    memref_abi: Literal["mlir", "compact", "bare"] = "mlir"
    gpu_target: Literal["cuda", "host"] = "cuda"
    gpu_arch: str | None = None
    remarks: bool = False
    print_schedule: bool = False
    sanitize: bool = False
    recovers: bool = False  # whether a failed check returns to Python, and does not exit
    asserts_in_bounds: bool = False  # whether the standard pipeline runs that pass
    check_loaded_subscripts: bool = True  # in that pass
    debug_info: bool = False
