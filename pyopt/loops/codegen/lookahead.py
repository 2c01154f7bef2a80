"""Computes quotients by square roots one iteration before they are used.

They take so long that the work which waits for them would fill the core's queue, and keep it from
starting the next ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pyopt.analysis.index import minimum
from pyopt.loops.codegen.regrouping import is_mask
from pyopt.loops.ir import Apply, Array, Expr, Guard, Loop, Node, Rewrite, Statement, subexpressions

_LEAST_WAITING = 8  # operations for each root
_MOST_WORK_TWICE = 24  # in additions, for each root: the first iteration's stands before the loop


def with_roots_ahead(node: Node) -> Node:
    """For a nest in which lane variables make the vectors. Masked code stays as it is."""
    if isinstance(node, Statement) or (isinstance(node, Guard) and is_mask(node)):
        return node
    if (
        isinstance(node, Loop)
        and node.body == node.statements
        and not node.step.terms
        and (slow := _slow_values(node))
    ):
        return _ahead(node, slow)
    return node.with_body(map(with_roots_ahead, node.body))


def _slow_values(loop: Loop) -> list[Expr]:
    """Those that the loop cannot change, and that enough other work waits for."""
    values = [statement.value for statement in loop.statements]
    slow: list[Apply] = []
    waiting: set[Expr] = set()
    for expr in (e for e in subexpressions(values) if isinstance(e, Apply) and e.lanes > 1):
        divisions, waits = expr.operator.work.divisions, waiting.union(slow) & set(expr.operands)
        is_known = loop.index in expr.variables and all(
            r.array not in loop.written for r in expr.reads
        )
        if is_known and (divisions > 1 or (divisions and waits)):
            slow.append(expr)
        elif waits:
            waiting.add(expr)
    used = {*values, *(operand for expr in waiting for operand in expr.operands)}
    carried: list[Expr] = [expr for expr in slow if expr in used]
    roots = sum(expr.operator.work.divisions > 1 for expr in slow)
    early = [e.operator for e in subexpressions(slow) if isinstance(e, Apply)]
    if (
        len(waiting) < _LEAST_WAITING * roots
        or len(carried) > roots  # they would take more registers and loads than they save
        or sum(expr.operator.work.divisions for expr in slow) <= 2 * roots  # none is divided by
        or sum(operator.work.additions for operator in early) > _MOST_WORK_TWICE * roots
        or any(operator.may_trap for operator in early)
    ):
        return []
    return carried


def _ahead(loop: Loop, slow: Sequence[Expr]) -> Guard:
    """The last iteration computes its own values again, so that it reads nothing new.

    for i in [0, n):            now = 1 / sqrt(a[0])
      f(1 / sqrt(a[i]))    ->   for i in [0, n):
                                  soon = 1 / sqrt(a[min(i + 1, n - 1)]); f(now); now = soon
    """
    like, step = loop.statements[0], loop.step.constant
    now, soon = ({e: Array("root", e.type, lanes=e.lanes)[()] for e in slow} for _ in range(2))
    last = loop.lower + (loop.upper - loop.lower - 1) // step * step
    first = Rewrite({loop.index: loop.lower})
    following = Rewrite({loop.index: minimum(loop.step + loop.index, last)})
    body = [
        *(replace(like, target=soon[e], value=following(e)) for e in slow),
        *(replace(s, value=Rewrite(expressions=now)(s.value)) for s in loop.statements),
        *(replace(like, target=now[e], value=soon[e]) for e in slow),
    ]
    nodes: list[Node] = [replace(like, target=now[e], value=first(e)) for e in slow]
    nodes.append(loop.with_body(body, [*loop.locals, *(r.array for r in soon.values())]))
    return Guard((loop.upper - loop.lower - 1,)).with_body(nodes, [r.array for r in now.values()])
