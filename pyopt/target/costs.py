"""What an operation costs, and what room a value takes. Every cost model starts from these."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from pyopt.dialects import arith, math, memref
from pyopt.ir import (
    INDEX,
    CallLike,
    ComplexType,
    ConstantLike,
    FloatType,
    IndexType,
    IntegerType,
    LoopLike,
    MemRefType,
    Operation,
    Terminator,
    Type,
    UnrankedMemRefType,
    UnregisteredOp,
    VectorType,
    ViewLike,
    bit_width,
    element_type,
)

# In additions: with less to do, waking a thread costs more than it saves.
WORK_FOR_A_THREAD = 100_000
# In additions, on a typical core. The scheduler weighs the first two by the `Target` itself.
_DIVISION, _LIBRARY_CALL, _UNKNOWN_CALL = 3, 24, 500


class Work(NamedTuple):
    """The cost of some operations, by the unit of the core that they keep busy."""

    operations: float = 0  # issue slots of the arithmetic units
    divisions: float = 0
    calls: float = 0  # to the math library, one for each lane

    @property
    def additions(self) -> float:
        """As one number, for choices that should not depend on the machine."""
        return self.operations + _DIVISION * self.divisions + _LIBRARY_CALL * self.calls


_ONE_OPERATION = Work(1)
INLINE_FUNCTION = Work(18)
_WORK: dict[type[Operation], Work] = {
    arith.NegFOp: Work(),
    arith.DivFOp: Work(1, divisions=1),
    math.SqrtOp: Work(1, divisions=2),
    math.RsqrtOp: Work(2, divisions=3),
    arith.RemFOp: Work(calls=1),
    **dict.fromkeys(
        (arith.MaximumFOp, arith.MinimumFOp, arith.MaxNumFOp, arith.MinNumFOp), Work(3)
    ),
    **dict.fromkeys((arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp), Work(8)),
    **dict.fromkeys(
        (math.AbsFOp, math.CopySignOp, math.FmaOp, math.FloorOp, math.CeilOp, math.TruncOp),
        _ONE_OPERATION,
    ),
}


def work_of(op: type[Operation], result: Type | None, fastmath: Collection[str]) -> Work:
    """For one element of an op of that class, result type and flags."""
    if op in _WORK:
        return _WORK[op]
    if op is not UnregisteredOp and op.name.startswith("math.") and isinstance(result, FloatType):
        return INLINE_FUNCTION if "afn" in fastmath else Work(calls=1)
    return _ONE_OPERATION


def cost_of(op: Operation) -> float:
    """In additions, for one element of its result, and without the ops in its regions."""
    if isinstance(op, (ConstantLike, ViewLike, Terminator, LoopLike)):
        return 0
    if isinstance(op, (CallLike, memref.CopyOp)):
        return _UNKNOWN_CALL
    if op.results and element_type(op.results[0].type) is INDEX and not op.effects():
        return 0  # it becomes part of an address
    return work_of_op(op).additions


def work_of_op(op: Operation) -> Work:
    flags = op.attributes.get("fastmath")
    fastmath = flags.flags if isinstance(flags, arith.FastMathAttr) else ()
    return work_of(type(op), element_type(op.results[0].type) if op.results else None, fastmath)


def element_bytes(element: Type) -> int:
    """About the room that one element of an array takes; for a memref, that of its descriptor."""
    match element:
        case MemRefType():
            return 8 * (4 + 2 * element.rank)
        case UnrankedMemRefType():
            return 16
        case VectorType():
            return element.num_elements * element_bytes(element.element)
        case IntegerType() | IndexType() | FloatType() | ComplexType():
            return max(1 << (bit_width(element) - 1).bit_length(), 8) // 8
    return 8
