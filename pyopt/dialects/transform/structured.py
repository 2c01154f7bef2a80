"""The transform ops that tile, fuse and rewrite structured ops."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.transform.handles import HANDLE, TransformOp
from pyopt.dialects.transform.parameters import SIZE
from pyopt.ir import (
    I1,
    I64_ARRAY,
    STATIC_INDICES,
    ArrayAttr,
    Attr,
    Flag,
    Mixed,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    OptionalOperand,
    Result,
    Results,
    Shape,
    Value,
    dense_array_of,
    instance_of,
    join_mixed,
)


class ReplacesTarget(TransformOp):
    target = Operand(HANDLE)

    @property
    def consumed(self) -> Sequence[Value]:
        return (self.target,)


class TileUsingForOp(ReplacesTarget, name="transform.structured.tile_using_for"):
    """Tiles each op with a nest of `scf.for`; a size of 0 leaves a dimension whole."""

    dynamic_sizes = Operands(SIZE)
    static_sizes = Attr(STATIC_INDICES, default=(), stored=False)
    interchange = Attr(I64_ARRAY, default=(), stored=False)
    scalable_sizes = Attr(dense_array_of(I1), default=(), stored=False)
    tiled_linalg_op = Result(HANDLE)
    loops = Results(HANDLE)

    @property
    def mixed_sizes(self) -> list[Mixed]:
        return join_mixed(self.static_sizes, self.dynamic_sizes)

    def verify(self) -> None:
        check_sizes(self, self.static_sizes, self.dynamic_sizes)
        _check_loops(self, self.loops, sum(size != 0 for size in self.static_sizes))
        if any(self.scalable_sizes):
            raise self.error("has scalable tile sizes, which are not supported")


class TileUsingForallOp(ReplacesTarget, name="transform.structured.tile_using_forall"):
    """Tiles each op with an `scf.forall`, by tile sizes or by numbers of tiles."""

    num_threads = Operands(SIZE)
    tile_sizes = Operands(SIZE)
    packed_num_threads = OptionalOperand(HANDLE)
    packed_tile_sizes = OptionalOperand(HANDLE)
    static_num_threads = Attr(STATIC_INDICES, default=(), stored=False)
    static_tile_sizes = Attr(STATIC_INDICES, default=(), stored=False)
    mapping = OptionalAttr(instance_of(ArrayAttr))
    tiled_op = Result(HANDLE)
    forall_op = Result(HANDLE)

    @property
    def mixed_num_threads(self) -> list[Mixed]:
        return join_mixed(self.static_num_threads, self.num_threads)

    @property
    def mixed_tile_sizes(self) -> list[Mixed]:
        return join_mixed(self.static_tile_sizes, self.tile_sizes)

    def verify(self) -> None:
        if self.packed_num_threads or self.packed_tile_sizes:
            raise self.error("has packed sizes, which are not supported; list them one by one")
        check_sizes(self, self.static_num_threads, self.num_threads)
        check_sizes(self, self.static_tile_sizes, self.tile_sizes)
        if bool(self.static_num_threads) == bool(self.static_tile_sizes):
            raise self.error("either num_threads or tile_sizes must be specified")


class FuseOp(ReplacesTarget, name="transform.structured.fuse"):
    """Tiles each op, and moves the producers of its operands into the loops."""

    tile_sizes = Operands(SIZE)
    tile_interchange = Operands(HANDLE)
    static_tile_sizes = Attr(STATIC_INDICES, default=(), stored=False)
    static_tile_interchange = Attr(I64_ARRAY, default=(), stored=False)
    apply_cleanup = Flag()
    use_forall = Flag()
    transformed = Result(HANDLE)
    loops = Results(HANDLE)

    @property
    def mixed_tile_sizes(self) -> list[Mixed]:
        return join_mixed(self.static_tile_sizes, self.tile_sizes)

    def verify(self) -> None:
        check_sizes(self, self.static_tile_sizes, self.tile_sizes)
        tiled = sum(size != 0 for size in self.static_tile_sizes)
        _check_loops(self, self.loops, 1 if self.use_forall else tiled)
        order = self.static_tile_interchange
        if self.tile_interchange or len(set(order)) < len(order) or min(order, default=0) < 0:
            raise self.error("expects interchange to be a permutation of constants")


class FuseIntoContainingOp(ReplacesTarget, name="transform.structured.fuse_into_containing_op"):
    """Moves producers into a loop that uses them, a tile at a time where it can."""

    containing_op = Operand(HANDLE)
    fused_op = Result(HANDLE)
    new_containing_op = Result(HANDLE)


class GeneralizeOp(ReplacesTarget, name="transform.structured.generalize"):
    """Rewrites each structured op as `linalg.generic`."""

    transformed = Result(HANDLE)


class FuseConsumerOp(ReplacesTarget, name="transform.test.fuse_consumer"):
    """Moves a consumer into the loop nest that produces its operand."""

    loops = Operands(HANDLE)
    fused_consumer = Result(HANDLE)
    result_loops = Results(HANDLE)

    @property
    def consumed(self) -> Sequence[Value]:
        return self.operands

    def verify(self) -> None:
        if not self.loops:
            raise self.error("expects at least one loop")
        _check_loops(self, self.result_loops, len(self.loops))


def check_sizes(op: Operation, static: Shape, dynamic: Sequence[Value]) -> None:
    if static.count(None) != len(dynamic):
        raise op.error(f"expected {static.count(None)} handles as sizes, got {len(dynamic)}")
    if any(size is not None and size < 0 for size in static):
        raise op.error("expects sizes that are not negative")


def _check_loops(op: Operation, results: Sequence[Value], expected: int) -> None:
    if len(results) != expected:
        raise op.error(f"expects {expected} loop results, got {len(results)}")
