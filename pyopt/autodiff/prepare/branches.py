"""Turns a region of several blocks into one block."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.build.indices import compare, emit_value
from pyopt.build.values import placeholder
from pyopt.dialects import arith, cf, scf
from pyopt.ir import (
    INDEX,
    Block,
    BranchLike,
    Builder,
    Operation,
    Region,
    ReturnLike,
    Rewriter,
    Value,
)
from pyopt.lowering.cf_to_scf import escaping_values, lift_branches

_DONE = 0  # the entry block's number, which no branch can name


def structure(region: Region) -> None:
    """What is no plain choice or loop becomes a loop that runs one block in each trip.

    It carries the number of the next block, and each value that outlives its block.
    """
    lift_branches(region)
    entry, *blocks = region.blocks
    exits = [block.terminator for block in region.blocks if isinstance(block.last, ReturnLike)]
    owner = region.parent
    assert owner is not None
    if not exits:
        raise owner.error("cannot be differentiated, as it never returns")
    if not blocks:
        return
    results = Block(exits[0].operand_types).arguments
    shared = [value for block in blocks for value in (*block.arguments, *escaping_values(block))]
    machine = _Machine(region.blocks, [*results, *shared], results)
    region.blocks = [entry]
    r, first_jump = Rewriter.before(entry.terminator), entry.terminator
    unset = [placeholder(r, value.type) for value in machine.variables]
    loop = r.insert(
        scf.WhileOp(machine.leave(r, first_jump, dict(zip(machine.variables, unset, strict=True))))
    )
    test = r.at(loop.before_body)
    state = loop.before_body.arguments
    test.insert(scf.ConditionOp(compare(test, "ne", state[0], _DONE), state))
    step = r.at(loop.after_body)
    following, *current = loop.after_body.arguments
    switch = step.insert(scf.IndexSwitchOp(following, range(2, len(blocks) + 1), loop.result_types))
    step.insert(scf.YieldOp(switch.results))
    for block, case in zip(blocks, switch.regions, strict=True):
        values = dict[Value, Value](zip(machine.variables, current, strict=True))
        inner = r.at(case.entry)
        for op in block.ops[:-1]:
            inner.clone(op, values)
        inner.insert(scf.YieldOp(machine.leave(inner, block.terminator, values)))
    r.insert(exits[0].recreate(loop.results[1 : 1 + len(results)]))
    for op in [first_jump, *(op for block in blocks for op in block.ops)]:
        op.erase()


class _Machine:
    def __init__(
        self, blocks: Sequence[Block], variables: Sequence[Value], results: Sequence[Value]
    ) -> None:
        self._numbers = {block: number for number, block in enumerate(blocks)}
        self.variables = variables
        self._results = results

    def leave(self, b: Builder, end: Operation, values: dict[Value, Value]) -> Sequence[Value]:
        """The state after the terminator `end`, where `values` say what each value is now."""

        def state(
            b: Builder, number: int, targets: Sequence[Value], given: Sequence[Value]
        ) -> list[Value]:
            passed = dict(zip(targets, (values.get(v, v) for v in given), strict=True))
            return [emit_value(b, number), *(passed.get(v, values[v]) for v in self.variables)]

        if isinstance(end, ReturnLike):
            return state(b, _DONE, self._results, end.operands)
        if not isinstance(end, BranchLike):
            raise end.error("is a terminator that cannot be differentiated")

        def jump(b: Builder, at: int) -> list[Value]:
            block = end.successors[at]
            return state(b, self._numbers[block], block.arguments, end.successor_operands(at))

        if len(end.successors) == 1:
            return jump(b, 0)
        types = [INDEX, *(value.type for value in self.variables)]
        flag = values.get(end.operands[0], end.operands[0])
        choice: Operation
        if isinstance(end, cf.SwitchOp):
            chosen = emit_value(b, 0)
            for number, case in reversed(list(enumerate(end.cases, 1))):
                hit = b.value(arith.CmpIOp("eq", flag, arith.constant(b, flag.type, case.value)))
                chosen = b.value(arith.SelectOp(hit, emit_value(b, number), chosen))
            choice = b.insert(scf.IndexSwitchOp(chosen, range(1, len(end.successors)), types))
        else:
            choice = b.insert(scf.IfOp(flag, types))
        for at, region in enumerate(choice.regions):
            inner = b.at(region.entry)
            inner.insert(scf.YieldOp(jump(inner, at)))
        return choice.results
