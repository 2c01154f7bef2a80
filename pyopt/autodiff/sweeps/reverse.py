"""Reverse mode: after the primal ops, their adjoints in the opposite order.

Each primal block gets a mirror in the reverse sweep. A rule uses primal values as if they were in
scope there; the tape planner then recomputes, reloads or tapes each of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.callees import is_free
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.context import Context, no_derivative
from pyopt.autodiff.sweeps.trials import Trial
from pyopt.autodiff.tape import Mirror, TapePlan
from pyopt.autodiff.tape.stacks import Stack
from pyopt.autodiff.terms import Emitter, add
from pyopt.build.buffers import copy_of
from pyopt.build.values import zeros_like
from pyopt.dialects import arith, scf
from pyopt.ir import (
    I1,
    Block,
    Builder,
    Operation,
    OpTable,
    Terminator,
    Value,
    is_trivially_dead,
    number_attr,
)
from pyopt.ir.nesting import captured_values, ops_between


class AdjointLane:
    """The adjoints for one seed. A value that has none yet has the adjoint zero."""

    def __init__(self, sweep: ReverseSweep, number: int) -> None:
        self.sweep = sweep
        self.context = sweep.context
        self.shadows = sweep.context.tangents[number]
        self.adjoints: dict[Value, Value] = {}

    @property
    def b(self) -> Builder:
        return self.sweep.b

    def wants(self, value: Value) -> bool:
        return value in self.context.activity

    def take(self, value: Value) -> Value | None:
        return self.adjoints.pop(value, None)

    def take_or_zero(self, value: Value) -> Value:
        return self.take(value) or zeros_like(self.b, value)

    def add(self, value: Value, term: Value | None) -> None:
        """Adds to the adjoint of `value`, if that is active."""
        if term is not None and self.wants(value):
            total = self.adjoints.get(value)
            self.adjoints[value] = add(self.b, total, term, self.sweep.flags) if total else term

    def emitter(self, op: Operation) -> Emitter:
        """One for all lanes, which so share the partial derivatives."""
        sweep, strong_zero = self.sweep, self.context.request.strong_zero
        sweep.emitter = sweep.emitter or Emitter(
            Builder.after(op), self.b, sweep.flags, strong_zero
        )
        return sweep.emitter


class ReverseSweep:
    """Reverses `ops`, which stand in one block, the root. The reverse goes where `b` is.

    The values of the root need no tape. With `is_split`, the reverse is in another function.
    """

    def __init__(
        self, context: Context, ops: Sequence[Operation], b: Builder, is_split: bool = False
    ) -> None:
        self.context = context
        self.b = b
        self.is_split = is_split
        self.is_replay = False
        self.is_fused = False  # whether more primal code runs after the reverse
        self.lanes = [AdjointLane(self, number) for number in range(context.request.width)]
        self.flags = context.flags(context.function)
        self.emitter: Emitter | None = None
        self.postponed: set[Operation] = set()  # primal ops that wait for a fused loop
        self.mirrors: dict[Block, Mirror] = {}
        self.root = context.function.body.entry if is_split else b.block
        self._frees = [op for op in ops if _only_frees(op) and not is_split]
        self._ops = [op for op in ops if op not in self._frees]
        self.memory = PrimalMemory(self.root, self._ops, context.callees, outlives=is_split)
        self.memory.lasting = context.lasting
        self._stack: Stack | None = None
        # Parts what is added to the primal ops from the reverse.
        self.turn = b.insert(arith.ConstantOp(number_attr(I1, 0)))

    def run(self) -> None:
        for op in reversed(self._ops):
            if self._is_active(op):
                self._reverse_at_root(op)
        for free in self._frees:  # the reverse may have reloaded from these buffers
            self.b.insert(free.detach())
        if self._stack is not None:
            self._stack.free(self.b)
        for store in self.memory.elided:
            store.erase()
        self.turn.erase()

    def reverse_block(self, block: Block) -> None:
        for op in reversed(block.ops):
            if self._is_active(op):
                self.reverse_op(op)

    def reverse_op(self, op: Operation) -> None:
        if (rule := adjoint_rules.get(op)) is None:
            raise no_derivative(op)
        self.b.loc, self.flags, self.emitter = op.loc, self.context.flags(op), None
        rule(op, self)

    def _is_active(self, op: Operation) -> bool:
        return not isinstance(op, Terminator) and self.context.activity.is_active(op)

    def _reverse_at_root(self, op: Operation) -> None:
        """Reverses `op`, and if a strategy can spare the tape that this takes, tries again."""
        if not op.regions:
            self.reverse_op(op)
            return
        last = self.b.anchor.prev if self.b.anchor else self.b.block.last
        trial = Trial(op, [lane.adjoints for lane in self.lanes], self.context)
        self.mirrors = {}
        self.reverse_op(op)
        if not self.mirrors:
            return
        added = self.ops_after(last)
        plan = self._plan(added)
        for strategy in root_strategies.all(op):
            if (redo := strategy(op, self, plan)) is not None:
                trial.discard(added)
                for lane, before in zip(self.lanes, trial.adjoints, strict=True):
                    lane.adjoints = before
                redo()
                return
        self.context.tape_cost += plan.tape_cost
        has_frames = self.is_split and self.context.is_recursive
        plan.apply(self.b, self.context.library.options.remarks, has_frames)

    def ops_after(self, op: Operation | None) -> list[Operation]:
        """Those between `op` and the insertion point."""
        return ops_between(self.b.block, op, self.b.anchor)

    def _plan(self, added: Sequence[Operation]) -> TapePlan:
        kept = {v.defining_op for mirror in self.mirrors.values() for v in mirror.values.values()}
        for op in reversed([nested for top in added for nested in top.walk()[1:]]):
            if not op.regions and op not in kept and is_trivially_dead(op):
                op.erase()
        return TapePlan(added, self.mirrors, self.memory, self.context.function)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Moves the insertion point to before the terminator of `block`."""
        outer, flags = self.b, self.flags
        self.b = outer.at(block, block.terminator)
        yield
        self.b, self.flags = outer, flags

    def stack(self) -> Stack:
        """For the frames of the calls that this sweep reverses."""
        if self.is_split:
            return self.context.given_stack()
        self._stack = self._stack or Stack.allocate(self.b.at_start(self.root))
        return self._stack

    def is_last(self, op: Operation) -> bool:
        """Whether no primal code runs between `op` and its reverse, or after that."""
        return op is self._ops[-1] and not (self.is_split or self.is_fused or self.is_replay)

    def nested(self, ops: Sequence[Operation], is_replay: bool, is_last: bool = False) -> None:
        """Reverses primal ops that stand just before the insertion point, with a tape of their own.

        A replay is run for its reverse alone, so it need not leave memory as the ops would.
        """
        sweep = ReverseSweep(self.context, ops, self.b)
        sweep.is_replay = is_replay or self.is_replay
        sweep.is_fused = self.is_fused or not (is_replay or is_last)
        if is_replay:
            sweep.memory.elide_unread_stores()
        else:
            sweep.memory.around = self.memory
        for lane, inner in zip(self.lanes, sweep.lanes, strict=True):
            inner.adjoints = lane.adjoints
        sweep.run()
        for lane, inner in zip(self.lanes, sweep.lanes, strict=True):
            lane.adjoints = inner.adjoints

    def contents(self, op: Operation, buffer: Value, copies: list[Value]) -> Value:
        """A memref that holds, in the reverse, what `buffer` held just before `op`.

        If that takes a copy, it is added to `copies` for the caller to free.
        """
        if self.memory.survives(op, buffer):
            return buffer
        copies.append(copy_of(Builder.before(op), buffer))
        return copies[-1]

    def slots(self, values: Sequence[Value]) -> list[tuple[AdjointLane, Value]]:
        """Each lane with each of `values` that has an adjoint."""
        active = [v for v in values if v in self.context.activity and not is_memref(v)]
        return [(lane, value) for value in active for lane in self.lanes]

    def positions(self, *rows: Sequence[Value]) -> list[tuple[AdjointLane, int]]:
        """Each lane with each position at which one of `rows` has a value with an adjoint."""
        columns = enumerate(zip(*rows, strict=True))
        return [(lane, at) for at, column in columns if self.slots(column) for lane in self.lanes]

    def captured_slots(self, op: Operation) -> list[tuple[AdjointLane, Value]]:
        return self.slots(captured_values(op))


