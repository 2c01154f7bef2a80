"""Deletes the work that nothing needs, though it may feed itself through a loop or a buffer."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.alias_table import AliasTable
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.dialects import func, memref, scf
from pyopt.ir import (
    ALLOCATE,
    READ,
    WRITE,
    BlockArgument,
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
        self._writes = AliasTable[Operation](self._aliases)
        self._frees: dict[Value, list[Operation]] = {}
        for op in function.walk()[1:]:
            changed = [value for kind, value in op.effects() if kind not in (READ, ALLOCATE)]
            target = changed[0] if len(changed) == 1 else None
            is_free = isinstance(op, memref.DeallocOp) and op.memref.defined_by(memref.AllocOp)
            is_private = target and (target in expendable or self._aliases.is_local(target))
            if target and is_free:
                self._frees.setdefault(target, []).append(op)
            elif target and is_private and op.effects()[-1].kind is WRITE:
                self._writes.add(target, op)
            elif changed or isinstance(op, scf.WhileOp):
                self._pending.append(op)
        while self._pending:
            item = self._pending.pop()
            self._mark_op(item) if isinstance(item, Operation) else self._mark_value(item)

    def _mark_op(self, op: Operation) -> None:
        if op in self.ops:
            return
        self.ops.add(op)
        for kind, buffer in op.effects():
            self._pending += self._writes.take(buffer) if kind is READ else ()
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
        self._pending += self._frees.get(value, ())
        op = value.defining_op or value.block.parent_op
        assert op is not None and isinstance(value, OpResult | BlockArgument)
        self._pending.append(op)
        if is_sequential(op) and value is not op.induction_var:
            at = value.index - (value.defining_op is None)
            self._pending += (op.results[at], op.carried_inits[at], op.body.terminator.operands[at])
        elif isinstance(op, SelectsRegion):
            self._pending += (end.operands[value.index] for end in op.yields)
