"""Gathers the varying ops of each block in as few loops over the lanes as their order allows."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.width.variance import NeedsCopies, Variance
from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import for_each
from pyopt.build.values import is_tensor, placeholder
from pyopt.dialects import memref, scf
from pyopt.ir import READ, Block, Builder, LoopLike, Operation, ParallelLike, Terminator, Value
from pyopt.ir.nesting import defined_values


def gather_in_loops(block: Block, variance: Variance, width: int) -> list[LoopLike]:
    """Varying ops wait as long as they can, since nothing uniform depends on them."""
    loops, waiting, frees = list[LoopLike](), list[Operation](), list[Operation]()
    read: dict[Value | None, None] = {}

    def flush(anchor: Operation) -> None:
        if waiting:
            loops.extend(for_each(Builder.before(anchor), [width]).ops)
        for op in waiting:
            op.move_before(loops[-1].body.terminator)
        for op in frees:
            op.move_before(anchor)
        for emptied in (waiting, frees, read):
            emptied.clear()

    mixed = [op for op in block.ops if variance.is_mixed(op)]
    for op in mixed:
        _pass_through_memory(op, variance)
    for op in block.ops:
        if op in variance.ops:
            waiting.append(op)
            read |= {m: None for _, m in variance.effects(op) if m not in variance.values}
        elif isinstance(op, memref.DeallocOp):
            frees.append(op)
        elif op in mixed:
            flush(op)
            for inner in (inner for region in op.regions for inner in region.blocks):
                loops += gather_in_loops(inner, variance, width)
        else:
            changed = (buffer for kind, buffer in variance.effects(op) if kind is not READ)
            clashes = (variance.aliases.may_share(a, b) for a in changed for b in read)
            if isinstance(op, Terminator) or any(clashes):
                flush(op)
    return loops


def can_hand_on_lanes(op: Operation, variance: Variance) -> bool:
    """Whether all that varies among what it carries or yields fits in a buffer."""
    varying = filter(variance.values.__contains__, defined_values(op))
    return not any(isinstance(op, ParallelLike) or is_memref(v) or is_tensor(v) for v in varying)


def _pass_through_memory(op: Operation, variance: Variance) -> None:
    """Gives a buffer of rank 0 to each varying value that a uniform op carries or yields."""
    if not can_hand_on_lanes(op, variance):
        raise NeedsCopies
    for senders, receivers in _junctions(op):
        for position, column in enumerate(zip(*receivers, strict=True)):
            if variance.values.isdisjoint(column):
                continue
            cell = allocate(Builder.before(op), [], column[0].type)
            Builder.after(op).insert(memref.DeallocOp(cell))
            for value in column:
                value.replace_uses_with(load(Builder.after_definition(value), cell))
            for sender in senders:
                b, at = Builder.before(sender), position - len(receivers[0])
                store(b, sender.operands[at], cell)
                sender.set_operand(len(sender.operands) + at, placeholder(b, column[0].type))
            variance.values.add(cell)
            variance.ops.update(filter(None, (cell.defining_op, *cell.users)))


def _junctions(op: Operation) -> list[tuple[list[Operation], list[tuple[Value, ...]]]]:
    """Ops whose last operands become each of some rows of values."""
    blocks = [block for region in op.regions for block in region.blocks]
    if isinstance(op, scf.WhileOp):
        before, after = (tuple(block.arguments) for block in blocks)
        return [([op, op.yield_op], [before]), ([op.condition_op], [after, op.results])]
    if isinstance(op, LoopLike) and not isinstance(op, ParallelLike):
        return [([op, op.body.terminator], [tuple(op.iter_args), op.results])]
    return [([block.terminator for block in blocks], [op.results])]