def _only_frees(op: Operation) -> bool:
    """Perhaps under a condition, as where a loop hands on buffers that it may own."""
    inner = (
        [o for o in op.walk()[1:] if not isinstance(o, Terminator)]
        if isinstance(op, scf.IfOp)
        else [op]
    )
    return not op.results and all(map(is_free, inner))


# A rule gets the op and the sweep. Most are written for one lane and go through `adjoint_rule`.
adjoint_rules: OpTable[Callable[[Any, ReverseSweep], None]] = OpTable("pyopt.autodiff.rules.{}")

# Given the plan for the plain reverse of an op in the root, these may offer a better one.
Redo = Callable[[], None]
root_strategies: OpTable[Callable[[Any, ReverseSweep, TapePlan], Redo | None]] = OpTable()

LaneRule = Callable[[Any, AdjointLane], None]


def adjoint_rule(*classes: type[Operation]) -> Callable[[LaneRule], LaneRule]:
    """Registers `rule(op, lane)`, which takes the results' adjoints and adds to the operands'."""

    def register(rule: LaneRule) -> LaneRule:
        @adjoint_rules(*classes)
        def for_each_lane(op: Operation, sweep: ReverseSweep) -> None:
            for lane in sweep.lanes:
                rule(op, lane)

        return rule

    return register


def transpose_rule(
    *classes: type[Operation],
) -> Callable[[Callable[[Any, AdjointLane, Value], None]], LaneRule]:
    """As `adjoint_rule` for ops with one result: `rule(op, lane, adjoint)` skips a zero adjoint."""

    def register(rule: Callable[[Any, AdjointLane, Value], None]) -> LaneRule:
        @adjoint_rule(*classes)
        def unless_zero(op: Operation, lane: AdjointLane) -> None:
            if (adjoint := lane.take(op.result)) is not None:
                rule(op, lane, adjoint)

        return unless_zero

    return register
