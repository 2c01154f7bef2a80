"""Finds the values that an innermost loop computes from what its earlier iterations have stored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pyopt.analysis.index import Index, Variable
from pyopt.loops.ir import Access, Array, Loop, Rewrite, Statement, reduction_of

_LONGEST_LAG = 3  # iterations for which a stored value is worth a register
_FARTHEST_RECURRENCE = 8  # in iterations; across more, vectors and the core find enough to overlap

# Accesses that visit the same elements in turn, with the iterations by which each is ahead.
Track = dict[Access, int]


class Handover(NamedTuple):
    """`sink` gets from `read` what `source` has stored `distance` iterations before."""

    source: Statement
    sink: Statement
    read: Access
    distance: int


class Relay(NamedTuple):
    """The part of a track whose elements can stay in registers from their first store on."""

    leads: Track
    stored: range  # the leads of the stores

    @property
    def held(self) -> range:
        return range(min(self.leads.values()), self.stored.stop)


def _tracks_of(accesses: Iterable[Access], index: Variable) -> list[Track]:
    tracks: dict[Access, Track] = {}
    for access in accesses:
        lead = _lead(access, index)
        level = Rewrite({index: Index.of(index) - lead}).access(access) if lead else access
        tracks.setdefault(level, {})[access] = lead
    return list(tracks.values())


def _lead(access: Access, index: Variable) -> int:
    slopes = (
        (subscript, subscript.coefficient(index)) for subscript in access.indices if subscript
    )
    return next((subscript.constant // slope for subscript, slope in slopes if slope), 0)


def _accesses_to_written(statements: Sequence[Statement]) -> dict[Array, dict[Access, None]]:
    found: dict[Array, dict[Access, None]] = {s.target.array: {} for s in statements}
    for access in (access for s in statements for access in (*s.reads, s.target)):
        found.get(access.array, {})[access] = None
    return found


def relays_of(loop: Loop) -> Iterator[Relay]:
    """No other access of the loop touches an element while a relay holds it."""
    nested = {a for node in loop.body if not isinstance(node, Statement) for a in node.arrays}
    targets = {statement.target for statement in loop.statements}
    for array, accesses in _accesses_to_written(loop.statements).items():
        if array in nested or array in loop.locals or not _keep_step(list(accesses), loop.index):
            continue
        for track in _tracks_of(accesses, loop.index):
            if not (leads := {lead for access, lead in track.items() if access in targets}):
                continue
            stored = range(min(leads), max(leads) + 1)
            near = range(stored.start - _LONGEST_LAG, stored.stop)
            relay = Relay({a: lead for a, lead in track.items() if lead in near}, stored)
            # Across a gap between two stores, a short loop would store where it should not.
            if len(leads) == len(stored) and len(relay.held) > 1:
                yield relay


def _keep_step(accesses: Sequence[Access], index: Variable) -> bool:
    """Whether they are scalars at fixed distances, which move along a line as `index` grows."""
    first = accesses[0]
    if first.lanes > 1 or any(access.offset_from(first) is None for access in accesses):
        return False
    slopes = [subscript.coefficient(index) for subscript in first.indices if subscript]
    return None not in slopes and any(slopes)


@lru_cache(maxsize=1024)
def recurrences_along(
    statements: tuple[Statement, ...], index: Variable, private: tuple[Array, ...]
) -> tuple[Handover, ...]:
    """The handovers that lie on a cycle, but for those of mere reductions.

    It overlooks conditions, and accesses that meet only now and then, so it serves for choices and
    not for proofs. The `private` arrays start anew in each iteration.
    """
    handovers = list(_handovers(statements, index, private))
    if not any(handover.distance for handover in handovers):
        return ()
    reached = {statement: {statement} for statement in statements}
    for source, sink, _, _ in handovers:
        for found in reached.values():
            if source in found:
                found |= reached[sink]
    return tuple(each for each in handovers if each.source in reached[each.sink])


def recurrences_in(loop: Loop) -> tuple[Handover, ...]:
    if loop.inner_loops:
        return ()
    return recurrences_along(loop.statements, loop.index, loop.all_locals)


def _handovers(
    statements: Sequence[Statement], index: Variable, private: Sequence[Array]
) -> Iterator[Handover]:
    for array, accesses in _accesses_to_written(statements).items():
        for track in _tracks_of(accesses, index):
            stores = [(place, s) for place, s in enumerate(statements) if s.target in track]
            reads = [(p, s, r) for p, s in enumerate(statements) for r in s.reads if r in track]
            is_steady = index not in next(iter(track)).variables and array not in private
            if is_steady and all(read is s.target and reduction_of(s) for _, s, read in reads):
                continue
            for place, sink, read in reads:
                earlier = []
                for other, source in stores:
                    distance = track[source.target] - track[read] + (is_steady and other >= place)
                    if 0 < distance <= _FARTHEST_RECURRENCE or (distance == 0 and other < place):
                        earlier.append((distance, -other))
                if earlier:
                    distance, latest = min(earlier)
                    yield Handover(statements[-latest], sink, read, distance)
