"""Producer fusion: computes a slice of a tensor where it is taken, in place of the whole before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from pyopt.analysis.index import index_of, maximum
from pyopt.build.indices import emit_all
from pyopt.dialects import tensor
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.slices import Slice
from pyopt.ir import (
    BlockArgument,
    DestinationStyle,
    Operation,
    OpResult,
    Rewriter,
    Value,
    has_no_effect,
    is_trivially_dead,
)
from pyopt.tiling.arrays import cut
from pyopt.tiling.equal_sizes import equal_sizes
from pyopt.tiling.interface import Refusal, Span, Tile, is_tileable, tiler_of
from pyopt.tiling.nests import Assembly, Loop, assembly_of, hoist_tile, set_init
from pyopt.tiling.proofs import prove_partition
from pyopt.tiling.views import behind_views, skip_views

# Hears of an op that was a candidate for fusion, and why it was not fused.
Report = Callable[[Operation, Refusal], None]


def _origin(value: Value) -> tuple[Value, Loop | None]:
    """The tensor behind `value`, and the outermost of the loops that carry it to there."""
    outermost = None
    while isinstance(value, BlockArgument) and isinstance(loop := value.block.parent_op, Loop):
        outermost, value = loop, loop.carried_inits[loop.iter_args.index(value)]
    return value, outermost


def producer_of(slice_op: tensor.ExtractSliceOp) -> Operation | None:
    return _origin(slice_op.source)[0].defining_op


def fuse_producer(slice_op: tensor.ExtractSliceOp, proved: set[Value] | None = None) -> Operation:
    """Replaces a slice by a tiled copy of the op that produces its source, and gives that copy.

        %p = exp(%a)                  ->   for %i
        for %i                               %t = exp(%a[%i:+4])
          %t = %p[%i:+4]

    The source may also be a tensor that loops carry, and that starts as the producer's result.
    The producer stays, even if it has no use left.
    """
    result, loop = _origin(slice_op.source)
    if not isinstance(result, OpResult):
        raise Refusal("no op produces the tensor")
    producer = result.defining_op
    tiler, position = tiler_of(producer), len(producer.operands) + result.index
    if not has_no_effect(producer):
        raise Refusal("it has side effects")
    wanted = _bounding_tile(slice_op)
    iteration = tiler.iteration_tile(position, wanted)
    tiles = tiler.array_tiles(iteration)
    operands = list(producer.operands)
    if loop is not None:
        if not isinstance(producer, DestinationStyle) or tiles[position] != wanted:
            raise Refusal("it cannot write its tile into the tensor that the loop carries")
        assembly = _assembly_read_by(slice_op, loop, set() if proved is None else proved)
        destination = producer.destination_indices[result.index]
        set_init(loop, assembly.numbers[0], operands[destination])
        operands[destination] = slice_op.source
    b = Rewriter.before(slice_op)
    slices = [cut(b, operand, tile) for operand, tile in zip(operands, tiles, strict=False)]
    tiled = tiler.tiled(b, iteration, slices)
    b.replace(slice_op, _narrow(b, tiled.values[result.index], tiles[position], slice_op))
    return tiled.op


def _bounding_tile(slice_op: tensor.ExtractSliceOp) -> Tile:
    spans = []
    for offset, size, stride in zip(*(map(index_of, row) for row in slice_op.slice), strict=True):
        if (stride.static or 0) <= 0:
            raise Refusal("the slice has a stride, and is not known to go forwards")
        spans.append(Span(offset, size if stride == 1 else maximum((size - 1) * stride + 1, 0)))
    return tuple(spans)


def _narrow(b: Rewriter, value: Value, held: Tile, slice_op: tensor.ExtractSliceOp) -> Value:
    """What `slice_op` selects, out of `value`, which is the tile `held` of its source."""
    _, sizes, strides = slice_op.slice
    asked = tuple(Span(index_of(o), index_of(n)) for o, n, _ in zip(*slice_op.slice, strict=True))
    if asked == held and not slice_op.dropped_dims:
        return cast_to(b, value, slice_op.result.type)
    offsets = emit_all(b, (a.offset - h.offset for a, h in zip(asked, held, strict=True)))
    slice_ = Slice(offsets, sizes, strides)
    return b.value(tensor.ExtractSliceOp(value, slice_, slice_op.result.type))


def _assembly_read_by(slice_op: tensor.ExtractSliceOp, loop: Loop, proved: set[Value]) -> Assembly:
    """Refuses unless the slice sees each element of the init once, and nothing else sees any."""
    carried = slice_op.source
    while (inner := carried.block.parent_op) is not loop:
        assert isinstance(inner, Loop)
        carried = inner.carried_inits[list[Value](inner.iter_args).index(carried)]
    assembly = assembly_of(loop, list[Value](loop.iter_args).index(carried))
    if assembly.own_slices() != [slice_op]:
        raise Refusal("the loop reads the tensor that it carries more than once")
    prove_partition(assembly, proved, equal_sizes(assembly.result, loop))
    return assembly


def _fuse_slices(
    slices: Sequence[tensor.ExtractSliceOp], proved: set[Value], refused: list[Refusal]
) -> list[Operation]:
    """`slices` are in program order. Equal ones in a block share one copy of the producer."""
    first: dict[object, tensor.ExtractSliceOp] = {}
    for op in slices:
        entries = (tuple(map(index_of, row)) for row in op.slice)
        same = first.setdefault((op.block, op.source, op.result.type, *entries), op)
        if same is not op:
            Rewriter.before(op).replace(op, same)
    fused = []
    for op in first.values():
        try:
            fused.append(fuse_producer(op, proved))
        except Refusal as refusal:
            refused.append(refusal)
    return fused


def _slices_by_producer(loop: Operation) -> dict[Operation, list[tensor.ExtractSliceOp]]:
    found: dict[Operation, list[tensor.ExtractSliceOp]] = {}
    for op in loop.find(tensor.ExtractSliceOp):
        producer, carrier = producer_of(op), _origin(op.source)[1]
        is_outside = producer is not None and not loop.contains(producer)
        if producer is not None and is_outside and (carrier is None or loop.contains(carrier)):
            found.setdefault(producer, []).append(op)
    return found


def _expose_inits(loop: Operation) -> None:
    """The producer of an init must run before the loops of a reduction, and not in them."""
    if isinstance(loop, Loop):
        for number, init in enumerate(loop.carried_inits):
            if init.defining_op is not None and is_tileable(init.defining_op):
                with suppress(Refusal):
                    hoist_tile(assembly_of(loop, number))


def fuse_into(producer: Operation, loop: Operation) -> list[Operation]:
    """Fuses `producer` into each slice of it in `loop`, and gives the copies: at least one."""
    refused: list[Refusal] = []
    _expose_inits(loop)
    fused = _fuse_slices(_slices_by_producer(loop).get(producer, []), set(), refused)
    if not fused:
        raise refused[0] if refused else Refusal("the loop takes no slice of its results")
    return fused


def fuse_producers(
    loop: Operation,
    accept: Callable[[Operation], bool] = lambda op: True,
    report: Report = lambda op, refusal: None,
    proved: set[Value] | None = None,
    through_views: bool = True,
) -> list[Operation]:
    """Fuses the producers of the slices in `loop`, then theirs, and erases those left unused.

    With `through_views`, a slice or a cast between a producer and the loop does not stop it.
    """
    fused: list[Operation] = []
    tried: set[Operation] = set()
    proved = set() if proved is None else proved
    _expose_inits(loop)

    def is_pending(op: Operation | None) -> bool:
        if op is None or op in tried or loop.contains(op):
            return False
        return is_tileable(op) and accept(op)

    while True:
        for op in loop.find(tensor.ExtractSliceOp) if through_views else ():
            if op.parent is not None and is_pending(behind_views(op.source).defining_op):
                skip_views(op)
        slices = _slices_by_producer(loop)
        pending = list(filter(is_pending, slices))
        if not pending:
            return fused
        # The last one first, so that every slice of a producer exists before it is fused.
        producer = max(pending, key=_program_order)
        tried.add(producer)
        refused: list[Refusal] = []
        fused += _fuse_slices(slices[producer], proved, refused)
        for refusal in refused[:1]:
            report(producer, refusal)
        _erase_if_unused(producer)


def _program_order(op: Operation) -> tuple[int, int]:
    """Good for ops that all dominate one point."""
    return sum(1 for _ in op.ancestors()), op.block.ops.index(op)


def _erase_if_unused(op: Operation) -> None:
    """A result that is only asked for its sizes is as good as unused."""
    users = [user for result in op.results for user in result.users]
    if isinstance(op, DestinationStyle) and all(isinstance(u, tensor.DimOp) for u in users):
        for result, destination in zip(op.results, op.destinations, strict=True):
            result.replace_uses_with(destination)
    if is_trivially_dead(op):
        op.erase()
