"""Finds the outermost place at which a claim can be tested, and the test that it is there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from pyopt.analysis.index import Index, Leaf, maximum, minimum
from pyopt.analysis.index.limits import Limits, corners, is_at_most, upper_limit
from pyopt.analysis.sets import TooComplexError, any_of, indices_in, projection
from pyopt.dialects import memref
from pyopt.dialects.scf.parallel import statement_of
from pyopt.ir import Block, Operation, Value
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.memory.bounds.claims import Claim
from pyopt.memory.bounds.levels import NestingLevel, box, level_of
from pyopt.memory.bounds.readers import SizeReader

# A test fails in any of its cases, and a case holds if none of its indices is negative.
Cases = tuple[tuple[Index, ...], ...]

_MOST_WEIGHT = 64  # of the bounds and guards that a test leaves; scheduled code has more
_MOST_CORNERS = 16


class Test(NamedTuple):
    """It stands before `anchor`. One that is not exact may fail though the claim holds."""

    anchor: Operation
    cases: Cases
    is_exact: bool


class Hoister:
    def __init__(self, reader: SizeReader) -> None:
        self.reader = reader
        self._levels: dict[Block, NestingLevel | None] = {}
        self._natural: dict[Index, bool] = {}

    def level(self, block: Block) -> NestingLevel | None:
        if block not in self._levels:
            self._levels[block] = level_of(block, self.reader)
        return self._levels[block]

    def open_margins(self, claim: Claim) -> list[Index]:
        """Those that the ranges of their leaves do not settle."""
        return [margin for margin in claim.margins if not self.is_natural(margin)]

    def is_natural(self, index: Index) -> bool:
        if index.static is not None:
            return index.constant >= 0
        if index not in self._natural:
            self._natural[index] = is_at_most(-index, 0, self.reader.range)
        return self._natural[index]

    def in_place(self, op: Operation, claim: Claim) -> Test:
        anchor = statement_of(op)
        return self.test(anchor, claim, []) or Test(anchor, (), is_exact=True)

    def hoisted(self, op: Operation, claim: Claim) -> Test | None:
        for anchor, levels in reversed(self.places(op, claim)):
            if test := self.test(anchor, claim, levels):
                return test
        return None

    def places(self, op: Operation, claim: Claim) -> list[tuple[Operation, list[NestingLevel]]]:
        """Each loop around `op` before which all is known, with the levels in it, from within."""
        sizes = (size for _, size in claim.unknowns)
        free = set(values_in([*claim.margins, *claim.premises, *sizes]))
        places, levels, anchor = [], list[NestingLevel](), statement_of(op)
        weight = 0
        while (level := self.level(anchor.block)) is not None and anchor.parent_op:
            rows = indices_in(level.conditions)
            free = free.union(values_in(rows)) - level.counters.keys()
            weight += _weight(rows)
            anchor, levels = anchor.parent_op, [*levels, level]
            if weight > _MOST_WEIGHT or any(map(anchor.defines_inside, free)):
                break
            if not isinstance(anchor, SelectsRegion | memref.AllocaScopeOp):
                places.append((anchor, levels))
        return places

    def test(self, anchor: Operation, claim: Claim, around: Sequence[NestingLevel]) -> Test | None:
        """None if nothing useful can be said there."""
        levels = [NestingLevel(conditions=claim.premises), box(claim.unknowns), *around]
        counters = [counter for level in levels for counter in level.counters]
        excesses: list[Index] = [-margin - 1 for margin in self.open_margins(claim)]
        conditions = [condition for level in levels for condition in level.conditions]
        if not around and not counters:
            return self._simplified(anchor, [(x, *claim.premises) for x in excesses], is_exact=True)
        if all(x.is_affine_in(counters.__contains__) for x in indices_in([*excesses, *conditions])):
            with suppress(TooComplexError):
                cases = projection([any_of(excesses), *conditions], counters)
                test = self._simplified(anchor, cases, all(level.is_exact for level in levels))
                is_short = _weight(x for case in test.cases for x in case) <= 2 * _MOST_WEIGHT
                return test if is_short or not around else None
        greatest = _greatest(excesses, _ranges(levels))
        if greatest is None:
            return None
        return self._simplified(anchor, [(value,) for value in greatest], is_exact=False)

    def _simplified(
        self, anchor: Operation, cases: Iterable[Sequence[Index]], is_exact: bool
    ) -> Test:
        possible = (case for case in cases if not any(self.is_natural(-x - 1) for x in case))
        kept = (tuple(x for x in case if not self.is_natural(x)) for case in possible)
        return Test(anchor, tuple(dict.fromkeys(kept)), is_exact)


def _weight(rows: Iterable[Index]) -> int:
    """Each quotient or extremum multiplies the cases that isl has to tell apart."""
    return sum(row.weight + 6 * len(row.nonlinear_terms()) for row in rows)


def _ranges(levels: Sequence[NestingLevel]) -> dict[Leaf, tuple[Index, Index]]:
    """Those of the counters, outermost first. A guard narrows that of its innermost counter."""
    ranges: dict[Leaf, tuple[Index, Index]] = {}
    for level in reversed(levels):
        ranges |= level.counters
        for row in (c for c in level.conditions if isinstance(c, Index) and not level.counters):
            for counter in [c for c in ranges if c in row.leaves()][-1:]:
                first, last = ranges[counter]
                if row.coefficient(counter) == 1:
                    ranges[counter] = maximum(first, -row + counter), last
                elif row.coefficient(counter) == -1:
                    ranges[counter] = first, minimum(last, row + counter)
    return ranges


def _greatest(indices: list[Index], ranges: dict[Leaf, tuple[Index, Index]]) -> list[Index] | None:
    """Indices without counters, which these never all exceed. None if they would be far off."""
    ordered = {
        counter: Limits(*ends, depth) for depth, (counter, ends) in enumerate(ranges.items())
    }
    for counter, ends in reversed(ranges.items()):
        found = []
        for index in indices:
            values = corners(index, counter, *ends) if len(indices) < _MOST_CORNERS else None
            if values is None:
                limit = None if _has_square(index, counter) else upper_limit(index, ordered.get)
                if limit is None:
                    return None
                values = [limit]
            found += values
        indices = list(dict.fromkeys(found))
    return indices


def _has_square(index: Index, counter: Leaf) -> bool:
    products = (term for term in index.nonlinear_terms() if term.operator == "*")
    return any(sum(counter in part.leaves() for part in term.operands) > 1 for term in products)


def values_in(indices: Iterable[Index]) -> list[Value]:
    return [value for index in indices for value in index.values]
