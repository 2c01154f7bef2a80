"""Finds the choices and loops that branches between blocks spell out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from pyopt.build.values import placeholder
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

_DEEPEST = 24
_LONG_ROW = 16  # of early exits, which would nest as deep as it is long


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
    if len(exits) < 2:
        return
    last = next((end.block for end in exits if _only_returns(end.block)), None)
    if last is None:
        last = region.add(Block(exits[0].operand_types))
        last.insert(exits[0].recreate(last.arguments))
    for end in exits:
        if end.block is not last:
            Rewriter.before(end).replace(end, cf.BranchOp(last, end.operands))


def _only_returns(block: Block) -> bool:
    return block.first is block.last and list(block.terminator.operands) == block.arguments


def _is_shallow(block: Block) -> bool:
    return all(nesting_below(op) < _DEEPEST for op in block.ops if op.regions)


class _Lifter:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._incoming = Counter(s for block in region.blocks for s in block.successors)

    def sweep(self) -> bool:
        """Lifts the innermost shapes. A block that is taken in is left empty."""
        changed, lifts = False, (self._merge, self._loop, self._choice, self._row)
        for block in reverse_postorder(self._region):
            while block.last and any(lift(block) for lift in lifts):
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

    def _row(self, block: Block) -> bool:
        """Makes one of the first two tests in a long row that all lead out to one block."""
        for first in self._exits(block):
            row, last = [first], block
            while len(row) < _LONG_ROW and _is_shallow(last := last.successors[1 - row[-1].edge]):
                if not (exits := [e for e in self._exits(last) if e.target is first.target]):
                    break
                row.append(exits[0])
            if len(row) == _LONG_ROW:
                _join_tests(block, first, row[1])
                self._incoming[first.target] -= 1
                return True
        return False

    def _exits(self, block: Block) -> list[_Route]:
        """The routes from it beside which the other edge is the only way into its block."""
        if not isinstance(branch := block.terminator, cf.CondBranchOp):
            return []
        edges = (edge for edge in (0, 1) if self._incoming[branch.successors[1 - edge]] == 1)
        return [route for edge in edges for route in self._routes(branch, edge)]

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
    r.insert(scf.YieldOp(_arguments_at_end(route, operands, r)))


def _arguments_at_end(route: _Route, operands: Sequence[Value], r: Rewriter) -> Sequence[Value]:
    return r.inline_body(route.through, operands) if route.through else operands


def _join_tests(block: Block, first: _Route, second: _Route) -> None:
    """The block of the `second` exit becomes an arm of a choice, and its branch takes either."""
    branch, follower = block.terminator, block.successors[1 - first.edge]
    later, r = follower.terminator, Rewriter.before(branch)
    assert isinstance(branch, cf.CondBranchOp) and isinstance(later, cf.CondBranchOp)
    choice = r.insert(scf.IfOp(branch.condition, with_else=True))
    leave, stay = (r.at(choice.regions[edge].entry) for edge in (first.edge, 1 - first.edge))
    stay.splice(follower, branch.successor_operands(1 - first.edge))
    _make_direct(later, second)
    later.move_after(branch)
    decided = [later.condition, *later.successor_operands(second.edge)]
    later.condition, *given = [choice.add_result(value.type) for value in decided]
    later.set_successor_operands(second.edge, given)
    passed = escaping_values(stay.block)
    for value in passed:
        r.replace_uses(value, choice.add_result(value.type), lambda op: not choice.contains(op))
    stay.insert(scf.YieldOp([*decided, *passed]))
    is_taken = arith.constant(leave, I1, 1 - second.edge)
    arguments = _arguments_at_end(first, branch.successor_operands(first.edge), leave)
    leave.insert(scf.YieldOp([is_taken, *arguments, *(placeholder(leave, v.type) for v in passed)]))
    branch.erase()


def _make_direct(branch: cf.CondBranchOp, route: _Route) -> None:
    """Moves the block that the route goes through into a choice before the branch."""
    if route.through is None:
        return
    r, types = Rewriter.before(branch), route.target.argument_types
    choice = r.insert(scf.IfOp(branch.condition, types, with_else=True))
    taken, idle = (r.at(choice.regions[edge].entry) for edge in (route.edge, 1 - route.edge))
    _follow(route, branch.successor_operands(route.edge), taken)
    idle.insert(scf.YieldOp([placeholder(idle, type_) for type_ in types]))
    branch.set_successor_operands(route.edge, choice.results)
    branch.successors = tuple(route.target if b is route.through else b for b in branch.successors)


def _rebind(loop: scf.WhileOp, passed: Sequence[Value]) -> None:
    """Each user of a value of the loop's first block gets the form of it that is in scope."""
    in_test = dict(zip(loop.operands, loop.before_body.arguments, strict=True))
    for value, in_body, after in zip(passed, loop.after_body.arguments, loop.results, strict=True):
        for user in [user for user in value.users if user is not loop]:
            if loop.before_body.ancestor_of(user):
                user.replace_operand(value, in_test.get(value, value))
            else:
                user.replace_operand(value, in_body if loop.contains(user) else after)
