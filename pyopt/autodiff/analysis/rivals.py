"""Finds the accesses that meet another in time that is linear in their number.

Buffers and remainders of subscripts rule most pairs out. isl is asked about a limited number of the
others, and past that limit an access is taken to meet them.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from math import gcd
from typing import NamedTuple

from pyopt.analysis.index import Index
from pyopt.analysis.memory.alias_table import AliasTable
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.footprints import Footprint, Footprints, MemoryEffect, give_up
from pyopt.ir import EffectKind, Operation, Value

_QUESTIONS_PER_ACCESS = 32

Group = Sequence[MemoryEffect]  # of one memref and kind, in the order of the text


class _Lattice(NamedTuple):
    """Each subscript is its offset, a constant and a multiple of its stride."""

    kind: EffectKind
    base: Value | None
    offsets: tuple[Index | None, ...]
    strides: tuple[int, ...]


class Rivals:
    """Some accesses in the scope of `footprints`, given in the order of the text."""

    def __init__(
        self, accesses: Iterable[MemoryEffect], footprints: Footprints, aliases: Aliases
    ) -> None:
        self._footprints = footprints
        self._table = AliasTable[MemoryEffect](aliases)
        for access in accesses:
            self._table.add(access.memref, access)
        self._lattices = cache(self._by_lattice)
        self._remainders = cache(self._by_remainder)

    def last_before(self, order: int, buffer: Value) -> int:
        """The place in the text of the last one that may be to `buffer`, or -1."""
        groups = (self._table.items[memref] for memref in self._table.aliases_of(buffer))
        return max((g[at - 1].order for g in groups if (at := _place(g, order))), default=-1)

    def following(
        self, access: MemoryEffect, since: int, skipped: range = range(0)
    ) -> Iterator[MemoryEffect]:
        """Of those from `since` on, one for each memref and kind that may come after `access`."""
        questions = 0
        for group in self._groups(access, since):
            start, here = _place(group, since), _place(group, access.order)
            left, right = _place(group, skipped.start), _place(group, skipped.stop)
            spans = [(here, len(group)), (start, here)]  # a later one is the likelier
            if skipped:
                spans = [(max(right, start), len(group)), (start, left)]
            for other in (group[at] for span in spans for at in range(*span)):
                is_own = other.op is access.op and other != access
                if (questions := questions + 1) > _QUESTIONS_PER_ACCESS:
                    give_up(access)
                if is_own or self._footprints.may_follow(access, other):
                    questions -= 1
                    yield other
                    break

    def meeting_across(
        self, accesses: Sequence[MemoryEffect], loop: Operation, only_later: bool = False
    ) -> Iterator[tuple[MemoryEffect, MemoryEffect]]:
        """Each of `accesses` with those that may touch its element in another iteration."""
        count = len(accesses) + sum(map(len, self._table.items.values()))
        questions = count * _QUESTIONS_PER_ACCESS // 2
        for access in accesses:
            since = access.order if only_later else 0
            for group in self._groups(access, since):
                for at in range(_place(group, since), len(group)):
                    if (questions := questions - 1) < 0:
                        give_up(access)
                        yield access, group[at]
                        break
                    if self._footprints.may_meet_across(access, group[at], loop):
                        yield access, group[at]

    def cover(self, read: MemoryEffect) -> bool:
        """Whether `read` sees only what these have stored in the same execution of the scope."""
        before, after = list[Group](), list[Group]()
        for group in self._groups(read, 0):
            here = _place(group, read.order)
            before.append(group[max(here - _QUESTIONS_PER_ACCESS, 0) : here])
            after.append(group[here : here + _QUESTIONS_PER_ACCESS])
        nearest = islice(chain(*before, *after), _QUESTIONS_PER_ACCESS)
        return self._footprints.is_covered(read, sorted(nearest, key=_order))

    def _groups(self, access: MemoryEffect, since: int) -> Iterator[Group]:
        for memref in self._table.aliases_of(access.memref):
            if self._table.items[memref][-1].order < since:
                continue
            footprint = self._footprints.of(access)
            own = _lattice(footprint)
            for other, group in self._lattices(memref).items():
                if own.base is None or own.base is not other.base:
                    yield group
                    continue
                rows = zip(own.offsets, other.offsets, own.strides, other.strides, strict=True)
                moduli = tuple(gcd(m, n) if a and a == b else 1 for a, b, m, n in rows)
                by_remainder = self._remainders(memref, other, moduli)
                yield by_remainder.get(_remainders(footprint, moduli), ())

    def _by_lattice(self, memref: Value | None) -> dict[_Lattice, list[MemoryEffect]]:
        groups: dict[_Lattice, list[MemoryEffect]] = {}
        for access in self._table.items[memref]:
            groups.setdefault(_lattice(self._footprints.of(access)), []).append(access)
        return groups

    def _by_remainder(
        self, memref: Value | None, lattice: _Lattice, moduli: tuple[int, ...]
    ) -> dict[tuple[int, ...], list[MemoryEffect]]:
        groups: dict[tuple[int, ...], list[MemoryEffect]] = {}
        for access in self._lattices(memref)[lattice]:
            groups.setdefault(_remainders(self._footprints.of(access), moduli), []).append(access)
        return groups


def _lattice(footprint: Footprint) -> _Lattice:
    if footprint.base is None or footprint.varies(footprint.base):
        return _Lattice(footprint.access.kind, None, (), ())
    offsets, strides = list[Index | None](), []
    for subscript in footprint.subscripts:
        terms = subscript.terms if subscript else {}
        fixed = {
            term: factor
            for term, factor in terms.items()
            if Index.of(term).variables.isdisjoint(footprint.unknowns)
        }
        offsets.append(subscript and Index(0, fixed))
        strides.append(gcd(*(factor for term, factor in terms.items() if term not in fixed)))
    return _Lattice(footprint.access.kind, footprint.base, tuple(offsets), tuple(strides))


def _remainders(footprint: Footprint, moduli: Sequence[int]) -> tuple[int, ...]:
    constants = (subscript.constant if subscript else 0 for subscript in footprint.subscripts)
    return tuple(n % by if by else n for n, by in zip(constants, moduli, strict=True))


def _order(access: MemoryEffect) -> int:
    return access.order


def _place(group: Group, order: int) -> int:
    return bisect_left(group, order, key=_order)
