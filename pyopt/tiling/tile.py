"""Plain tiling: runs an op a tile at a time, in new loops or in loops that exist."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, Variable, index_of, maximum, minimum
from pyopt.build.control import ForNest
from pyopt.build.indices import emit_all
from pyopt.dialects import scf
from pyopt.dialects.arrays import cast_to
from pyopt.ir import Builder, DestinationStyle, Mixed, Operation, Rewriter, Value
from pyopt.tiling.arrays import cut, emit_slice, empty_tile
from pyopt.tiling.interface import Refusal, Span, Tile, Tiler, tiler_of, whole_domain
from pyopt.tiling.nests import Loop, carry, varies_in, write_back

_LARGEST_TILE = 2**39  # in an scf.forall, so that rounding up the count of tiles cannot wrap


class TiledNest(NamedTuple):
    op: Operation
    loops: list[Loop]  # outermost first; none if no dimension was tiled


def tile(
    op: Operation, sizes: Sequence[Mixed], interchange: Sequence[int] = (), forall: bool = False
) -> TiledNest:
    """Tiles with a nest of `scf.for`, or with one `scf.forall`.

        %r = matmul(%a, %b, %c)   ->   %r = for %i = 0 to M step 4 iter_args(%acc = %c)
                                         %t = matmul(%a[%i:+4, :], %b, %acc[%i:+4, :])
                                         yield %acc with [%i:+4, :] = %t

    A size that is 0 or missing leaves its dimension whole. `interchange` lists dimensions from the
    outermost loop inwards; those that it lacks follow.
    """
    tiler = tiler_of(op)
    steps = _by_dimension(tiler, sizes, interchange)
    check_tileable(tiler, list(steps), forall)
    if not steps:
        return TiledNest(op, [])
    b, iteration = Builder.before(op), list(whole_domain(tiler))
    extents = [iteration[dim].size for dim in steps]
    loops: list[Loop]
    if forall:
        steps = _at_least_one({dim: minimum(step, _LARGEST_TILE) for dim, step in steps.items()})
        pairs = zip(extents, steps.values(), strict=True)
        loops = [_forall(b, [extent.ceildiv(step) for extent, step in pairs])]
        counters = zip(loops[0].induction_vars, steps.values(), strict=True)
        offsets = [Index.of(counter) * step for counter, step in counters]
    else:
        loops = _for_nest(b, extents, list(steps.values()))
        offsets = [Index.of(loop.induction_vars[0]) for loop in loops]
    for (dim, step), offset, extent in zip(steps.items(), offsets, extents, strict=True):
        iteration[dim] = _span(offset, step, extent)
    return TiledNest(compute_in(loops, op, tuple(iteration)), loops)


def distribute(op: Operation, counts: Sequence[Mixed]) -> TiledNest:
    """Tiles with an `scf.forall` that has this many iterations in each dimension, 0 for none."""
    tiler = tiler_of(op)
    shares = _at_least_one(_by_dimension(tiler, counts, ()))
    check_tileable(tiler, list(shares), in_parallel=True)
    if not shares:
        return TiledNest(op, [])
    iteration = list(whole_domain(tiler))
    loop = _forall(Builder.before(op), list(shares.values()))
    for (dim, count), counter in zip(shares.items(), loop.induction_vars, strict=True):
        extent = iteration[dim].size
        step = extent.ceildiv(count)
        offset = Index.of(counter) * step
        size = step if step * count == extent else minimum(step, extent - offset)
        last = (extent - step * (count - 1)).static
        is_busy = size == step or (last is not None and last > 0)
        iteration[dim] = Span(offset, size if is_busy else maximum(size, 0))
    return TiledNest(compute_in([loop], op, tuple(iteration)), [loop])


def _by_dimension(
    tiler: Tiler, sizes: Sequence[Mixed], interchange: Sequence[int]
) -> dict[int, Index]:
    """The sizes that are not 0, in the order of their loops."""
    rank, given = len(tiler.domain()), dict(enumerate(map(index_of, sizes)))
    if any(size != 0 for dim, size in given.items() if dim >= rank):
        raise Refusal(f"there are {len(sizes)} tile sizes for {rank} loops")
    if any((size.static or 0) < 0 for size in given.values()):
        raise Refusal("a tile size is negative")
    if len(set(interchange)) < len(interchange) or not set(interchange) <= set(range(rank)):
        raise Refusal(f"the interchange is not a permutation of {rank} loops")
    order = dict.fromkeys([*interchange, *range(rank)])
    return {dim: given[dim] for dim in order if given.get(dim, 0) != 0}


def _at_least_one(divisors: Mapping[int, Index]) -> dict[int, Index]:
    """A run-time divisor of 0 would trap, and a negative one would leave the tensor unwritten."""
    return {dim: maximum(divisor, 1) for dim, divisor in divisors.items()}


def check_tileable(tiler: Tiler, dims: Sequence[int], in_parallel: bool) -> None:
    """Refuses, before anything is changed, unless these dimensions can be cut anywhere."""
    iteration = list(whole_domain(tiler))
    for dim in dims:
        if in_parallel and not tiler.domain()[dim].is_parallel:
            raise Refusal(f"loop {dim} is a reduction, so its tiles would race in an scf.forall")
        iteration[dim] = Span(Index.of(Variable("unknown")), Index.of(Variable("unknown")))
    tiler.array_tiles(tuple(iteration))


def _span(offset: Index, step: Index, extent: Index) -> Span:
    if extent % step == 0:
        return Span(offset, step)
    if minimum(step, extent) == extent:
        return Span(Index(0), extent)
    return Span(offset, minimum(step, extent - offset))


def _forall(b: Builder, counts: Sequence[Index]) -> scf.ForallOp:
    loop = b.insert(scf.ForallOp([0] * len(counts), emit_all(b, counts), [1] * len(counts)))
    b.at(loop.body).insert(scf.InParallelOp())
    return loop


def _for_nest(b: Builder, extents: Sequence[Index], steps: Sequence[Index]) -> list[Loop]:
    ranges = zip([0] * len(steps), emit_all(b, extents), emit_all(b, steps), strict=True)
    return [loop for loop in ForNest(b, ranges).ops if isinstance(loop, scf.ForOp)]


def compute_in(
    loops: Sequence[Loop], op: Operation, iteration: Tile, given: Mapping[int, Value] | None = None
) -> Operation:
    """Replaces `op` by new results of a nest, whose every iteration computes `iteration` last.

    `given` has, by operand number, the tiles that the nest has at hand.
    """
    tiler, given = tiler_of(op), dict(given or {})
    tiles, count = tiler.array_tiles(iteration), len(op.operands)
    before = Builder(loops[0].block, loops[0], op.loc)
    inside = before.at_op(loops[-1].body.terminator)
    destinations = op.destination_indices if isinstance(op, DestinationStyle) else ()
    accumulators = []
    for result, everything in zip(
        op.results, tiler.array_tiles(whole_domain(tiler))[count:], strict=True
    ):
        number = destinations[result.index] if destinations else None
        if number is None or number in given:
            init = cast_to(before, empty_tile(before, result, everything), result.type)
        else:
            init = op.operands[number]
        accumulators.append(carry(loops, init))
        if number is not None and number not in given:
            given[number] = cut(inside, accumulators[-1], tiles[number])
    slices = [
        given.get(number) or cut(_outermost_for(before, loops, tiles[number]), value, tiles[number])
        for number, value in enumerate(op.operands)
    ]
    tiled = tiler.tiled(inside, iteration, slices)
    for value, accumulator, part in zip(tiled.values, accumulators, tiles[count:], strict=True):
        write_back(inside, loops[-1], value, accumulator, emit_slice(inside, part))
    Rewriter.before(op).replace(op, loops[0].results[len(loops[0].results) - len(op.results) :])
    return tiled.op


def _outermost_for(before: Builder, loops: Sequence[Loop], part: Tile) -> Builder:
    """A builder just outside the loops in which `part` stays the same.

    A producer that is fused there is not computed again by each of their iterations.
    """
    invariant = (loop for loop in loops if not varies_in(loop, part))
    return before.at_op(next(invariant, loops[-1].body.terminator))
