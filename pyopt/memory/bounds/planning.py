"""Decides, for each claim of a function's ops, which test stands where. It changes nothing."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, Nonlinear
from pyopt.ir import Block, Operation
from pyopt.memory.bounds.claims import Claim, claims_of
from pyopt.memory.bounds.hoisting import Hoister, Test, values_in
from pyopt.memory.bounds.levels import LARGEST_INDEX, outermost_loop
from pyopt.memory.bounds.readers import LiteralReader, SizeReader, TrustingReader


class Check(NamedTuple):
    """If `test` is not exact, its failure only means that `fallback` must be made."""

    op: Operation
    claim: Claim
    test: Test
    fallback: Test | None = None


class _Stated(NamedTuple):
    op: Operation
    claim: Claim
    number: int | None = None  # among the op's own claims

    def family(self, margin: Index) -> Hashable:
        """Of the margins in a block that differ by a number, one test of the least serves all."""
        _, _, _, premises, unknowns, _ = self.claim
        return self.op.block, margin - margin.constant, *premises, *unknowns


class CheckPlanner:
    def __init__(self, ops: Sequence[Operation]) -> None:
        self.reader = SizeReader()
        self._hoister = Hoister(self.reader)
        self._literal = Hoister(LiteralReader())
        self._relied_on: set[Block] = set()
        self._stated = [stated for op in ops for stated in self._claims(op)]
        self._least: dict[Hashable, tuple[Index, _Stated]] = {}
        self._hoisted: dict[Hashable, Test | None] = {}
        for stated in self._stated:
            for margin in stated.claim.margins:
                least, _ = self._least.setdefault(family := stated.family(margin), (margin, stated))
                if margin.constant < least.constant:
                    self._least[family] = margin, stated

    def _claims(self, op: Operation) -> Iterator[_Stated]:
        for number, claim in enumerate(claims_of(op, self.reader)):
            if any(margin.terms or margin.constant < 0 for margin in claim.margins):
                yield from self._of_levels_around(op)
                for term in claim.position.terms:
                    if isinstance(term, Nonlinear) and term.operator in ("min", "max"):
                        yield from _without_overflow(op, term.operands)
                yield _Stated(op, claim, number)

    def _of_levels_around(self, op: Operation) -> Iterator[_Stated]:
        """What is known of a counter holds only if its bounds have not wrapped."""
        while op.parent_op is not None and op.block not in self._relied_on:
            self._relied_on.add(op.block)
            level, op = self._hoister.level(op.block), op.parent_op
            yield from _without_overflow(op, level.computed if level else ())

    def checks(self) -> list[Check]:
        """Only those that can fail."""
        return [check for s in self._stated for check in self._checks(s) if check.test.cases]

    def _checks(self, stated: _Stated) -> Iterator[Check]:
        op, claim, _ = stated
        rough, is_left = [], False
        for family in map(stated.family, claim.margins):
            least, owner = self._least[family]
            if self._hoister.is_natural(least):
                continue
            if (test := self._test_of(family)) is None:
                is_left = True
            elif not test.is_exact:
                rough.append(test)
            elif owner is stated or outermost_loop(test.anchor):
                yield Check(op, claim, test)
        if not is_left and not any(test.cases for test in rough):
            return
        literal, in_place = self._in_place(stated)
        if is_left:
            trusting = self._trusting(stated) if in_place.cases and claim.subscripts else None
            rough = [trusting] if trusting else []
        yield from [Check(op, literal, test, in_place) for test in rough] or [
            Check(op, literal, in_place)
        ]

    def _test_of(self, family: Hashable) -> Test | None:
        if family not in self._hoisted:
            margin, (op, claim, _) = self._least[family]
            alone = claim._replace(position=margin, limit=None)
            self._hoisted[family] = self._hoister.hoisted(op, alone)
        return self._hoisted[family]

    def _in_place(self, stated: _Stated) -> tuple[Claim, Test]:
        op, claim, number = stated
        if number is None or not self._hoister.open_margins(claim):
            return claim, self._hoister.in_place(op, claim)
        literal = claims_of(op, self._literal.reader)[number]
        return literal, self._literal.in_place(op, literal)

    def _trusting(self, stated: _Stated) -> Test | None:
        """For a subscript that is affine unless narrow arithmetic wraps, which is tested too."""
        hoister = Hoister(reader := TrustingReader())
        claim = claims_of(stated.op, reader)[stated.number or 0]
        places = hoister.places(stated.op, claim)
        for anchor, levels in places[-1:] if reader.assumed else ():
            claims = [claim, *(Claim("", margin) for margin in dict.fromkeys(reader.assumed))]
            tests = [test for each in claims if (test := hoister.test(anchor, each, levels))]
            cases = tuple(case for test in tests for case in test.cases)
            is_known = not any(anchor.defines_inside(v) for case in cases for v in values_in(case))
            if is_known and len(tests) == len(claims):
                return Test(anchor, cases, is_exact=False)
        return None


def _without_overflow(op: Operation, computed: Sequence[Index]) -> Iterator[_Stated]:
    half = LARGEST_INDEX + 1
    for index in computed:
        if index.terms and not index.sole_term:
            yield _Stated(
                op, Claim("has index arithmetic that overflows", index + half, Index(2 * half))
            )
