"""Finds the values that only ever get terms added to them, which may then come in any order."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import arith, scf
from pyopt.ir import Operation, Value
from pyopt.ir.carried import control_operands
from pyopt.ir.declarations.loops import is_counted
from pyopt.loops.ir import Operator
from pyopt.loops.ir.reductions import combiner_of


class Sum(NamedTuple):
    """By any operator that may be reassociated, not only by addition."""

    operator: Operator
    steps: list[Operation]  # the ops that add a term


def sum_between(start: Value, end: Operation, place: int, flows: Flows) -> Sum | None:
    """If that operand of `end` is `start` with terms added, and nothing else sees a partial sum."""
    partial, steps, merged = {start: None}, list[Operation](), list[Value]()
    pending = [start]
    for value in pending:  # grows as it goes
        for user, position in value.uses():
            if user is end and position == place:
                continue
            if user is end or _steers(user, position):
                return None
            if targets := list(flows.targets(value, user)):
                merged += targets
            elif isinstance(user, arith.SameTypeOp) and len(user.operands) == 2:
                steps.append(user)
                targets = [user.result]
            else:
                return None
            pending += (target for target in targets if target not in partial)
            partial.update(dict.fromkeys(targets))
    operators = {combiner_of(Operator.of(step)) for step in steps}
    if len(operators) != 1 or end.operands[place] not in partial:
        return None
    for step in steps:
        left, right = (operand in partial for operand in step.operands)
        if right and (left or isinstance(step, arith.SubFOp | arith.SubIOp)):
            return None
    if not all(source in partial for value in merged for source in flows.sources(value) or ()):
        return None
    operator = operators.pop()
    return operator and Sum(operator, steps)


def _steers(user: Operation, position: int) -> bool:
    """Whether the operand decides something, besides any copy that `user` makes of it."""
    if is_counted(user):
        return position < len(control_operands(user))
    return position == 0 and isinstance(user, arith.SelectOp | scf.ConditionOp)
