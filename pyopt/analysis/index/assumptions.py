"""Reads a nest on assumptions that one test, before the nest runs, can confirm."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import takewhile

from pyopt.analysis.index.algebra import Index, Leaf, Nonlinear, maximum, minimum
from pyopt.analysis.index.limits import Limits, lower_limit, upper_limit
from pyopt.analysis.index.magnitudes import SAFE_MAGNITUDE, safe_limit
from pyopt.analysis.index.reader import IndexReader, is_modest
from pyopt.ir import Mixed, Operation, OpResult, Value
from pyopt.ir.declarations.structured import IfLike

# What fails when every symbol is this is not assumed, as the test would seldom pass.
_TYPICAL_SYMBOL = 64


class NestReader(IndexReader):
    """For the values in and around `ops`, which include all nested ones.

    A *test* is an index over values from before the nest, which must not be negative.
    """

    def __init__(self, ops: Collection[Operation], may_assume: bool) -> None:
        super().__init__()
        self._ops = ops
        self._may_assume = may_assume
        self._needs: dict[Value, dict[Index, None]] = {}
        self._tests: dict[Index, None] = {}

    def varies(self, leaf: Leaf) -> bool:
        """Whether the nest defines it."""
        values = Index.of(leaf).values
        return any((v.defining_op or v.block.parent_op) in self._ops for v in values)

    @contextmanager
    def collecting(self) -> Iterator[dict[Index, None]]:
        """Gives the tests on which all that is read meanwhile depends."""
        outer, self._tests = self._tests, {}
        try:
            yield self._tests
        finally:
            self._tests = outer

    def read(self, value: Mixed) -> Index:
        index = super().read(value)
        if isinstance(value, Value):
            self._tests.update(self._needs.get(value, ()))
        return index

    def _result(self, value: OpResult) -> Index | None:
        with self.collecting() as tests:
            index = super()._result(value)
            if index and self.varies(value):
                index = self.without_traps(index, value.defining_op)
            elif index and (not is_modest(index) or self.is_better_as_symbol(index)):
                index = None
        self._needs[value] = tests if index else {}
        return index

    def is_better_as_symbol(self, index: Index) -> bool:
        """For a value from before the nest, which has been computed already."""
        return not index.is_affine_in(lambda _: True)

    def upper_limit(self, user: Operation, index: Index) -> Index | None:
        """What `index` never exceeds where `user` runs, in values from before the nest."""
        sums = [index]
        for op in (user, *takewhile(self._ops.__contains__, user.ancestors())):
            branch = op.parent_op
            if isinstance(branch, IfLike) and branch in self._ops and op.block is branch.then_block:
                # What is natural here may be added, and helps if it cancels a counter.
                facts = self.branch_conditions(branch) or ()
                sums += (
                    index + f for f in facts if self._counters(index + f) < self._counters(index)
                )
        found = (upper_limit(total, self._range_inside) for total in sums)
        limits = [limit for limit in found if limit and not self._counters(limit)]
        return minimum(*limits) if limits else None

    def _counters(self, index: Index) -> set[Leaf]:
        return set(filter(self.varies, index.leaves()))

    def without_traps(self, index: Index, user: Operation) -> Index | None:
        """An equal index that is safe to compute anywhere, since no divisor can be zero."""
        if index.is_affine_in(lambda _: True):
            return index
        total = Index(index.constant)
        for term, factor in index.terms.items():
            safe = self._safe_term(term, user) if isinstance(term, Nonlinear) else Index.of(term)
            if safe is None:
                return None
            total += safe * factor
        return total

    def _safe_term(self, term: Nonlinear, user: Operation) -> Index | None:
        operands = list(filter(None, (self.without_traps(part, user) for part in term.operands)))
        if len(operands) < len(term.operands):
            return None
        if term.may_trap:
            if not self.is_within(operands[1], 1, 2**63 - 1, user):
                return None
            operands[1] = maximum(operands[1], 1)
        return term.with_operands(operands)

    def is_within(self, index: Index, low: int, high: int, user: Operation) -> bool:
        if super().is_within(index, low, high, user):
            return True
        if not self._may_assume or user not in self._ops:
            return False
        tests = self._tests_for(index, low, high)
        if tests is None or any(test.estimate(lambda _: _TYPICAL_SYMBOL) < 0 for test in tests):
            return False
        self._tests.update((test, None) for test in tests if not self.proves(test, 0, 2**64))
        return True

    def _tests_for(self, index: Index, low: int, high: int) -> list[Index] | None:
        least, greatest = (end(index, self._range_inside) for end in (lower_limit, upper_limit))
        if least is None or greatest is None:
            return None
        tests = [least - low] if low > -SAFE_MAGNITUDE else []
        tests += [-greatest + high] if high < SAFE_MAGNITUDE else []
        # A test is computed in 64 bits, so it first holds its symbols to a magnitude.
        if (limit := safe_limit([least, greatest], self._is_narrow)) is None:
            return None
        symbols = map(Index.of, dict.fromkeys([*least.leaves(), *greatest.leaves()]))
        return [*tests, *(side + limit for s in symbols for side in (s, -s))]

    def _range_inside(self, leaf: Leaf) -> Limits | None:
        if not self.varies(leaf):
            return None
        axis, range_ = self.axis(leaf), self.range(leaf)
        return range_._replace(high=axis.end - 1) if axis else range_

    def _is_narrow(self, leaf: Leaf) -> bool:
        return self.proves(Index.of(leaf), -(2**31), 2**31)
