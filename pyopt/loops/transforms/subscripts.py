"""Shows along which loops the subscripts that are not affine stand still or advance evenly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pyopt.analysis.index import Index, maximum
from pyopt.dialects import arith
from pyopt.ir import INDEX
from pyopt.loops.ir import (
    Access,
    Apply,
    Expr,
    Guard,
    Loop,
    Node,
    Operator,
    Position,
    Rewrite,
    Settled,
    Statement,
    loops_of,
    scope,
    walk,
    with_statements,
)

_ADD = Operator(arith.AddIOp, INDEX)


def without_running_subscripts(node: Node) -> Node:
    """Computes from the index a subscript that an innermost loop counts up or down.

    for j in [0, n): a[k] = b[j]; k += 1  ->  for j in [0, n): a[k + j] = b[j]
                                              k += max(n, 0)
    """
    if isinstance(node, Statement):
        return node
    if not isinstance(node, Loop) or node.inner_loops:
        return node.with_body(map(without_running_subscripts, node.body))
    accesses = (access for s in node.statements for access in (*s.reads, s.target))
    counters = (read for access in accesses for read in access.address_reads)
    after = []
    for counter in dict.fromkeys(counters):
        updates = [s for s in node.statements if s.target.array is counter.array]
        if len(updates) != 1 or not (step := _step_of(updates[0], node)):
            continue
        place, done = node.body.index(updates[0]), -node.lower + node.index
        early, late = (
            Rewrite(expressions={counter: _ADD(counter, Position(count * step))})
            for count in (done, done + 1)
        )
        body = [child.rewritten(early) for child in node.body[:place]]
        node = node.with_body([*body, *(child.rewritten(late) for child in node.body[place + 1 :])])
        total = _ADD(counter, Position(maximum(node.upper - node.lower, 0) * step))
        after.append(Statement(updates[0].name, counter, total, updates[0].loc))
    return scope([node, *after]) if after else node


def _step_of(update: Statement, loop: Loop) -> int | None:
    """The number that each iteration adds to a scalar from outside the loop."""
    counter, value = update.target, update.value
    if update not in loop.body or not counter.array.is_register or counter.array in loop.locals:
        return None
    if not isinstance(value, Apply) or value.operator.op not in (arith.AddIOp, arith.SubIOp):
        return None
    sign = 1 if value.operator.op is arith.AddIOp else -1
    first, step = value.operands[:: -1 if sign == 1 and value.operands[1] is counter else 1]
    if first is not counter or not isinstance(step, Position):
        return None
    return sign * (step.affine.static or 0)


def with_settled_subscripts(root: Guard) -> Guard:
    """Marks what subscripts read, wherever the innermost loop cannot change it."""
    marked = {}
    for statement, path in walk(root):
        accesses = [a for a in (*statement.reads, statement.target) if a.address_reads]
        if accesses and (loops := loops_of(path)):
            settled = {access: _settled(access, loops) for access in accesses}
            marked[statement] = statement.rewritten(Rewrite(expressions=settled))
    return with_statements(root, marked) if marked else root


def _settled(access: Access, loops: Sequence[Loop]) -> Expr:
    @cache
    def visit(expr: Expr) -> Expr:
        if not expr.reads or isinstance(expr, Settled):
            return expr
        if not isinstance(expr, Access):
            return expr.with_operands(tuple(map(visit, expr.operands)))
        changing = [loop for loop in loops if any(r.array in loop.written for r in expr.reads)]
        if loops[-1] in changing:
            return expr
        return Settled((expr, *(Position(Index.of(loop.index)) for loop in changing)))

    return access.with_operands(tuple(map(visit, access.operands)))
