"""Forward mode: puts the tangent of each active op right after it.

Reverse mode uses it too, for memrefs alone, since shadows follow the way of their buffers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.context import Context, no_derivative
from pyopt.autodiff.shadows import is_table
from pyopt.autodiff.terms import Emitter
from pyopt.build.values import zeros_like
from pyopt.dialects import memref
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import Block, Builder, Operation, OpTable, Terminator, Value


class TangentLane:
    """One of the directions in which a function is differentiated. `b` is after the current op."""

    def __init__(self, sweep: ForwardSweep, number: int) -> None:
        self.sweep = sweep
        self.number = number
        self.context = sweep.context
        self.tangents = sweep.context.tangents[number]

    @property
    def b(self) -> Builder:
        return self.sweep.b

    def of(self, value: Value, b: Builder | None = None) -> Value:
        """The tangent; if it is zero, one is made with `b`."""
        return self.tangents.get(value) or zeros_like(b or self.b, value)

    def emitter(self, op: Operation) -> Emitter:
        return Emitter(self.b, self.b, self.context.flags(op), self.context.request.strong_zero)


class ForwardSweep:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.shadows_only = context.request.mode == "reverse"
        self.lanes = [TangentLane(self, number) for number in range(context.request.width)]
        self.seeded: set[Operation | None] = set()  # those whose results have their tangents
        self.b = Builder(context.function.body.entry)

    def wants(self, value: Value) -> bool:
        """Whether `value` gets a tangent in this sweep."""
        return value in self.context.activity and (is_memref(value) or not self.shadows_only)

    def run(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, Terminator) or not self.context.activity.is_active(op):
                continue
            if self.shadows_only and not any(map(self._moves_shadows, op.walk())):
                continue
            if op not in self.seeded:
                self.visit(op)

    def visit(self, op: Operation) -> None:
        if (rule := tangent_rules.get(op)) is None:
            raise no_derivative(op)
        self.b = Builder.after(op)
        rule(op, self)

    def _moves_shadows(self, op: Operation) -> bool:
        if isinstance(op, memref.DeallocOp):  # the reverse of the allocation frees the shadow
            return False
        return any(map(self.wants, (*op.results, *filter(is_table, op.operands))))


# A rule gets the op and the sweep. Most are written for one lane and go through `tangent_rule`.
tangent_rules: OpTable[Callable[[Any, ForwardSweep], None]] = OpTable("pyopt.autodiff.rules.{}")

LaneRule = Callable[[Any, TangentLane], None]


def tangent_rule(*classes: type[Operation]) -> Callable[[LaneRule], LaneRule]:
    """Registers `rule(op, lane)`, which sets `lane.tangents` for the results of `op`."""

    def register(rule: LaneRule) -> LaneRule:
        @tangent_rules(*classes)
        def for_each_lane(op: Operation, sweep: ForwardSweep) -> None:
            for lane in sweep.lanes:
                rule(op, lane)

        return rule

    return register


def linear_tangent(op: Operation, lane: TangentLane) -> None:
    """The rule of an op that is linear in its float operands: itself, on their tangents."""
    operands = [
        lane.of(value) if value in lane.tangents or holds_floats(value.type) else value
        for value in op.operands
    ]
    twin = lane.b.insert(op.recreate(operands))
    for result, tangent in zip(op.results, twin.results, strict=True):
        if result in lane.context.activity:
            lane.tangents[result] = tangent
