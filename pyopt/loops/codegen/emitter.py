"""Emits the loops, guards and statements of a nest. Its scalars become SSA values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyopt.analysis.index import Index
from pyopt.build.control import for_range, if_else
from pyopt.dialects import arith, memref, scf
from pyopt.ir import I1, UNIT, Builder, Value
from pyopt.loops.codegen.buffers import allocate, phases_of
from pyopt.loops.codegen.lockstep import expand_lockstep
from pyopt.loops.codegen.lookahead import with_roots_ahead
from pyopt.loops.codegen.memory import Memory
from pyopt.loops.codegen.regrouping import regroup
from pyopt.loops.codegen.staging import expand_staging
from pyopt.loops.codegen.threads import expand_threads
from pyopt.loops.codegen.values import Values, lane_of, lanes_of, vector_type
from pyopt.loops.ir import (
    Access,
    Apply,
    Array,
    Constant,
    Container,
    Expr,
    Guard,
    Invariant,
    Loop,
    Node,
    Operator,
    Position,
    ReduceLanes,
    Settled,
    Statement,
    scope,
)
from pyopt.loops.ir.expressions import Shuffle

_ANY = Operator(arith.OrIOp, I1)


def emit(
    builder: Builder, nest: Node, results: Sequence[Access] = (), threads: int = 1
) -> list[Value]:
    """Inserts scf and vector ops that run a scheduled nest, and gives the last `results`."""
    values = Values(builder.at(builder.block, builder.anchor))
    emitter = _Emitter(values, Memory(values, {}), {}, {})
    expanded = with_roots_ahead(expand_lockstep(expand_staging(expand_threads(nest, threads))))
    emitter.run_with_buffers(regroup(scope([expanded])))
    return [emitter.register(result.array) for result in results]


class _Emitter:
    """Fills one block."""

    def __init__(
        self,
        values: Values,
        memory: Memory,
        registers: dict[Array, Value],
        declared_under: dict[Array, Value | None],
    ) -> None:
        self.values = values
        self.builder = values.builder
        self.memory = memory
        self.registers = registers
        self.declared_under = declared_under  # the mask at each local's declaration

    def _inside(self, builder: Builder) -> _Emitter:
        values = self.values.nested(builder)
        return _Emitter(
            values, self.memory.nested(values), dict(self.registers), self.declared_under
        )

    def register(self, array: Array) -> Value:
        type_ = vector_type(array.element, array.lanes)
        return self.registers.get(array) or self.values.number(type_, 0)

    def run_with_buffers(self, container: Container) -> None:
        """Runs a body, and holds each buffer that is declared within for as long as it is used."""
        self._declare(container)
        for phase in phases_of(container):
            block = allocate(self.values, phase.buffers, self.memory.buffers)
            for node in phase.nodes:
                self._emit(node)
            if block:
                self.builder.insert(memref.DeallocOp(block))

    def _declare(self, container: Container) -> None:
        self.memory.forget(container.locals)
        for array in container.locals:
            self.registers.pop(array, None)
            self.declared_under[array] = self.memory.mask

    def _run(self, container: Container) -> None:
        self._declare(container)
        for node in container.body:
            self._emit(node)

    def _emit(self, node: Node) -> None:
        if isinstance(node, Statement):
            self._statement(node)
            return
        if isinstance(node, Guard):
            self._guard(node)
        elif node.is_threaded:
            self._workers(node)
        else:
            self._loop(node)
        self.memory.forget(node.written)

    def _evaluate(self, root: Expr) -> Value:
        done: dict[Expr, Value] = {}

        def evaluate(expr: Expr) -> Value:
            if expr not in done:
                done[expr] = compute(expr)
            return done[expr]

        def compute(expr: Expr) -> Value:
            match expr:
                case Apply() if expr.operator.tests_subscript and (mask := self.memory.mask):
                    subscript, passes = map(evaluate, expr.operands)
                    if lanes_of(passes) > 1:  # no inactive lane may fail
                        passes = self.values.select(mask, passes, self.values.number(expr.type, 1))
                    return self.values.apply(expr.operator, subscript, passes)
                case Apply():
                    return self.values.apply(expr.operator, *map(evaluate, expr.operands))
                case Access() if expr.array.is_register:
                    return self.register(expr.array)
                case Access():
                    return self.memory.load(expr, evaluate)
                case Settled():
                    return evaluate(expr.operands[0])
                case Position():
                    return self.values.index(expr.affine)
                case Constant():
                    return self.values.constant(expr.value)
                case ReduceLanes():
                    return self._across_lanes(expr, evaluate(expr.operands[0]))
                case Shuffle():
                    first, second = map(evaluate, expr.operands)
                    return self.values.shuffled(first, second, expr.picks)
            assert isinstance(expr, Invariant)
            return expr.value

        return evaluate(root)

    def _across_lanes(self, expr: ReduceLanes, value: Value) -> Value:
        value = self.values.widened(value, expr.width)
        if self.memory.mask:
            identity = arith.identity_of(expr.operator.op, value.type)
            assert identity is not None
            value = self.values.select(self.memory.mask, value, self.values.constant(identity))
        return self.values.across_lanes(expr.operator, value)

    def _statement(self, statement: Statement) -> None:
        self.builder.loc = statement.loc
        array, value = statement.target.array, self._evaluate(statement.value)
        if not array.is_register:
            self.memory.store(statement.target, value, self._evaluate)
            return
        value, mask = self.values.widened(value, array.lanes), self.memory.mask
        if mask and array.lanes > 1 and self.declared_under.get(array) is not mask:
            value = self.values.select(mask, value, self.register(array))
        self.registers[array] = value

    def _carried(self, container: Container) -> list[Array]:
        inside = set(container.all_locals)
        return [array for array in container.written if array.is_register and array not in inside]

    def _loop(self, loop: Loop) -> None:
        carried = self._carried(loop)
        lower, upper, step = map(self.values.index, (loop.lower, loop.upper, loop.step))
        nest = for_range(self.builder, lower, upper, step, [self.register(a) for a in carried])
        self.memory.forget(loop.written)
        inner = self._inside(nest.b)
        nest.counter.name = loop.index.name
        inner.values.bind(loop.index, nest.counter)
        inner.registers.update(zip(carried, nest.carried, strict=True))
        own = (a for s in loop.body if isinstance(s, Statement) for a in (*s.reads, s.target))
        inner.memory.prefetch((a for a in own if a.array.name in loop.prefetched), inner._evaluate)
        inner._run(loop)
        results = nest.carry_on([inner.register(array) for array in carried])
        self.registers.update(zip(carried, results, strict=True))

    def _workers(self, loop: Loop) -> None:
        lower, upper, step = ([self.values.index(b)] for b in (loop.lower, loop.upper, loop.step))
        op = self.builder.insert(scf.ParallelOp(lower, upper, step))
        op.attributes[op.WORKERS] = UNIT
        self.memory.forget(loop.written)
        inner = self._inside(self.builder.at(op.body))
        inner.values.bind(loop.index, op.induction_vars[0])
        inner.run_with_buffers(loop)
        inner.builder.insert(scf.ReduceOp())

    def _guard(self, guard: Guard) -> None:
        values = self.values
        tests = [values.holds(condition) for condition in guard.conditions]
        tests += [self._evaluate(guard.predicate)] if guard.predicate else []
        masks = [test for test in tests if lanes_of(test) > 1]
        tests = [test for test in tests if lanes_of(test) == 1]
        mask = self.memory.mask
        if masks:
            # With no lane active, the accesses that all lanes share must not happen either.
            is_simple = len(masks) == 1 and not mask and not guard.predicate
            mask = reduce(values.both, [*masks, mask] if mask else masks)
            ends = _at_extreme_lanes(guard.conditions) if is_simple else ()
            tests.append(values.holds(ends[-1]) if ends else values.across_lanes(_ANY, mask))
            if ends and guard.inner_loops and any(v.kind == "symbol" for v in ends[0].variables):
                self.memory.is_full[mask] = values.holds(ends[0])
        carried = self._carried(guard)
        unchanged = [self.register(array) for array in carried]

        def run(builder: Builder) -> list[Value]:
            inner = self._inside(builder)
            inner.memory.mask = mask
            inner._run(guard)
            return [inner.register(array) for array in carried]

        results = if_else(self.builder, reduce(values.both, tests), run, unchanged)
        self.registers.update(zip(carried, results, strict=True))


def _at_extreme_lanes(conditions: Sequence[Index]) -> Sequence[Index]:
    """The least and the greatest value of the condition that has a lane variable, if known."""
    for condition in conditions:
        if (lane := lane_of(condition.variables)) and (trend := condition.trend(lane)):
            ends = (0, lane.lanes - 1) if trend > 0 else (lane.lanes - 1, 0)
            return [condition.substitute({lane: Index.of(end)}) for end in ends]
    return ()
