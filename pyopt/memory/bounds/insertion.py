"""The pass that tests sizes and subscripts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated

from pyopt.analysis.index import Index, Term
from pyopt.build.control import in_two_versions
from pyopt.dialects import arith, cf, func, gpu, scf
from pyopt.ir import (
    INDEX,
    UNIT,
    Block,
    Builder,
    Operation,
    StringAttr,
    Value,
)
from pyopt.ir.declarations.loops import PINNED
from pyopt.memory.bounds.claims import claims_of, has_irregular_lanes
from pyopt.memory.bounds.conditions import emit_passes
from pyopt.memory.bounds.hoisting import Cases, Test, values_in
from pyopt.memory.bounds.lanes import emit_lanes_pass
from pyopt.memory.bounds.levels import loaded_among, outermost_loop
from pyopt.memory.bounds.planning import Check, CheckPlanner
from pyopt.memory.bounds.readers import SizeReader
from pyopt.memory.bounds.views import probe_views
from pyopt.passes import CompileOptions, register_pass


@register_pass("assert-in-bounds")
def assert_in_bounds(
    root: Operation,
    options: CompileOptions,
    *,
    only_sizes: Annotated[bool, "test no subscript, and nothing inside a loop"] = False,
) -> None:
    """Assert that sizes agree and subscripts are in range, before the loops where possible."""
    for function in root.find(func.FuncOp):
        probes = probe_views(list(_host_ops(function)))
        ops = [op for op in _host_ops(function) if op not in probes]
        if only_sizes:
            ops = [op for op in ops if outermost_loop(op) is None]
        planner = CheckPlanner(ops)
        checks = planner.checks()
        irregular = [] if only_sizes else list(filter(has_irregular_lanes, ops))
        if only_sizes:
            checks = [check for check in checks if not check.claim.subscripts]
        inserter = _Inserter(planner, function)
        if not options.check_loaded_subscripts:
            checks = [check for check in checks if not _loaded_values(check.test)]
            irregular = [op for op in irregular if outermost_loop(op) is None]
        for op in irregular:
            b = Builder.before(op)
            _assert(b, emit_lanes_pass(b, op), op, "has an active lane that is out of bounds")
        inserter.insert(checks)
        for probe in (probe for copies in probes.values() for probe in copies):
            probe.erase()


def hoist_assertions(function: func.FuncOp) -> None:
    """Takes those that are marked so out of their loops, which they would keep from a schedule."""
    marked = [op for op in function.find(cf.AssertOp) if cf.HOISTABLE in op.attributes]
    in_loops = [op for op in marked if outermost_loop(op)]
    hoisted = dict.fromkeys(op for op in in_loops if claims_of(op, SizeReader()))
    for op in marked:
        if op not in hoisted:
            del op.attributes[cf.HOISTABLE]
    if hoisted:
        planner = CheckPlanner(list(hoisted))
        _Inserter(planner, function).insert(planner.checks())
    for op in function.find(cf.AssertOp):
        if cf.HOISTABLE in op.attributes:
            op.erase()


def _host_ops(parent: Operation) -> Iterator[Operation]:
    for op in (op for region in parent.regions for block in region.blocks for op in block.ops):
        yield op
        if not isinstance(op, gpu.LaunchOp):
            yield from _host_ops(op)


def _assert(b: Builder, passes: Value, op: Operation, complaint: str) -> Operation:
    b.loc = op.loc
    if isinstance(op, cf.AssertOp):
        moved = b.insert(op.recreate([passes]))
        del moved.attributes[cf.HOISTABLE]
        return moved
    assertion = b.insert(cf.AssertOp(passes, f"'{op.name}' {complaint}"))
    assertion.attributes[cf.OUT_OF_BOUNDS] = UNIT
    return assertion


class _Inserter:
    def __init__(self, planner: CheckPlanner, function: func.FuncOp) -> None:
        self._reader = planner.reader
        self._asserted: dict[tuple[Block, Cases], Operation] = {}
        self._ends: dict[Operation | Block, Operation] = {}  # the last test after each op
        self._own_assertions: dict[Operation | None, Operation] = {}  # the last one before each op
        own = (op for op in function.find(cf.AssertOp) if cf.HOISTABLE not in op.attributes)
        asserting = {holder for op in own for holder in (op, *op.ancestors())}
        for op in function.body.walk():
            if op.prev in asserting:
                self._own_assertions[op] = op.prev
            elif op.prev in self._own_assertions:
                self._own_assertions[op] = self._own_assertions[op.prev]

    def insert(self, checks: Sequence[Check]) -> None:
        rough: dict[Operation, list[Check]] = defaultdict(list)
        gated: dict[tuple[Operation, Value], list[Check]] = defaultdict(list)
        for check in checks:
            if check.fallback is not None:
                rough[check.test.anchor].append(check)
            elif subscript := self._subscript_to_gate(check):
                gated[check.test.anchor, subscript].append(check)
            elif (check.test.anchor.block, check.test.cases) not in self._asserted:
                self._assert_early(check)
        # All conditions are written before any value is replaced or any nest is copied.
        doubts = [(nest, *self._prepare_copy(nest, held)) for nest, held in rough.items()]
        self._gate(gated)
        for nest, is_safe, assertions in sorted(doubts, key=lambda doubt: -_depth(doubt[0])):
            if is_safe is not None:
                _choose_between_copies(nest, is_safe, assertions)

    def _assert_early(self, check: Check) -> None:
        """As early in its block as it can, so that it parts no two nests.

        It passes no assertion of the program's own, which would have more to say.
        """
        anchor, cases, _ = check.test
        block = anchor.block
        makers = [value.defining_op for case in cases for value in values_in(case)]
        latest = self._own_assertions.get(anchor)
        for maker in makers:
            if maker and maker.parent is block and (latest is None or latest.is_before(maker)):
                latest = maker
        previous = self._ends.get(latest or block, latest)
        b = Builder.after(previous) if previous else Builder(block, block.first)
        b.loc = check.op.loc
        passes = emit_passes(b, cases, self._reader)
        assertion = _assert(b, passes, check.op, check.claim.complaint)
        self._ends[latest or block] = self._asserted[block, cases] = assertion

    def _subscript_to_gate(self, check: Check) -> Value | None:
        """A value before the test that the access needs, and that no schedule could have used."""
        anchor, position = check.test.anchor, check.claim.position
        if (loop := outermost_loop(anchor)) is None:
            return None
        curved = (term for term in position.nonlinear_terms() if not term.is_affine)
        needed: set[Term] = {t for t in curved if any(map(loop.defines_inside, Index.of(t).values))}
        needed |= loaded_among(position.values, anchor)
        candidates = list(check.claim.subscripts)
        for value in candidates:  # grows as it goes
            if not anchor.defines_inside(value):
                read = self._reader.read(value)
                if not needed.isdisjoint([value, *read.values, *read.nonlinear_terms()]):
                    return value
            elif value.defining_op:
                candidates += [v for v in value.defining_op.operands if v not in candidates]
        return None

    def _gate(self, gated: dict[tuple[Operation, Value], list[Check]]) -> None:
        """Divides each subscript by whether its test passes.

        That traps just when the test fails, and unlike an assertion it leaves the loops around it
        free to be scheduled. Accesses with the same tests share the quotient, and so stay alike.
        """
        quotients: dict[tuple[Block, Value, tuple[Cases, ...]], Value] = {}
        replacements = []
        for (anchor, subscript), checks in gated.items():
            key = anchor.block, subscript, tuple(check.test.cases for check in checks)
            if key not in quotients:
                b, quotient = Builder.before(anchor), subscript
                for op, claim, test, _ in checks:
                    passes = emit_passes(b, test.cases, self._reader)
                    widen = arith.IndexCastUIOp if subscript.type is INDEX else arith.ExtUIOp
                    division = b.insert(
                        arith.DivUIOp(quotient, b.value(widen(passes, subscript.type)))
                    )
                    message = f"{op.loc}: '{op.name}' {claim.complaint}"
                    division.attributes[cf.OUT_OF_BOUNDS] = StringAttr(message)
                    quotient = division.result
                quotients[key] = quotient
            replacements.append((anchor, subscript, quotients[key]))
        for anchor, subscript, quotient in sorted(replacements, key=lambda r: -_depth(r[0])):
            for user in list(filter(anchor.contains, subscript.users)):
                user.replace_operand(subscript, quotient)

    def _prepare_copy(
        self, nest: Operation, checks: Sequence[Check]
    ) -> tuple[Value | None, list[Operation]]:
        """Whether the nest needs no test inside, and the tests that it has for when it does."""
        doubts: dict[tuple[Index, ...], None] = {}
        assertions, made = [], set[tuple[Block, Cases]]()
        for op, claim, test, fallback in checks:
            known = self._asserted.get((nest.block, test.cases))
            if fallback and not (known and known.is_before(nest)):
                doubts |= dict.fromkeys(test.cases)
                if (fallback.anchor.block, fallback.cases) not in made:
                    made.add((fallback.anchor.block, fallback.cases))
                    b = Builder.before(fallback.anchor)
                    passes = emit_passes(b, fallback.cases, self._reader)
                    assertions.append(_assert(b, passes, op, claim.complaint))
        if not doubts:
            return None, []
        return emit_passes(Builder.before(nest), tuple(doubts), self._reader), assertions


def _loaded_values(test: Test) -> set[Value]:
    return loaded_among((value for case in test.cases for value in values_in(case)), test.anchor)


def _depth(op: Operation) -> int:
    return sum(1 for _ in op.ancestors())


def _choose_between_copies(nest: Operation, is_safe: Value, assertions: list[Operation]) -> None:
    """Only the copy that runs unless `is_safe` keeps the assertions."""
    if nest.find(gpu.CollectiveOp):  # threads that chose differently would not meet
        return
    in_two_versions([nest], is_safe)
    for assertion in assertions:
        assertion.erase()
    choice = nest.enclosing(scf.IfOp)
    for op in choice.else_region.walk() if choice else ():
        op.attributes.pop(PINNED, None)
