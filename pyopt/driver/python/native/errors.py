"""The exceptions that a failure of compiled code becomes."""

from __future__ import annotations

from numpy.linalg import LinAlgError

from pyopt.backend.runtime.faults import Fault


class BoundsError(IndexError, ValueError):
    """Sizes disagree, or a subscript is out of range."""


EXCEPTIONS: dict[int, type[Exception]] = {
    Fault.BOUNDS: BoundsError,
    Fault.ASSERTION: AssertionError,
    Fault.VALUE: ValueError,
    Fault.ZERO_DIVISION: ZeroDivisionError,
    Fault.OVERFLOW: OverflowError,
    Fault.MEMORY: MemoryError,
    Fault.RECURSION: RecursionError,
    Fault.DEVICE: RuntimeError,
    Fault.TYPE: TypeError,
    Fault.UNBOUND: UnboundLocalError,
    Fault.RUNTIME: RuntimeError,
    Fault.NOT_IMPLEMENTED: NotImplementedError,
    Fault.LINEAR_ALGEBRA: LinAlgError,
}
