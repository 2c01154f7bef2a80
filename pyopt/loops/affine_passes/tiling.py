"""`--affine-loop-tile`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pyopt.analysis.sets import NEGATIVE
from pyopt.dialects import affine
from pyopt.ir import Block, Builder, IntegerSet, Operation, Value
from pyopt.ir.bounds import join_bounds
from pyopt.loops.affine_passes.bounds import (
    check_step,
    count_from_zero,
    derived,
    is_small_bound,
    offset_from,
    unrollable_trips,
)
from pyopt.loops.affine_passes.legality import (
    Analysis,
    NoOverlap,
    attempt,
    memory_dependences,
    outermost_loops,
)
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Loop, band_of
from pyopt.passes import CompileOptions, PipelineError, register_pass

_DEFAULT_SIZE = 4  # for the loops that tile-sizes leaves out
_LARGEST_SIZE = 2**30
_LARGEST_CHOSEN_SIZE = 1024


@register_pass("affine-loop-tile")
def tile_loops(
    root: Operation,
    options: CompileOptions,
    *,
    cache_size: Annotated[int, "in KiB; without sizes, a tile's data fits in it"] = 512,
    tile_size: Annotated[int | None, "for all loops"] = None,
    tile_sizes: Annotated[tuple[int, ...], "for each loop of a nest, outermost first"] = (),
    separate: Annotated[bool, "give full tiles loops of their own, with constant counts"] = False,
    assume_no_overlap: NoOverlap = False,
) -> None:
    """Tile the outermost perfect nests of affine loops, as deep as dependences allow."""
    given = tile_sizes if tile_size is None else (tile_size,)
    if not all(0 < size <= _LARGEST_SIZE for size in given):
        raise PipelineError(f"pass 'affine-loop-tile' takes sizes from 1 to {_LARGEST_SIZE}")
    for outermost in outermost_loops(root):
        with attempt("tiled", outermost, options):
            analysis = Analysis([outermost])
            loop = analysis.loop_of(outermost)
            band = _permutable(_rectangular_band(outermost), loop)
            analysis.check_no_overlap(assume_no_overlap or len(band) == 1)
            rest = _DEFAULT_SIZE if tile_sizes else _size_for(loop, len(band), cache_size * 1024)
            sizes = [*given, *[tile_size or rest] * len(band)]
            _tile(band, sizes[: len(band)], separate)


def _rectangular_band(outermost: affine.ForOp) -> list[affine.ForOp]:
    if outermost.results:
        raise ScheduleError("it carries values")
    band = [outermost]
    while len(ops := band[-1].body.ops) == 2 and isinstance(inner := ops[0], affine.ForOp):
        if inner.results or any(map(outermost.defines_inside, inner.operands)):
            break
        band.append(inner)
    return band


def _permutable(band: list[affine.ForOp], loop: Loop) -> list[affine.ForOp]:
    """The outer loops along which no dependence runs backwards."""
    for level in range(1, len(band)):
        for dependence in memory_dependences(loop):
            if dependence.signs[level] & NEGATIVE:
                if level == 1:
                    raise ScheduleError(f"it would reverse {dependence}")
                return band[:level]
    return band


def _size_for(loop: Loop, depth: int, cache_bytes: int) -> int:
    """The greatest power of two with which what a tile touches fits in the cache."""
    indices = {header.index for header in band_of(loop)[:depth]}
    ranks = {
        access.array: sum(
            not index or not indices.isdisjoint(index.variables) for index in access.indices
        )
        for statement in loop.statements
        for access in (statement.target, *statement.reads)
    }
    size = _LARGEST_CHOSEN_SIZE
    while size > 1 and sum(a.element_bytes * size**rank for a, rank in ranks.items()) > cache_bytes:
        size //= 2
    return size


def _tile(band: Sequence[affine.ForOp], sizes: Sequence[int], separate: bool) -> None:
    builder = Builder.before(band[0])
    for loop, size in zip(band, sizes, strict=True):
        check_step(loop, size)
    # The end of a loop's last tile lies past its bound, which may be the end of `index`.
    far = [
        loop for loop in band if not any(map(is_small_bound, (loop.lower_bound, loop.upper_bound)))
    ]
    if not all(affine.is_valid_symbol(value) for loop in far for value in loop.operands):
        raise ScheduleError("a bound that is no symbol may lie near the end of index")
    for loop in far:
        count_from_zero(loop, builder, band[-1].body)
    starts, full_ends, ends = [], [], []
    for loop, size in zip(band, sizes, strict=True):
        tiles = builder.insert(affine.ForOp(loop.lower_bound, loop.upper_bound, loop.step * size))
        builder = _inside(builder, tiles.body)
        starts.append(tiles.induction_var)
        full_ends.append(offset_from(tiles.induction_var, tiles.step))
        is_whole = (count := unrollable_trips(loop)) is not None and count % size == 0
        ends.append(full_ends[-1] if is_whole else join_bounds([full_ends[-1], loop.upper_bound]))
    if separate and (partial := [end for end in ends if len(end.map.results) > 1]):
        margins = [derived([end], lambda own, *rest: [e - own for e in rest]) for end in partial]
        map_, operands = join_bounds(margins)
        is_full = IntegerSet(
            map_.num_dims, map_.num_symbols, map_.results, (False,) * len(map_.results)
        )
        choice = builder.insert(affine.IfOp(is_full, operands, with_else=True))
        _visit_tile(_inside(builder, choice.then_block), band, starts, full_ends)
        builder = _inside(builder, choice.else_region.entry)
    _visit_tile(builder, band, starts, ends)
    band[0].erase()


def _visit_tile(
    builder: Builder,
    band: Sequence[affine.ForOp],
    starts: Sequence[Value],
    ends: Sequence[affine.Bound],
) -> None:
    mapping: dict[Value, Value] = {}
    for loop, start, end in zip(band, starts, ends, strict=True):
        points = builder.insert(affine.ForOp(offset_from(start, 0), end, loop.step))
        points.induction_var.name = loop.induction_var.name
        mapping[loop.induction_var] = points.induction_var
        builder = _inside(builder, points.body)
    builder.clone_body(band[-1].body, mapping)


def _inside(builder: Builder, block: Block) -> Builder:
    """Ends the new `block`, and gives the place before that end."""
    return builder.at_op(builder.at(block).insert(affine.YieldOp()))
