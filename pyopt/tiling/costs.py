"""Chooses what to tile, and the sizes, so that the tiles in use fit in the cache."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, Variable
from pyopt.dialects import arith, linalg, tensor
from pyopt.dialects.linalg.contractions import MultiplyAccumulate
from pyopt.ir import (
    DestinationStyle,
    Operation,
    Value,
    element_type,
    has_no_effect,
)
from pyopt.target.costs import element_bytes
from pyopt.tiling.interface import (
    Refusal,
    Span,
    Tile,
    is_tileable,
    partial_dims,
    tiler_of,
    whole,
    whole_domain,
)

# What a size that is known only at run time is taken to be.
_ASSUMED_SIZE = 1024
# Tiles are not halved below this, so that inner loops stay long enough for vectors.
_LEAST_TILE = 16
# A longer chain is cut into several: one tensor in memory for so many ops costs little.
_LONGEST_CHAIN = 24


def _estimate(index: Index) -> int:
    return max(int(index.estimate(lambda _: _ASSUMED_SIZE)), 1)


def _bytes(tiles: Iterable[tuple[Value, Tile]]) -> int:
    return sum(
        math.prod(_estimate(span.size) for span in tile) * element_bytes(element_type(array.type))
        for array, tile in tiles
    )


def is_contraction(op: Operation) -> bool:
    """Whether it sums products, and uses an element of some input in several of them."""
    if isinstance(op, MultiplyAccumulate):
        return True
    if not isinstance(op, linalg.GenericOp) or op.is_all_parallel or op.num_outputs != 1:
        return False
    total = op.body.terminator.operands[0].defining_op
    if not isinstance(total, arith.AddFOp | arith.AddIOp):
        return False
    has_product = any(
        isinstance(v.defining_op, arith.MulFOp | arith.MulIOp) for v in total.operands
    )
    has_reuse = any(0 < len(map_.results) < op.num_loops for map_ in op.indexing_maps[:-1])
    return has_product and has_reuse and op.num_inputs == 2


def sizes_for_cache(op: Operation, budget: int) -> list[int]:
    """Halves the longest parallel dimension until the operand tiles take `budget` bytes."""
    tiler = tiler_of(op)
    domain = tiler.domain()
    extents = [_estimate(dimension.size) for dimension in domain]
    sizes = list(extents)
    while parallel := [d for d, n in enumerate(sizes) if domain[d].is_parallel and n > _LEAST_TILE]:
        iteration = tuple(
            Span(Index(0), Index(size)) if size < extent else span
            for size, extent, span in zip(sizes, extents, whole_domain(tiler), strict=True)
        )
        if _bytes(zip(op.operands, tiler.array_tiles(iteration), strict=False)) <= budget:
            break
        longest = max(parallel, key=sizes.__getitem__)
        sizes[longest] = 1 << (sizes[longest] - 1).bit_length() - 1
    return [
        size if dimension.is_parallel and size != dimension.size.static else 0
        for size, dimension in zip(sizes, domain, strict=True)
    ]


class Chain(NamedTuple):
    """Ops that are best run together, a few rows at a time, and the tile sizes of the last."""

    ops: set[Operation]
    sizes: Sequence[int]


def profitable_chain(root: Operation, cache: int, least_bytes: int) -> Chain | None:
    """The producers that can share a loop with `root` without being computed twice.

    None unless that keeps intermediate tensors of over `least_bytes` from ever existing.
    """
    if not root.results or is_contraction(root) or not has_no_effect(root):
        return None
    if 2 * _bytes((value, whole(value)) for value in root.operands) <= cache:
        return None
    try:
        tiler = tiler_of(root)
    except Refusal:
        return None
    rows = [d for d, (size, is_parallel) in enumerate(tiler.domain()) if is_parallel and size != 1]
    if not rows:
        return None
    iteration = list(whole_domain(tiler))
    extent, iteration[rows[0]] = iteration[rows[0]].size, Span(Index.of(Variable("row")), Index(1))
    reads = _reads_of_chain(root, tuple(iteration))
    intermediates = {
        value: whole(value)
        for op in reads
        for number, value in enumerate(op.operands)
        if value.defining_op in reads
        if not (isinstance(op, DestinationStyle) and number in op.destination_indices)
    }
    if _bytes(intermediates.items()) <= least_bytes:
        return None
    tiles = {value: tile for op in reads for value, tile in reads[op] if tile != whole(value)}
    count = max(cache // 4 // _bytes(tiles.items()), 1)
    if count >= _estimate(extent):
        return None
    return Chain(set(reads), [0] * rows[0] + [_even_share(count, extent.static)])


def _even_share(count: int, extent: int | None) -> int:
    """A near divisor of `extent`, since such tiles are static; or else a power of two."""
    divisors = (size for size in range(count, count // 4, -1) if extent and extent % size == 0)
    return next(divisors, 1 << count.bit_length() - 1)


def _reads_of_chain(root: Operation, iteration: Tile) -> dict[Operation, list[tuple[Value, Tile]]]:
    """For each op of the chain, the tile of each operand that one iteration of `root` needs."""
    reads: dict[Operation, list[tuple[Value, Tile]]] = {}
    wanted: dict[Value, set[Tile]] = {}
    pending = {root: None}
    op: Operation | None = root
    while op is not None and pending and len(reads) < _LONGEST_CHAIN:
        if op in pending:
            del pending[op]
            try:
                own = iteration if op is root else _iteration_for(op, reads, wanted)
                reads[op] = list(zip(op.operands, tiler_of(op).array_tiles(own), strict=False))
            except Refusal:
                pass
            for value, tile in reads.get(op, ()):
                wanted.setdefault(value, set()).add(tile)
                if (source := value.defining_op) and source.parent is op.parent:
                    pending.update({source: None} if is_tileable(source) else {})
        op = op.prev
    return reads


def _iteration_for(
    op: Operation, chain: Iterable[Operation], wanted: dict[Value, set[Tile]]
) -> Tile:
    """The iteration tile of a producer whose result the chain alone needs, as whole rows."""
    users = {user for r in op.results for user in r.users if not isinstance(user, tensor.DimOp)}
    if len(op.results) != 1 or is_contraction(op) or not has_no_effect(op) or users - set(chain):
        raise Refusal("it is better left where it is")
    tile, *others = wanted[op.result]
    dims = partial_dims(tile, whole(op.result))
    if others or not dims or dims[-1] == len(tile) - 1 > 0:
        raise Refusal("it would be computed again, or in narrow columns")
    return tiler_of(op).iteration_tile(len(op.operands), tile)
