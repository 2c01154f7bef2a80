"""Decides which loops of a nest become kernels, and which threads take which iterations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pyopt.analysis.sets import EQUAL
from pyopt.dialects import gpu
from pyopt.ir import INDEX
from pyopt.loops import ScheduleError, dependences
from pyopt.loops.analysis.dependences import Dependence, references
from pyopt.loops.analysis.legality import carried_by
from pyopt.loops.ir import (
    Array,
    Guard,
    Loop,
    Node,
    Path,
    Statement,
    band_of,
    constraints_of,
    scope,
    stack,
)
from pyopt.loops.transforms.distribution import distribute_scalar_code
from pyopt.loops.transforms.promotion import promote


class GridNest(NamedTuple):
    """Runs `body` once at each point of the loops `rows` and `lanes`, each listed fastest first.

    With `rows`, a block takes one point of those and its threads share `lanes`. Without, all
    threads of the grid share `lanes`.
    """

    rows: Sequence[Loop]
    lanes: Sequence[Loop]
    body: Node
    contested: Sequence[Array] = ()  # those that several threads accumulate into at one element


def plan(node: Node, outer: Path, kernels: dict[Node, GridNest]) -> Node:
    """`node` with its parallel loops split as suits a device; `kernels` gains each of them."""
    if isinstance(node, Statement):
        return node
    if isinstance(node, Loop) and _is_unordered(node, outer):
        split = _split(node, outer)
        pieces = [_planned_piece(piece, outer, kernels) for piece in split.body]
        return split.with_body(pieces)
    return node.with_body(plan(child, (*outer, node), kernels) for child in node.body)


def _is_unordered(loop: Loop, outer: Path) -> bool:
    return all(
        dependence.is_reduction and _can_be_atomic(dependence.source.access.array)
        for dependence in carried_by(loop, outer)
    )


def _can_be_atomic(array: Array) -> bool:
    """No atomic op takes an index, but a buffer of the nest's own can be viewed as integers."""
    return array.element_bytes <= 8 and (array.element is not INDEX or array.source is None)


def _split(loop: Loop, outer: Path) -> Loop | Guard:
    """Statements part where that bares more loops to the grid, or where it takes no memory."""
    with suppress(ScheduleError):
        pieces = distribute_scalar_code(loop, outer)
        if band_of(loop)[-1].inner_loops or not pieces.locals:
            return pieces
    return scope([loop])


def _planned_piece(piece: Node, outer: Path, kernels: dict[Node, GridNest]) -> Node:
    if isinstance(piece, Statement):
        return piece
    band = _grid_loops(piece, outer) if isinstance(piece, Loop) else []
    if _is_short(band):
        return piece.with_body(plan(child, (*outer, piece), kernels) for child in piece.body)
    kernels[piece] = _mapped(band, outer)
    return piece


def _grid_loops(loop: Loop, outer: Path) -> list[Loop]:
    """The outermost perfectly nested loops that form a box and may run in any order."""
    band: list[Loop] = []
    for inner in band_of(loop):
        bounds = inner.lower.variables | inner.upper.variables
        if any(o.index in bounds for o in band) or not _is_unordered(inner, (*outer, *band)):
            break
        band.append(inner)
    return band


def _is_short(loops: Sequence[Loop]) -> bool:
    """Whether they are known to have too few iterations to fill a warp."""
    trips = [(loop.upper - loop.lower).static for loop in loops]
    return math.prod(math.inf if trip is None else trip for trip in trips) < gpu.WARP_SIZE


def _coalescing(loop: Loop) -> int:
    """How many more accesses run along memory with `loop` than across it."""
    score = 0
    for access in dict.fromkeys(reference.access for reference in references(loop)):
        if loop.index in access.variables:
            score += 1 if access.stride(loop.index) in (1, -1) else -1
    return score


def _fastest_first(loops: Sequence[Loop]) -> list[Loop]:
    return sorted(loops, key=_coalescing)[::-1]


def _mapped(band: Sequence[Loop], outer: Path) -> GridNest:
    def is_across(dependence: Dependence, loop: Loop) -> bool:
        return dependence.signs[band.index(loop)] != EQUAL

    found = dependences(band[0], constraints_of(outer))
    shared = [d for d in found if any(is_across(d, loop) for loop in band)]
    summed = [loop for loop in band if any(is_across(d, loop) for d in shared)]
    free = [loop for loop in band if loop not in summed]
    targets = [reference.access for d in shared for reference in (d.source, d.sink)]
    contested = list(dict.fromkeys(target.array for target in targets))
    is_steady = not any(loop.index in target.variables for loop in summed for target in targets)
    body = scope(band[-1].body, band[-1].locals)
    if free and summed and is_steady and _suits_rows(free, summed):
        return GridNest(_fastest_first(free), _fastest_first(summed), body, contested)
    if not summed or (free and not _is_short(free) and (is_steady or len(free) > 1)):
        return GridNest((), _fastest_first(free), promote(stack(summed, [body]), (*outer, *free)))
    return GridNest((), _fastest_first(band), body, contested)


def _suits_rows(free: Sequence[Loop], summed: Sequence[Loop]) -> bool:
    """Whether a block for each sum beats a thread for each. One loop seldom fills a device."""
    advantage = max(map(_coalescing, summed)) - max(map(_coalescing, free))
    return not _is_short(summed) and (advantage > 0 or (advantage == 0 and len(free) == 1))
