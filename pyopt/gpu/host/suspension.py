"""Makes a thread's code able to stop at each barrier or shuffle, and to go on from there later.

The control flow around those ops becomes blocks, a switch at the start jumps to where the thread
stopped, and each value that outlives its block moves to an array with an element for each thread.
"""

from __future__ import annotations

from pyopt.build.buffers import allocate
from pyopt.build.scalars import Natural
from pyopt.dialects import arith, cf, gpu, memref, scf
from pyopt.ir import (
    I64,
    INDEX,
    Block,
    Builder,
    ConstantLike,
    Operation,
    Region,
    Rewriter,
    Type,
    Value,
)
from pyopt.lowering.parallel_to_for import parallel_to_for
from pyopt.lowering.scf_to_cf import lower_to_branches

FINISHED = -1


class ThreadStates:
    """Arrays with an element for each thread of a block; `start` allocates and `end` frees them."""

    def __init__(self, start: Builder, end: Builder, count: Value) -> None:
        self._start, self._end = start, end
        self.count = count
        self.resume_points = self.array(INDEX)
        self.widths = self.array(INDEX)  # of the shuffle that the thread is in; 0 for none

    def array(self, element: Type) -> Value:
        array = allocate(self._start, [self.count], element)
        self._end.insert(memref.DeallocOp(array))
        return array


def make_resumable(body: scf.ExecuteRegionOp, states: ThreadStates, thread: Value) -> None:
    _flatten_around_collectives(body)
    _move_stack_to_heap(body)
    region = body.region
    exits = [block.terminator for block in region.blocks if not block.successors]
    points = [region.entry]

    def stop(b: Builder, point: int, width: Value | int) -> None:
        b.insert(memref.StoreOp(arith.index_value(b, point), states.resume_points, [thread]))
        b.insert(memref.StoreOp(arith.index_value(b, width), states.widths, [thread]))

    def suspend(op: Operation, width: Value | int) -> None:
        head = Builder(op.block, loc=op.loc)
        points.append(Rewriter.before(op).split_block(op))
        stop(head, len(points) - 1, width)
        head.insert(scf.YieldOp())

    for op in body.find(gpu.CollectiveOp):
        r = Rewriter.before(op)
        if isinstance(op, gpu.ShuffleOp):
            offered, width = (
                states.array(op.value.type),
                r.value(arith.IndexCastOp(op.width, INDEX)),
            )
            r.insert(memref.StoreOp(op.value, offered, [thread]))
            suspend(op, width)
            op.result.replace_uses_with(_read_lane(Rewriter.before(op), offered, thread, op.offset))
            suspend(op, width)  # lest a lane offer its next value before all have read this one
        else:
            suspend(op, 0)
        op.erase()
    for end in exits:
        stop(Builder.before(end), FINISHED, 0)
    _keep_values_in_memory(body, states, thread)
    finished = region.add(Block())
    Builder(finished, loc=body.loc).insert(scf.YieldOp())
    start = Builder(region.add(Block(), 0), loc=body.loc)
    point = start.value(
        arith.IndexCastOp(start.value(memref.LoadOp(states.resume_points, [thread])), I64)
    )
    start.insert(cf.SwitchOp(point, finished, (), [cf.Case(*case) for case in enumerate(points)]))


def _read_lane(b: Builder, offered: Value, thread: Value, lane: Value) -> Value:
    source = (Natural(b, thread) & -gpu.WARP_SIZE) + b.value(arith.IndexCastOp(lane, INDEX))
    return b.value(memref.LoadOp(offered, [source.value]))


def _flatten_around_collectives(body: scf.ExecuteRegionOp) -> None:
    """Afterwards each collective op stands directly in a block of `body`."""

    def holders() -> list[Operation]:
        return [op for op in body.region.walk() if op.regions and op.find(gpu.CollectiveOp)]

    for op in holders():
        r = Rewriter.before(op)
        if isinstance(op, scf.ForallOp | scf.ParallelOp):
            parallel_to_for(op)
        elif isinstance(op, memref.AllocaScopeOp):
            r.replace(op, r.inline_body(op.body))
        elif op.dialect != "scf" or isinstance(op, scf.ReduceOp):
            raise op.error("cannot hold a barrier, shuffle or reduction on the host target")
    for op in reversed(holders()):
        lower_to_branches(op)


def _move_stack_to_heap(body: scf.ExecuteRegionOp) -> None:
    """The stack does not outlast a suspension."""
    region = body.region
    exits = [block.terminator for block in region.blocks if not block.successors]
    for op in _own_ops(region):
        if isinstance(op, memref.AllocaOp):
            if op.operands:
                raise op.error("needs a static size in a kernel whose threads wait for each other")
            start = Builder(region.entry, region.entry.first, op.loc)
            buffer = start.value(memref.AllocOp(op.result.type, alignment=op.alignment))
            Rewriter.before(op).replace(op, buffer)
            for end in exits:
                Builder.before(end).insert(memref.DeallocOp(buffer))


def _own_ops(region: Region) -> list[Operation]:
    return [op for block in region.blocks for op in block.ops]


def _keep_values_in_memory(body: scf.ExecuteRegionOp, states: ThreadStates, thread: Value) -> None:
    for op in _own_ops(body.region):
        if isinstance(op, ConstantLike):
            op.move_before(body)
    definitions: list[tuple[Value, Operation | None]] = [
        (argument, block.first) for block in body.region.blocks for argument in block.arguments
    ]
    definitions += ((result, op.next) for op in _own_ops(body.region) for result in op.results)
    for value, following in definitions:
        elsewhere = [user for user in value.users if value.block.ancestor_of(user) is None]
        if elsewhere:
            saved = states.array(value.type)
            Builder(value.block, following, value.loc).insert(
                memref.StoreOp(value, saved, [thread])
            )
            for user in elsewhere:
                outer = next(op for op in (user, *user.ancestors()) if op.parent_op is body)
                user.replace_operand(
                    value, Builder.before(outer).value(memref.LoadOp(saved, [thread]))
                )
