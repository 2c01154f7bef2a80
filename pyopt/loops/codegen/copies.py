"""Copies the body of a loop for the iterations that run in lockstep."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import TypeVar

from pyopt.analysis.index import ZERO, Index, Variable, maximum, minimum
from pyopt.loops.analysis.dependences import references_to
from pyopt.loops.codegen.lane_sums import LaneSums
from pyopt.loops.codegen.remainders import (
    can_pad,
    moves_with,
)
from pyopt.loops.ir import (
    Access,
    Array,
    Expr,
    Guard,
    Loop,
    Node,
    ReduceLanes,
    Reduction,
    Rewrite,
    Statement,
    reduction_of,
    scope,
    walk,
)

Header = TypeVar("Header", Loop, Guard)


class Copies:
    """Runs a block of iterations statement by statement, each copy with locals of its own."""

    def __init__(self, loop: Loop, may_pad: bool = True) -> None:
        self.loop = loop
        self.lanes = loop.lanes
        self.lane = Variable("lane", "lane", lanes=loop.lanes)
        self.offset = Index.of(self.lane) if loop.lanes > 1 else ZERO
        self.varying = self._varying_locals()
        # The lanes of all copies lie side by side in these, so that one pointer serves them.
        self.interleaved = {
            array: replace(array, shape=(*array.shape, Index.of(loop.block_size)))
            for array in self.varying
            if array.shape and loop.lanes > 1
        }
        self.sums = self._scalar_sums()
        self.row_sums = LaneSums(loop, self.lane)
        is_divisible = (loop.upper - loop.lower) % loop.block_size == ZERO
        self.is_padded = may_pad and not is_divisible and can_pad(loop)
        self.copies = [self._copy(number) for number in range(loop.unroll)]

    def _varying_locals(self) -> set[Array]:
        """The locals whose contents differ between iterations; the copies share the others."""
        varying: set[Array] = set()
        pending = [(s, p) for s, p in walk(self.loop) if s.target.array in self.loop.all_locals]
        while (
            found := {
                statement.target.array
                for statement, path in pending
                if self._varies(statement.target, varying)
                or self._varies(statement.value, varying)
                or any(self._header_varies(around, varying) for around in path[1:])
            }
            - varying
        ):
            varying |= found
        return varying

    def _varies(self, expr: Expr, varying: set[Array]) -> bool:
        return self.loop.index in expr.variables or any(r.array in varying for r in expr.reads)

    def _header_varies(self, node: Loop | Guard, varying: set[Array]) -> bool:
        if isinstance(node, Guard) and node.predicate and self._varies(node.predicate, varying):
            return True
        return moves_with(node, self.loop.index)

    def _scalar_sums(self) -> dict[Array, tuple[Reduction, list[Access]]]:
        """The partial results that stand in for each outer scalar that is only accumulated into."""
        count = 1 if self.loop.inner_loops else self.loop.unroll
        sums = {}
        for statement in self.loop.statements if count * self.lanes > 1 else ():
            array, reduction = statement.target.array, reduction_of(statement)
            if reduction and array.is_register and array not in self.loop.all_locals:
                uses = {r.combiner for r in references_to(array, self.loop)}
                if len(uses) == 1:
                    sums[array] = reduction, [self._widened(array)[()] for _ in range(count)]
        return sums

    def _widened(self, array: Array) -> Array:
        return replace(array, lanes=max(array.lanes, self.lanes))

    def _copy(self, number: int) -> Rewrite:
        arrays = {
            array: (self.interleaved[array], (), [self.offset + number * self.lanes])
            if array in self.interleaved
            else (self._widened(array), (), [])
            for array in self.loop.all_locals
            if array in self.varying
        }
        index = self.loop.index
        position = self.offset + index + number * self.lanes
        if self.is_padded and number:
            position = minimum(position, self.loop.upper - 1)
        return Rewrite({index: position}, arrays=arrays)

    def with_partial_sums(self, nodes: Iterable[Node]) -> Guard:
        """`nodes`, between the start of the partial results and their totals."""
        before: list[Statement] = []
        after, loc = [], self.loop.loc
        for array, (reduction, parts) in self.sums.items():
            operator = reduction.operator
            before += (Statement("start", part, reduction.identity, loc) for part in parts)
            total = self._across_lanes(operator.join(parts), reduction)
            after.append(Statement("total", array[()], operator(array[()], total), loc))
        partials = [part.array for _, parts in self.sums.values() for part in parts]
        return scope([*before, self.row_sums.around(nodes), *after], partials)

    def _across_lanes(self, value: Expr, reduction: Reduction) -> Expr:
        return ReduceLanes(reduction.operator, value, self.lanes) if self.lanes > 1 else value

    def body(self, node: Header, copies: Sequence[int]) -> Header:
        """`node` around the numbered copies of what it holds."""
        declared = [
            self.copies[number].arrays[array][0] if array in self.varying else array
            for array in node.locals
            for number in (copies if array in self.varying else copies[:1])
        ]
        body = (new for child in node.body for new in self._spread(child, copies))
        return node.with_body(body, dict.fromkeys(declared))

    def _spread(self, node: Node, copies: Sequence[int]) -> Iterator[Node]:
        if isinstance(node, Statement):
            yield from self._statements(node, copies)
        elif isinstance(node, Loop):
            yield from self._staggered(node, copies)
        elif not self._header_varies(node, self.varying):
            yield self.body(node, copies)
        else:
            yield from (self.body(node, [n]).with_header(self.copies[n]) for n in copies)

    def _statements(self, statement: Statement, copies: Sequence[int]) -> Iterator[Node]:
        target, reduction = statement.target, reduction_of(statement)
        if target.array in self.loop.all_locals and target.array not in self.varying:
            yield statement
        elif self.is_padded and target.array not in self.loop.all_locals:
            for number in copies:
                is_real = (self.loop.upper - self.loop.index - (number + 1),) if number else ()
                yield Guard(is_real, body=(statement.rewritten(self.copies[number]),))
        elif not reduction or self._varies(target, self.varying) or self._feeds_itself(statement):
            yield from (statement.rewritten(self.copies[number]) for number in copies)
        else:
            operator = reduction.operator
            terms = [self.copies[number](reduction.contribution) for number in copies]
            updates: list[tuple[Access, Expr]]
            if target.array in self.sums:
                parts = self.sums[target.array][1]
                terms = terms if len(parts) > 1 else [operator.join(terms)]
                updates = [
                    (part, operator(part, term)) for part, term in zip(parts, terms, strict=False)
                ]
            elif len(copies) > 1 and (part := self.row_sums.parts.get(statement)):
                updates = [(part, operator.join([part, *terms]))]
            elif self.lanes > 1 or target.array.is_register:
                updates = [
                    (target, operator(target, self._across_lanes(operator.join(terms), reduction)))
                ]
            else:
                updates = [(target, operator.join([target, *terms]))]
            yield from (replace(statement, target=part, value=value) for part, value in updates)

    def _feeds_itself(self, statement: Statement) -> bool:
        """Whether one copy may read, under other subscripts, what the copy before has stored."""
        target = statement.target
        return self.lanes == 1 and any(
            read.array is target.array and read is not target for read in statement.reads
        )

    def _staggered(self, loop: Loop, copies: Sequence[int]) -> Iterator[Node]:
        """The range that all copies share runs jointly, and the ends one copy at a time."""
        ends = [{self.lane: Index.of(lane)} for lane in sorted({0, self.lanes - 1})]
        headers = [loop.with_header(self.copies[number]) for number in copies]
        lowers = [[header.lower.substitute(end) for end in ends] for header in headers]
        uppers = [[header.upper.substitute(end) for end in ends] for header in headers]
        start = maximum(*(end for choices in lowers for end in choices))
        stop = minimum(*(end for choices in uppers for end in choices))

        def ragged(number: int, header: Loop, lower: Index, upper: Index) -> Loop:
            masks = tuple(c for c in header.constraints if self.lane in c.variables)
            inside = self.body(Guard(masks, body=loop.body, locals=loop.locals), [number])
            plain = replace(header, unroll=1, is_carrying=False)
            return plain.between([lower], [upper]).with_body([inside], ())

        firsts, lasts = starmap(minimum, lowers), starmap(maximum, uppers)
        parts = list(zip(copies, headers, firsts, lasts, strict=True))
        for number, header, lower, upper in parts:
            if lower != start:
                yield ragged(number, header, lower, minimum(start, upper))
        yield self.body(loop, copies).between([start], [stop])
        for number, header, _, upper in parts:
            if upper != stop:
                yield ragged(number, header, maximum(start, stop), upper)
