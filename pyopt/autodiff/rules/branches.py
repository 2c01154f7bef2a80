"""Rules for the ops that run at most one of their regions, once."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import ReverseSweep, adjoint_rules
from pyopt.autodiff.tape import Mirror
from pyopt.ir import Block, Builder, LoopLike, Operation, Region, Value
from pyopt.ir.carried import append_operands
from pyopt.ir.declarations.structured import SelectsRegion


def branch(*classes: type[Operation]) -> None:
    tangent_rules(*classes)(_tangent)
    adjoint_rules(*classes)(_adjoint)


def _tangent(op: Operation, sweep: ForwardSweep) -> None:
    blocks = [block for region in op.regions for block in region.blocks]
    for block in blocks:
        sweep.run(block)
    wanted = list(product(filter(sweep.wants, op.results), sweep.lanes))
    for block in blocks if wanted else ():
        b, end = Builder.before_end(block), block.terminator
        append_operands(end, [lane.of(end.operands[result.index], b) for result, lane in wanted])
    for result, lane in wanted:
        lane.tangents[result] = op.add_result(result.type)


def _adjoint(op: Operation, sweep: ReverseSweep) -> None:
    seeds = [(lane, at, lane.take(op.results[at])) for lane, at in sweep.positions(op.results)]
    if _is_reversed_within(op, sweep):

        def reverse_in_place(block: Block) -> None:
            for lane, at, seed in seeds:
                lane.add(block.terminator.operands[at], seed)
            sweep.nested(block.ops[:-1], is_replay=False, is_last=True)

        for region in (region for region in op.regions if not region.blocks):
            region.add(Block())
        sweep.b.insert(op.detach())
        fill_branches(sweep, op, op, type(op.regions[0].entry.terminator), reverse_in_place)
        return
    mirror = sweep.b.insert(op.recreate(op.operands, (), [Region(Block()) for _ in op.regions]))
    primals = {twin.entry: region for twin, region in zip(mirror.regions, op.regions, strict=True)}

    def reverse_branch(twin: Block) -> None:
        for block in primals[twin].blocks:
            sweep.mirrors[block] = Mirror(twin, {})
            for lane, at, seed in seeds:
                lane.add(block.terminator.operands[at], seed)
            sweep.reverse_block(block)

    fill_branches(sweep, op, mirror, type(op.regions[0].entry.terminator), reverse_branch)


def _is_reversed_within(op: Operation, sweep: ReverseSweep) -> bool:
    """A function's last branch holds its own reverse, so its loops fare as outermost ones do."""
    is_choice = isinstance(op, SelectsRegion) and not any(map(is_memref, op.results))
    return is_choice and sweep.is_last(op) and bool(op.find(LoopLike))


def fill_branches(
    sweep: ReverseSweep,
    primal: Operation,
    mirror: Operation,
    terminator: type[Operation],
    reverse_branch: Callable[[Block], None],
) -> None:
    """Has each block of `mirror` also give the new adjoints of the values that `primal` uses."""
    captured = sweep.captured_slots(primal)
    before = [lane.take(value) for lane, value in captured]
    outcomes: dict[Operation, list[Value]] = {}  # by terminator
    for region in mirror.regions:
        end = region.entry.last or sweep.b.at(region.entry).insert(terminator.create())
        with sweep.inside(region.entry):
            for (lane, value), adjoint in zip(captured, before, strict=True):
                lane.add(value, adjoint)
            reverse_branch(region.entry)
            outcomes[end] = [lane.take_or_zero(value) for lane, value in captured]
    for (lane, value), *adjoints in zip(captured, *outcomes.values(), strict=True):
        if len(set(adjoints)) == 1 and not mirror.defines_inside(adjoints[0]):
            lane.add(value, adjoints[0])  # as for a sum, so that a loop around need not carry it
            continue
        for end, adjoint in zip(outcomes, adjoints, strict=True):
            append_operands(end, [adjoint])
        lane.add(value, mirror.add_result(value.type))
