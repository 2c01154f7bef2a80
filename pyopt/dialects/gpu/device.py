"""The ops that a kernel's threads run."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.dialects.gpu.attributes import (
    FLOAT_REDUCTIONS,
    INTEGER_REDUCTIONS,
    DimensionAttr,
    ReductionAttr,
    ShuffleModeAttr,
)
from pyopt.ir import (
    FLOAT,
    I1,
    I32,
    INDEX,
    INDEX_ATTR,
    INTEGER,
    STRING_ATTR,
    Attr,
    Flag,
    FloatType,
    IndexType,
    IntegerType,
    IsolatedFromAbove,
    NestedRegion,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Pure,
    Result,
    ReturnLike,
    SameOperandsAndResultType,
    Type,
    TypeConstraint,
    Value,
    VectorType,
    enum_of,
    of_class,
)

WARP_SIZE = 32
MOST_THREADS = 1024  # in a block

_NUMBER = TypeConstraint("integer or float", lambda t: INTEGER.accepts(t) or FLOAT.accepts(t))


def _is_shuffled(type_: Type) -> bool:
    if isinstance(type_, VectorType):
        return type_.rank == 1 and not type_.scalable_dims and _NUMBER.accepts(type_.element)
    return _NUMBER.accepts(type_)


_SHUFFLED = TypeConstraint("integer, float or 1D vector of them", _is_shuffled)


class AxisOp(Pure):
    """A thread's position, or the extent of the grid, along one axis."""

    dimension = Attr(enum_of(DimensionAttr))
    upper_bound = OptionalAttr(INDEX_ATTR)
    result = Result(INDEX)

    def __init__(self, dimension: str) -> None:
        super().__init__(dimension=dimension, result=INDEX)


class ThreadIdOp(AxisOp, name="gpu.thread_id"):
    """The thread's position in its block."""


class BlockIdOp(AxisOp, name="gpu.block_id"):
    """The block's position in the grid."""


class BlockDimOp(AxisOp, name="gpu.block_dim"):
    """The number of threads in a block."""


class GridDimOp(AxisOp, name="gpu.grid_dim"):
    """The number of blocks in the grid."""


class GlobalIdOp(AxisOp, name="gpu.global_id"):
    """The thread's position among all threads of the grid."""


class LaneIdOp(Pure, name="gpu.lane_id"):
    """The thread's position in its warp."""

    upper_bound = OptionalAttr(INDEX_ATTR)
    result = Result(INDEX)

    def __init__(self) -> None:
        super().__init__(result=INDEX)


class CollectiveOp(Operation):
    """Threads meet at it. It declares no effects, so that nothing moves it or moves across it."""


class BarrierOp(CollectiveOp, name="gpu.barrier"):
    """Waits for all threads of the block, whose writes then show."""


class ShuffleOp(CollectiveOp, name="gpu.shuffle"):
    """The value of another lane among the first `width` of the warp, and whether there is one."""

    value = Operand(_SHUFFLED)
    offset = Operand(I32)
    width = Operand(I32)
    mode = Attr(enum_of(ShuffleModeAttr))
    shuffle_result = Result(_SHUFFLED)
    valid = Result(I1)

    def __init__(self, mode: str, value: Value, offset: Value, width: Value) -> None:
        super().__init__(
            mode=mode, value=value, offset=offset, width=width, shuffle_result=value.type, valid=I1
        )

    def verify(self) -> None:
        if self.value.type is not self.shuffle_result.type:
            raise self.error("failed to verify that all of {value, shuffleResult} have same type")


class AllReduceOp(
    CollectiveOp, SameOperandsAndResultType, IsolatedFromAbove, name="gpu.all_reduce"
):
    """Combines one value from each thread of the block, and gives all of them the outcome."""

    value = Operand(_NUMBER)
    kind = OptionalAttr(enum_of(ReductionAttr), "op")
    uniform = Flag()
    result = Result(_NUMBER)
    body = NestedRegion()

    def __init__(self, kind: str | None, value: Value) -> None:
        super().__init__(kind=kind, value=value, result=value.type)

    def verify(self) -> None:
        type_ = self.value.type
        if bool(self.body.blocks) == (self.kind is not None):
            raise self.error("expected either an op attribute or a non-empty body")
        if self.kind is not None:
            if self.kind in (INTEGER_REDUCTIONS if FLOAT.accepts(type_) else FLOAT_REDUCTIONS):
                raise self.error(
                    f"`{self.kind}` reduction operation is not compatible with type '{type_}'"
                )
            return
        if self.body.entry.argument_types != (type_, type_):
            raise self.error(f"expected two region arguments of type '{type_}'")
        yields = [block.last for block in self.body.blocks if isinstance(block.last, YieldOp)]
        if not yields:
            raise self.error("expected gpu.yield op in region")
        if any(end.operand_types != (type_,) for end in yields):
            raise self.error(f"expected one gpu.yield operand of type '{type_}'")


class YieldOp(ReturnLike, Pure, name="gpu.yield"):
    """Ends the body of a `gpu.all_reduce` with the combined value."""

    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)


class PrintfOp(Operation, name="gpu.printf"):
    """Prints from a kernel, as C's `printf` does."""

    format = Attr(STRING_ATTR)
    args = Operands(of_class("integer, index or float", IntegerType, IndexType, FloatType))
