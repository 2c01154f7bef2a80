"""Lets a loop carry the one part of a tensor or memref that every iteration reads and writes."""

from __future__ import annotations

from pyopt.analysis.index import index_of, is_natural
from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.build.control import if_else
from pyopt.dialects import arith, scf, tensor, vector
from pyopt.dialects.vector.folds.memory import is_unconditional, same_window
from pyopt.ir import Builder, Operation, Value
from pyopt.ir.carried import append_operands, carry, drop_carried
from pyopt.passes.licm import hoist_invariants


def hoist_subsets(loop: scf.ForOp) -> None:
    """For the tensors that it carries."""
    hoist_invariants(loop)
    position = 0
    while position < len(loop.iter_args):  # which grow by each part
        whole, write = loop.iter_args[position], loop.body.terminator.operands[position].defining_op
        reads = [user for user in whole.users if user is not write]
        is_pair = write and len(reads) == 1 and write in whole.users and write.result.has_one_use
        if write and is_pair and _are_one_part(loop, reads[0], write, whole):
            _carry_part(loop, reads[0], write, position)
        else:
            position += 1


def hoist_transfers(loop: scf.ForOp) -> None:
    """For the memrefs that nothing else in it may touch."""
    hoist_invariants(loop)
    for write in [op for op in loop.body.ops if isinstance(op, vector.TransferWriteOp)]:
        if is_memref(write.base) and not loop.defines_inside(write.base):
            aliases = Aliases()
            others = [
                op
                for op in loop.walk()[1:]
                if op is not write and any(aliases.may_affect(e, write.base) for e in op.effects())
            ]
            if len(others) == 1 and _are_one_part(loop, others[0], write, write.base):
                _carry_part(loop, others[0], write, None)


def _are_one_part(loop: scf.ForOp, read: Operation, write: Operation, whole: Value) -> bool:
    if isinstance(read, vector.TransferReadOp) and isinstance(write, vector.TransferWriteOp):
        is_same = same_window(read, write) and is_unconditional(read) and is_unconditional(write)
    elif isinstance(read, tensor.ExtractSliceOp) and isinstance(write, tensor.InsertSliceOp):
        is_same = read.slice == write.slice and read.result.type is write.source.type
    else:
        return False
    return (
        is_same
        and read.operands[0] is write.operands[1] is whole
        and read.block is write.block is loop.body
        and read.is_before(write)
        and not any(map(loop.defines_inside, (*read.operands[1:], *write.operands[2:])))
    )


def _carry_part(loop: scf.ForOp, read: Operation, write: Operation, position: int | None) -> None:
    """`position` is that of the whole among the carried values, if it is a tensor."""
    _guard_against_no_trips(loop)
    whole = read.operands[0] if position is None else loop.carried_inits[position]
    first = Builder.before(loop).value(read.recreate([whole, *read.operands[1:]]))
    part, last = carry(loop, first)
    read.result.replace_uses_with(part)
    append_operands(loop.body.terminator, [write.operands[0]])
    written = Builder.after(loop).insert(write.recreate([last, whole, *write.operands[2:]]))
    if position is not None:
        loop.results[position].replace_uses_with(written.result)
        write.result.replace_uses_with(write.operands[1])
    write.erase()
    read.erase()
    drop_carried(loop, [] if position is None else [position])


def _guard_against_no_trips(loop: scf.ForOp) -> None:
    """The part need not exist unless the loop runs."""
    lower, upper = loop.lower_bound, loop.upper_bound
    if is_natural(index_of(upper) - index_of(lower) - 1):
        return
    predicate, around = "ult" if loop.is_unsigned else "slt", loop.parent_op
    test = around.condition.defined_by(arith.CmpIOp) if isinstance(around, scf.IfOp) else None
    is_tested = test is not None and (test.predicate, test.operands) == (predicate, (lower, upper))
    if is_tested and isinstance(around, scf.IfOp) and loop.block is around.then_block:
        return
    b = Builder.after(loop)
    users = [list(result.users) for result in loop.results]
    runs = b.value(arith.CmpIOp(predicate, lower, upper))
    results = if_else(b, runs, lambda then: then.insert(loop.detach()).results, loop.carried_inits)
    for old, new, own in zip(loop.results, results, users, strict=True):
        for user in own:
            user.replace_operand(old, new)
