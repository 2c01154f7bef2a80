"""The ops that a kernel's threads run."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.dialects.gpu.attributes import (
    FLOAT_REDUCTIONS,
    INTEGER_REDUCTIONS,
    WORKGROUP,
    DimensionAttr,
    ReductionAttr,
    ShuffleModeAttr,
)
from pyopt.ir import (
    FLOAT,
    I1,
    I8,
    I32,
    I32_ATTR,
    INDEX,
    INDEX_ATTR,
    INTEGER,
    MEMREF,
    STRING_ATTR,
    Attr,
    Flag,
    FloatType,
    IndexType,
    IntegerType,
    IsolatedFromAbove,
    MemRefType,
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
    element_type,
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


class WarpQueryOp(Pure):
    """Tells how the block is cut into warps, which MLIR calls subgroups."""

    upper_bound = OptionalAttr(INDEX_ATTR)
    result = Result(INDEX)

    def __init__(self) -> None:
        super().__init__(result=INDEX)


class LaneIdOp(WarpQueryOp, name="gpu.lane_id"):
    """The thread's position in its warp."""


class SubgroupIdOp(WarpQueryOp, name="gpu.subgroup_id"):
    """The warp's position in its block."""


class SubgroupSizeOp(WarpQueryOp, name="gpu.subgroup_size"):
    """The number of lanes in a full warp."""


class NumSubgroupsOp(WarpQueryOp, name="gpu.num_subgroups"):
    """The number of warps in a block."""


class DynamicSharedMemoryOp(Pure, name="gpu.dynamic_shared_memory"):
    """The bytes of workgroup memory that the launch has asked for."""

    TYPE = MemRefType((None,), I8, None, WORKGROUP)
    ALIGNMENT = 128
    result = Result(MEMREF)

    def __init__(self) -> None:
        super().__init__(result=self.TYPE)

    def verify(self) -> None:
        if self.result.type is not self.TYPE:
            raise self.error(f"result memref type must be {self.TYPE}")


class CollectiveOp(Operation):
    """Threads meet at it. It declares no effects, so that nothing moves it or moves across it."""


class BarrierOp(CollectiveOp, name="gpu.barrier"):
    """Waits for all threads of the block, whose writes then show."""

    # On one barrier of a kernel: its threads may meet each other from different ones.
    ANY_PLACE = "pyopt.any_place"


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


def _verify_kind(op: Operation, kind: str) -> None:
    type_ = op.result.type
    if kind in (INTEGER_REDUCTIONS if FLOAT.accepts(element_type(type_)) else FLOAT_REDUCTIONS):
        raise op.error(f"`{kind}` reduction operation is not compatible with type '{type_}'")


class SubgroupReduceOp(CollectiveOp, SameOperandsAndResultType, name="gpu.subgroup_reduce"):
    """Combines one value from each lane of the warp, or of each cluster of lanes, for them all."""

    value = Operand(_SHUFFLED)
    kind = Attr(enum_of(ReductionAttr), "op")
    uniform = Flag()
    cluster_size = OptionalAttr(I32_ATTR)
    cluster_stride = Attr(I32_ATTR, default=1)
    result = Result(_SHUFFLED)

    def verify(self) -> None:
        _verify_kind(self, self.kind)
        if self.cluster_size is None and self.cluster_stride != 1:
            raise self.error("cluster stride can only be specified if cluster size is specified")
        for what, number in (("size", self.cluster_size), ("stride", self.cluster_stride)):
            if number is not None and (number < 1 or number.bit_count() > 1):
                raise self.error(f"cluster {what} {number} is not a power of two")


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
            _verify_kind(self, self.kind)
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
