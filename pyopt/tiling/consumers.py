"""Consumer fusion: moves an op into the loop nest that produces its operand a tile at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from pyopt.analysis.index import Index
from pyopt.dialects import scf, tensor
from pyopt.ir import Builder, Operation, OpResult, Value, has_no_effect
from pyopt.tiling.arrays import as_tile
from pyopt.tiling.equal_sizes import EqualSizes, equal_sizes, naming_whole_spans
from pyopt.tiling.interface import (
    Refusal,
    Tile,
    Tiler,
    is_tileable,
    partial_dims,
    tiler_of,
    whole,
    whole_domain,
)
from pyopt.tiling.motion import bring_together
from pyopt.tiling.nests import Assembly, Loop, assembly_of, hoist_tile, stop_carrying
from pyopt.tiling.producers import Report
from pyopt.tiling.proofs import always_agree, keeps_order, prove_partition
from pyopt.tiling.tile import compute_in
from pyopt.tiling.views import erase_unused_casts, reading_past_casts, users_past_casts


def fuse_consumer(consumer: Operation, loop: Loop, proved: set[Value] | None = None) -> Operation:
    """Moves `consumer` into the nest whose outermost loop is `loop`, and gives its tiled form.

        %p = for %i                      ->   %r = for %i
          insert %t at [%i:+4]                  insert exp(%t) at [%i:+4]
        %r = exp(%p)

    `proved` holds results of the loop that it is known to write each element of once, and gains
    more.
    """
    with reading_past_casts(consumer, loop):
        return _fuse(consumer, loop, set() if proved is None else proved)


def _fuse(consumer: Operation, loop: Loop, proved: set[Value]) -> Operation:
    tiler = tiler_of(consumer)
    if consumer.block is not loop.block:
        raise Refusal("it is not in the same block as the loop")
    if not has_no_effect(consumer):
        raise Refusal("it has side effects")
    fed = {
        number: hoist_tile(assembly_of(loop, operand.index))
        for number, operand in enumerate(consumer.operands)
        if isinstance(operand, OpResult) and operand.defining_op is loop
    }
    if not fed:
        raise Refusal("it uses no result of the loop")
    loops = next(iter(fed.values())).loops
    equal: dict[Index, list[Index]] = {}
    for assembly in fed.values():
        if assembly.loops != loops:
            raise Refusal("its operands are made by different inner loops")
        equal |= equal_sizes(assembly.result, consumer)
        prove_partition(assembly, proved, equal)
        _ask_init_for_sizes(assembly)
    iteration = _iteration_tile(tiler, fed, equal)
    is_final = _check_reductions(tiler, iteration, loops)
    bring_together(loop, consumer)

    b, tiles = Builder.before(loops[-1].body.terminator), tiler.array_tiles(iteration)
    given = {number: as_tile(b, a.insertion, tiles[number]) for number, a in fed.items()}
    known = len(loop.results)
    tiled = compute_in(loops, consumer, iteration, given)
    proved.update(loop.results[known:] if is_final else ())
    for assembly in {assembly.result: assembly for assembly in fed.values()}.values():
        erase_unused_casts(assembly.result)
        if not assembly.result.users:
            with suppress(Refusal):
                stop_carrying(assembly)
    return tiled


def _ask_init_for_sizes(assembly: Assembly) -> None:
    """A size of the result need not wait for the loop."""
    for user in list(assembly.result.users):
        if isinstance(user, tensor.DimOp):
            user.source = assembly.init


def _iteration_tile(tiler: Tiler, fed: dict[int, Assembly], equal: EqualSizes) -> Tile:
    """The iterations of the consumer that need just what one iteration of the nest writes."""
    ready = {n: naming_whole_spans(a.tile, whole(a.result), equal) for n, a in fed.items()}
    iteration = tiler.iteration_tile(*next(iter(ready.items())))
    needed = tiler.array_tiles(iteration)
    for number, assembly in fed.items():
        have = ready[number]
        dims = partial_dims(have, whole(assembly.result))
        # Where the tile is whole, the consumer's own size is equal to it by the op's rules.
        need = tuple(
            span if dim in dims else span._replace(size=have[dim].size)
            for dim, span in enumerate(needed[number])
        )
        if not always_agree(assembly.loops, have, need, equal):
            raise Refusal(f"a tile of it reads other elements of operand #{number} than are ready")
    return iteration


def _check_reductions(tiler: Tiler, iteration: Tile, loops: Sequence[Loop]) -> bool:
    """Whether each tile of the consumer is final. If not, it must accumulate in the same order."""
    is_parallel = [dimension.is_parallel for dimension in tiler.domain()]
    if all(is_parallel[dim] for dim in partial_dims(iteration, whole_domain(tiler))):
        return True
    if any(isinstance(loop, scf.ForallOp) for loop in loops):
        raise Refusal("it reduces across the iterations of an scf.forall, which would race")
    if not keeps_order(loops, iteration, is_parallel):
        raise Refusal("the loop would change the order of its reduction")
    return False


def fuse_consumers(
    loop: Loop,
    accept: Callable[[Operation], bool] = lambda op: True,
    report: Report = lambda op, refusal: None,
    proved: set[Value] | None = None,
) -> list[Operation]:
    """Fuses every consumer that it can, then theirs, and gives their tiled forms."""
    fused: list[Operation] = []
    proved = set() if proved is None else proved
    while True:
        users = dict.fromkeys(user for result in loop.results for user in users_past_casts(result))
        refused: dict[Operation, Refusal] = {}
        for consumer in users:
            if is_tileable(consumer) and accept(consumer):
                try:
                    fused.append(fuse_consumer(consumer, loop, proved))
                    break  # an op that was refused may have waited for this one
                except Refusal as refusal:
                    refused[consumer] = refusal
        else:
            for consumer, reason in refused.items():
                report(consumer, reason)
            return fused
