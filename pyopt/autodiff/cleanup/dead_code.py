"""Deletes the work that nothing needs, though it may feed itself through a loop or a buffer."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.dialects import func, memref, scf
from pyopt.ir import (
    ALLOCATE,
    READ,
    WRITE,
    BlockArgument,
    Effect,
    Operation,
    OpResult,
    Terminator,
    Value,
)
from pyopt.ir.carried import control_operands, drop_carried, drop_yielded
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.declarations.structured import SelectsRegion


def _is_separable(op: Operation) -> bool:
    """Whether its results and carried values live and die one by one."""
    return is_sequential(op) or isinstance(op, SelectsRegion)


def remove_dead_code(function: func.FuncOp, expendable: Sequence[Value]) -> None:
    """`expendable` are the arguments whose final contents the caller does not need."""
    liveness = _Liveness(function, expendable)
    for op in reversed(function.walk()[1:]):
        if op not in liveness.ops and not isinstance(op, Terminator):
            op.erase()
        elif _is_separable(op):
            dead = [result.index for result in op.results if result not in liveness.values]
            drop_carried(op, dead) if is_sequential(op) else drop_yielded(op, dead)


class _Liveness:
    def __init__(self, function: func.FuncOp, expendable: Sequence[Value]) -> None:
        self.ops: set[Operation] = {function}
        self.values: set[Value] = set()
        self._aliases = Aliases()
        self._pending: list[Operation | Value] = [function.body.entry.terminator]
        # The writes and frees that matter only if their buffer does.
        self._waiting: list[tuple[Operation, Value]] = []
        for op in function.walk()[1:]:
            changed = [value for kind, value in op.effects() if kind not in (READ, ALLOCATE)]
            target = changed[0] if len(changed) == 1 else None
            is_free = isinstance(op, memref.DeallocOp) and op.memref.defined_by(memref.AllocOp)
            is_private = target and (target in expendable or self._aliases.is_local(target))
            if target and (is_free or (is_private and op.effects()[-1].kind is WRITE)):
                self._waiting.append((op, target))
            elif changed or isinstance(op, scf.WhileOp):
                self._pending.append(op)
        self._read: dict[Value | None, None] = {}
        while self._pending:
            while self._pending:
                item = self._pending.pop()
                self._mark_op(item) if isinstance(item, Operation) else self._mark_value(item)
            waiting = [entry for entry in self._waiting if entry[0] not in self.ops]
            self._pending += (op for op, buffer in waiting if self._matters(op, buffer))

    def _matters(self, op: Operation, buffer: Value) -> bool:
        if isinstance(op, memref.DeallocOp):
            return buffer in self.values
        return any(self._aliases.may_affect(Effect(READ, read), buffer) for read in self._read)

    def _mark_op(self, op: Operation) -> None:
        if op in self.ops:
            return
        self.ops.add(op)
        self._read |= dict.fromkeys(value for kind, value in op.effects() if kind is READ)
        assert op.parent_op is not None
        self._pending.append(op.parent_op)
        if is_sequential(op):
            self._pending += control_operands(op)
        else:
            self._pending += op.operands
        if not _is_separable(op):
            self._pending += (b.last for r in op.regions for b in r.blocks if b.last is not None)

    def _mark_value(self, value: Value) -> None:
        if value in self.values:
            return
        self.values.add(value)
        op = value.defining_op or value.block.parent_op
        assert op is not None and isinstance(value, OpResult | BlockArgument)
        self._pending.append(op)
        if is_sequential(op) and value is not op.induction_var:
            at = value.index - (value.defining_op is None)
            self._pending += (op.results[at], op.carried_inits[at], op.body.terminator.operands[at])
        elif isinstance(op, SelectsRegion):
            self._pending += (end.operands[value.index] for end in op.yields)
