"""Finds the choices and loops that branches between blocks spell out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from pyopt.dialects import arith, cf, func, scf
from pyopt.ir import (
    I1,
    Block,
    Builder,
    Operation,
    Region,
    ReturnLike,
    Rewriter,
    Value,
    reverse_postorder,
)
from pyopt.ir.nesting import nesting_below
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.dead_blocks import erase_unreachable_blocks

_DEEPEST = 24  # a row of early returns would nest as deep as it is long


class _Route(NamedTuple):
    """A way from a branch to `target`: directly, or through a block that nothing else enters."""

    edge: int
    through: Block | None
    target: Block


@register_pass("lift-cf-to-scf")
def lift_cf_to_scf(root: Operation, options: CompileOptions) -> None:
    """Make scf.if and scf.while of the branches that have their shape."""
    for function in root.find(func.FuncOp):
        if len(function.body.blocks) > 1:
            lift_branches(function.body)


def lift_branches(region: Region) -> None:
    """Makes `scf.if` and `scf.while` of what has their shape, and leaves the other blocks."""
    erase_unreachable_blocks(region)
    _join_exits(region)
    while _Lifter(region).sweep():
        pass


def escaping_values(block: Block) -> list[Value]:
    """Its results that other blocks use."""
    results = (value for op in block.ops for value in op.results)
    return [v for v in results if any(block.ancestor_of(user) is None for user in v.users)]


def _join_exits(region: Region) -> None:
    exits = [block.last for block in region.blocks if isinstance(block.last, ReturnLike)]
    if len(exits) > 1:
        last = region.add(Block(exits[0].operand_types))
        last.insert(exits[0].recreate(last.arguments))
        for end in exits:
            Rewriter.before(end).replace(end, cf.BranchOp(last, end.operands))


def _is_shallow(block: Block) -> bool:
    return all(nesting_below(op) < _DEEPEST for op in block.ops if op.regions)


class _Lifter:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._incoming = Counter(s for block in region.blocks for s in block.successors)

    def sweep(self) -> bool:
        """Lifts the innermost shapes. A block that is taken in is left empty."""
        changed = False
        for block in reverse_postorder(self._region):
            while block.last and (self._merge(block) or self._loop(block) or self._choice(block)):
                changed = True
        self._region.blocks = [block for block in self._region.blocks if block.last]
        return changed

    def _merge(self, block: Block) -> bool:
        jump = block.terminator
        if not isinstance(jump, cf.BranchOp) or self._incoming[jump.dest] > 1:
            return False
        Rewriter.before(jump).splice(jump.dest, jump.operands)
        jump.erase()
        return True

    def _routes(self, branch: cf.CondBranchOp, edge: int) -> list[_Route]:
        first = branch.successors[edge]
        routes = [_Route(edge, None, first)]
        jump = first.last
        if self._incoming[first] == 1 and isinstance(jump, cf.BranchOp):
            routes += [_Route(edge, first, jump.dest)] if _is_shallow(first) else []
        return routes

    def _choice(self, block: Block) -> bool:
        if not isinstance(branch := block.terminator, cf.CondBranchOp):
            return False
        pairs = product(self._routes(branch, 0), self._routes(branch, 1))
        if (routes := next((p for p in pairs if p[0].target is p[1].target), None)) is None:
            return False
        r, target = Rewriter.before(branch), routes[0].target
        choice = r.insert(scf.IfOp(branch.condition, target.argument_types, with_else=True))
        for route, region in zip(routes, choice.regions, strict=True):
            _follow(route, branch.successor_operands(route.edge), r.at(region.entry))
        r.replace(branch, cf.BranchOp(target, choice.results))
        self._incoming[target] -= 1
        return True

    def _loop(self, block: Block) -> bool:
        if not isinstance(branch := block.terminator, cf.CondBranchOp):
            return False
        routes = (route for edge in (0, 1) for route in self._routes(branch, edge))
        back = next((route for route in routes if route.target is block), None)
        if back is None or not _is_shallow(block):
            return False
        branch.detach()  # so that what it passes on counts as used elsewhere
        passed = [*block.arguments, *escaping_values(block)]
        ops, b = block.ops, Builder(block, loc=branch.loc)
        loop = scf.WhileOp(block.arguments, [value.type for value in passed])
        test = b.at(loop.before_body)
        for op in ops:
            test.insert(op.detach())
        b.insert(loop)
        condition = branch.condition
        if back.edge:
            condition = test.value(arith.XOrIOp(condition, arith.constant(test, I1, 1)))
        test.insert(scf.ConditionOp(condition, passed))
        body = Rewriter(loop.after_body, loc=branch.loc)
        _follow(back, branch.successor_operands(back.edge), body)
        out = 1 - back.edge
        b.insert(cf.BranchOp(branch.successors[out], branch.successor_operands(out)))
        branch.erase()
        _rebind(loop, passed)
        self._incoming[block] -= 1
        return True


def _follow(route: _Route, operands: Sequence[Value], r: Rewriter) -> None:
    r.insert(scf.YieldOp(r.inline_body(route.through, operands) if route.through else operands))


def _rebind(loop: scf.WhileOp, passed: Sequence[Value]) -> None:
    """Each user of a value of the loop's first block gets the form of it that is in scope."""
    in_test = dict(zip(loop.operands, loop.before_body.arguments, strict=True))
    for value, in_body, after in zip(passed, loop.after_body.arguments, loop.results, strict=True):
        for user in [user for user in value.users if user is not loop]:
            if loop.before_body.ancestor_of(user):
                user.replace_operand(value, in_test.get(value, value))
            else:
                user.replace_operand(value, in_body if loop.contains(user) else after)
