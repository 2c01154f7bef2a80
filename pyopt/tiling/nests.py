"""Loop nests that assemble tensors from tiles: reading them, and changing what they carry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.dialects import scf, tensor
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.slices import Slice
from pyopt.ir import BlockArgument, Builder, OpResult, Rewriter, Value, carried
from pyopt.tiling.arrays import cut, emit_slice, tile_of
from pyopt.tiling.interface import Refusal, Tile

Loop = scf.ForOp | scf.ForallOp


class Assembly(NamedTuple):
    """How a nest makes one result: each iteration of the innermost loop inserts one tile."""

    loops: Sequence[Loop]  # outermost first
    accumulators: Sequence[BlockArgument]  # the tensor as each of them carries it
    insertion: tensor.SliceInsertion

    @property
    def tile(self) -> Tile:
        return tile_of(self.insertion)

    @property
    def numbers(self) -> list[int]:
        """Which result of each loop it is."""
        pairs = zip(self.loops, self.accumulators, strict=True)
        return [loop.iter_args.index(accumulator) for loop, accumulator in pairs]

    @property
    def result(self) -> OpResult:
        return self.loops[0].results[self.numbers[0]]

    @property
    def init(self) -> Value:
        return self.loops[0].carried_inits[self.numbers[0]]

    def own_slices(self) -> list[tensor.ExtractSliceOp]:
        """The reads of the tile that is about to be written. There must be no other read."""
        *outer, innermost = self.accumulators
        passed_on = [loop.results[n] for loop, n in zip(self.loops, self.numbers, strict=True)]
        is_private = all(
            sum(n for user, n in value.users.items() if not isinstance(user, tensor.DimOp)) == 1
            for value in (*outer, *passed_on[1:], *self.insertion.results)
        )
        reads = [
            user
            for user in innermost.users
            if user is not self.insertion and not isinstance(user, tensor.DimOp)
        ]
        slices = [read for read in reads if isinstance(read, tensor.ExtractSliceOp)]
        is_own = len(slices) == len(reads) and all(tile_of(s) == self.tile for s in slices)
        if not is_private or not is_own or self.insertion.source is innermost:
            raise Refusal("the loop reads more of the tensor than the tile that it writes")
        return slices


def assembly_of(loop: Loop, number: int) -> Assembly:
    accumulator = loop.iter_args[number]
    if isinstance(loop, scf.ForallOp):
        insertions = [
            op
            for op in loop.in_parallel.body.ops
            if isinstance(op, tensor.SliceInsertion) and op.dest is accumulator
        ]
        if len(insertions) == 1:
            return Assembly([loop], [accumulator], insertions[0])
    elif isinstance(yielded := loop.body.terminator.operands[number], OpResult):
        op = yielded.defining_op
        if isinstance(op, tensor.InsertSliceOp) and op.dest is accumulator:
            return Assembly([loop], [accumulator], op)
        if isinstance(op, Loop) and op.carried_inits[yielded.index] is accumulator:
            inner = assembly_of(op, yielded.index)
            return Assembly(
                [loop, *inner.loops], [accumulator, *inner.accumulators], inner.insertion
            )
    raise Refusal("the loop does not make the tensor by inserting one tile in each iteration")


def set_init(loop: Loop, number: int, init: Value) -> None:
    loop.set_operand(len(carried.control_operands(loop)) + number, init)


def carry(loops: Sequence[Loop], init: Value) -> Value:
    """Gives each loop one more result, and returns the tensor as the innermost one carries it."""
    loop, *inner = loops
    accumulator, _ = carried.carry(loop, init)
    innermost = carry(inner, accumulator) if inner else accumulator
    if isinstance(loop, scf.ForOp):
        yielded = inner[0].results[-1] if inner else accumulator
        carried.append_operands(loop.body.terminator, [yielded])
    return innermost


def write_back(b: Builder, loop: Loop, value: Value, accumulator: Value, slice_: Slice) -> None:
    """Makes each iteration of `loop` insert `value` into a tensor that it carries."""
    if isinstance(loop, scf.ForallOp):
        b.at(loop.in_parallel.body).insert(tensor.ParallelInsertSliceOp(value, accumulator, slice_))
    else:
        updated = b.value(tensor.InsertSliceOp(value, accumulator, slice_))
        loop.body.terminator.replace_operand(accumulator, updated)


def stop_carrying(assembly: Assembly) -> None:
    """Removes an unused result whose tiles are disjoint, so that only one tile exists at a time."""
    init, insertion = assembly.init, assembly.insertion
    for slice_op in assembly.own_slices():
        if not slice_op.dropped_dims:
            b = Rewriter.before(slice_op)
            b.replace(slice_op, cast_to(b, cut(b, init, tile_of(slice_op)), slice_op.result.type))
    Rewriter.before(insertion).replace(insertion, [init] * len(insertion.results))
    for loop, number in zip(assembly.loops, assembly.numbers, strict=True):
        carried.drop_carried(loop, [number])


def hoist_tile(assembly: Assembly) -> Assembly:
    """Makes inner loops that keep updating one tile carry just that tile.

        for %i                          for %i
          for %k                  ->      %t = for %k iter_args(%part = %acc[%i])
            %acc[%i] = f(%acc[%i])          yield f(%part)
                                          %acc[%i] = %t

    What the loops around them then insert is final.
    """
    while len(assembly.loops) > 1 and isinstance(loop := assembly.loops[-1], scf.ForOp):
        tile, insertion = assembly.tile, assembly.insertion
        if varies_in(loop, tile) or insertion.dropped_dims:
            break
        try:
            slices = assembly.own_slices()
        except Refusal:
            break
        if any(slice_op.dropped_dims for slice_op in slices):
            break
        outer, number, b = assembly.accumulators[-2], assembly.numbers[-1], Rewriter.before(loop)
        place = emit_slice(b, tile)
        part = carry([loop], b.value(tensor.ExtractSliceOp(outer, place)))
        for slice_op in slices:
            b.replace(slice_op, cast_to(b.at_op(slice_op), part, slice_op.result.type))
        terminator = loop.body.terminator
        terminator.replace_operand(part, cast_to(b.at_op(terminator), insertion.source, part.type))
        b.replace(insertion, outer)
        hoisted = b.after_op(loop).insert(tensor.InsertSliceOp(loop.results[-1], outer, place))
        loop.results[number].replace_uses_with(hoisted.result)
        carried.drop_carried(loop, [number])
        assembly = Assembly(assembly.loops[:-1], assembly.accumulators[:-1], hoisted)
    return assembly


def varies_in(loop: Loop, tile: Tile) -> bool:
    return any(loop.defines_inside(x) for span in tile for index in span for x in index.values)
