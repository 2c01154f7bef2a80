"""Keeps an element that a loop updates again and again in a register."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.loops.analysis.dependences import Reference, between, references_to
from pyopt.loops.analysis.ranges import ScheduleError, eliminate, essential
from pyopt.loops.ir import (
    Access,
    Apply,
    Array,
    Expr,
    Guard,
    Loop,
    Node,
    Operator,
    Path,
    Rewrite,
    Statement,
    constraints_of,
    loops_of,
    reduction_of,
    scope,
    with_statements,
)


def promote(node: Node, outer: Path) -> Node:
    """Moves the load and store of each such element out of as many loops as it can.

    for k: c[i] += a[i, k]  ->  t = 0; for k: t += a[i, k]; c[i] += t
    """
    if isinstance(node, Statement):
        return node
    before: list[Node] = []
    after: list[Node] = []
    registers = []
    for target in _steady_targets(node) if isinstance(node, Loop) else ():
        assert isinstance(node, Loop)
        try:
            register, first, node, last = _promoted(target, node, outer)
        except ScheduleError:
            continue
        registers.append(register)
        before.append(first)
        after.append(last)
    node = node.with_body(promote(child, (*outer, node)) for child in node.body)
    return scope([*before, node, *after], registers) if registers else node


def _steady_targets(loop: Loop) -> list[Access]:
    indices = {inner.index for inner in (loop, *loop.inner_loops)}
    return [
        target
        for target in dict.fromkeys(statement.target for statement in loop.statements)
        if not target.array.is_register
        and target.array not in loop.all_locals
        and None not in target.indices
        and indices.isdisjoint(target.variables)
    ]


def _promoted(target: Access, loop: Loop, outer: Path) -> tuple[Array, Node, Loop, Node]:
    """The register, what sets it up, the loop that uses it, and what writes it back."""
    found = references_to(target.array, loop)
    own = [reference for reference in found if reference.access is target]
    combiners = {reference.combiner for reference in own}
    combiner = own[0].combiner if len(combiners) == 1 else None
    writer = min((r for r in own if r.is_write), key=lambda reference: len(reference.path))
    guard = _touches(writer, own, outer)
    throughout = writer._replace(path=(), position=-1)
    for other in found:
        commutes = other.access is target or (combiner and other.combiner is combiner)
        if not commutes and any(between(throughout, other, constraints_of(outer))):
            raise ScheduleError(f"{other.access} may be {target}")
    register = Array(f"{target.array}.sum", target.type)
    name, loc = writer.statement.name, writer.statement.loc
    reduction = reduction_of(writer.statement)
    if not (combiner and reduction):
        first: Node = guard.with_body([Statement(f"{name}.in", register[()], target, loc)])
        last = Statement(f"{name}.out", target, register[()], loc)
        loop = loop.rewritten(Rewrite(expressions={target: register[()]}))
        return register, first, loop, guard.with_body([last])
    total: Expr = register[()]
    is_lone_sum = len(own) == 1 and combiner is arith.AddFOp
    if is_lone_sum and (factored := _steady_factor(reduction.contribution)):
        multiply, factor, rest = factored
        total = multiply(factor, total)
        update = {writer.statement.value: reduction.operator(register[()], rest)}
    else:
        update = {}
    first = Statement(f"{name}.in", register[()], reduction.identity, loc)
    last = Statement(f"{name}.out", target, reduction.operator(target, total), loc)
    rewrite = Rewrite(expressions={target: register[()], **update})
    loop = with_statements(loop, {r.statement: r.statement.rewritten(rewrite) for r in own})
    return register, first, loop, guard.with_body([last])


def _touches(writer: Reference, own: Sequence[Reference], outer: Path) -> Guard:
    """A guard that holds just when the loop touches the element."""
    if any(node.own_reads for node in writer.path):
        raise ScheduleError("the store is conditional")
    if any(reference.path[: len(writer.path)] != writer.path for reference in own):
        raise ScheduleError("the accesses are in different loops")
    conditions = list(constraints_of(writer.path))
    for loop in reversed(loops_of(writer.path)):
        conditions = eliminate(conditions, loop.index, exactly=True)
    return Guard(tuple(essential(conditions, constraints_of(outer))))


def _steady_factor(term: Expr) -> tuple[Operator, Expr, Expr] | None:
    """A product of three or more as one factor that no loop changes, times the rest."""
    factors, pending = [], [term]
    while pending:
        part = pending.pop()
        is_product = isinstance(part, Apply) and part.operator.op is arith.MulFOp
        if isinstance(part, Apply) and is_product and "reassoc" in part.operator.fastmath:
            pending += reversed(part.operands)
        else:
            factors.append(part)
        if len(factors) > 8:
            return None
    steady = [factor for factor in factors if not factor.reads and not factor.variables]
    if len(factors) < 3 or not steady or not isinstance(term, Apply):
        return None
    factors.remove(steady[0])
    return term.operator, steady[0], term.operator.join(factors)
