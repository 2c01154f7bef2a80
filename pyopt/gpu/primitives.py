"""Rewrites kernels to the few gpu ops that each target implements.

Those are the positions and sizes, `dynamic_shared_memory`, `barrier`, `printf`, and an `idx`
shuffle from a valid lane that only its first `width` lanes run. The targets share this step, so
they reduce in the same order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

from pyopt.build.control import for_range, if_else, if_then
from pyopt.build.scalars import Natural, index_cast
from pyopt.build.threads import (
    combine_by,
    first_lane_total,
    lane_number,
    reduce_by_shuffles,
    thread_count,
    thread_number,
    warp_width,
)
from pyopt.dialects import arith, func, gpu, memref, scf
from pyopt.ir import (
    I32,
    INDEX,
    Builder,
    MemRefType,
    Operation,
    OpTable,
    Rewriter,
    Value,
    constant_int,
)
from pyopt.passes import CompileOptions, register_pass, run_pipeline
from pyopt.passes.inline import bound_copy, inline_call
from pyopt.passes.symbol_dce import unreachable_symbols

_MOST_WARPS = gpu.MOST_THREADS // gpu.WARP_SIZE
_SOURCE_LANES = {"xor": arith.XOrIOp, "up": arith.SubIOp, "down": arith.AddIOp}

_expansions: OpTable[Callable[[Any, Rewriter], None]] = OpTable()


@register_pass("gpu-expand-ops")
def gpu_expand_ops(root: Operation, options: CompileOptions) -> None:
    """Express the gpu ops in kernels by positions, barriers and indexed shuffles."""
    # Outlining leaves the originals of the functions that it copies, which the host cannot run.
    for original in unreachable_symbols(root, _functions_of_threads(root).__contains__):
        original.erase()
    for module in root.find(gpu.ModuleOp):
        run_pipeline(module, "lower-affine", options)
        for kernel in [op for op in module.body.ops if isinstance(op, gpu.FuncOp)]:
            if kernel.is_kernel:
                _expand(kernel)
            else:
                kernel.erase()  # no op can call it
        for function in _functions_of_threads(module):
            function.erase()


def _expand(kernel: gpu.FuncOp) -> None:
    _inline_functions_of_threads(kernel)
    for buffer in kernel.workgroup_buffers + kernel.private_buffers:
        if not buffer.type_as(MemRefType).is_static or buffer.type_as(MemRefType).layout:
            raise kernel.error(f"needs a static shape and the identity layout for '{buffer.type}'")
    start, private = Builder(kernel.entry, kernel.entry.first, kernel.loc), kernel.private_buffers
    for buffer in private:
        buffer.replace_uses_with(start.value(memref.AllocaOp(buffer.type)))
    kernel.entry.erase_arguments(buffer.index for buffer in private)
    kernel.private_attrib_attrs = kernel.workgroup_attrib_attrs = None
    _reject_workgroup_allocations(kernel)
    kernel.localize_workgroup_globals()
    reductions = gpu.AllReduceOp, gpu.SubgroupReduceOp
    for cls in (*reductions, gpu.ShuffleOp, gpu.WarpQueryOp, gpu.GlobalIdOp):  # each uses the next
        for op in kernel.find(cls):
            _expansions.all(op)[0](op, Rewriter.before(op))


def _reject_workgroup_allocations(kernel: gpu.FuncOp) -> None:
    """Each thread would get a buffer of its own, where a barrier says that they mean to share."""
    for op in kernel.find(memref.AllocLikeOp) if kernel.find(gpu.BarrierOp) else ():
        if gpu.is_workgroup_memory(op.result.type):
            raise op.error("cannot give shared memory; list the buffer in 'workgroup(...)'")


def _functions_of_threads(module: Operation) -> list[func.FuncOp]:
    """The functions that ask which thread runs them or meet other threads, and their callers."""
    functions = module.find(func.FuncOp)
    found = [f for f in functions if any(map(gpu.depends_on_thread, f.walk()))]
    for callee in found:  # grows as it goes
        for caller in functions:
            calls = (call.callee for call in caller.find(func.CallOp))
            if caller not in found and callee.sym_name in calls:
                found.append(caller)
        for address in module.find(func.ConstantOp):
            if address.value == callee.sym_name:
                raise address.error("takes the address of a function that depends on its thread")
    return found


def _inline_functions_of_threads(kernel: gpu.FuncOp) -> None:
    module = kernel.parent_op
    assert isinstance(module, gpu.ModuleOp)
    wanted = {function.sym_name: function for function in _functions_of_threads(module)}
    for _ in wanted:  # only a cycle is deeper than this
        for call in kernel.find(func.CallOp):
            if call.callee in wanted:
                inline_call(call, wanted[call.callee])
    for call in kernel.find(func.CallOp):
        if call.callee in wanted:
            raise call.error("is recursive or nested too deeply, yet depends on its thread")


@_expansions(gpu.GlobalIdOp)
def _global_id(op: gpu.GlobalIdOp, r: Rewriter) -> None:
    kinds = (gpu.BlockIdOp, gpu.BlockDimOp, gpu.ThreadIdOp)
    block, size, thread = (Natural(r, r.value(kind(op.dimension))) for kind in kinds)
    r.replace(op, (block * size + thread).value)


@_expansions(gpu.LaneIdOp)
def _lane_id(op: gpu.LaneIdOp, r: Rewriter) -> None:
    r.replace(op, (thread_number(r) % gpu.WARP_SIZE).value)


@_expansions(gpu.SubgroupIdOp)
def _subgroup_id(op: gpu.SubgroupIdOp, r: Rewriter) -> None:
    r.replace(op, (thread_number(r) // gpu.WARP_SIZE).value)


@_expansions(gpu.SubgroupSizeOp)
def _subgroup_size(op: gpu.SubgroupSizeOp, r: Rewriter) -> None:
    r.replace(op, arith.index_value(r, gpu.WARP_SIZE))


@_expansions(gpu.NumSubgroupsOp)
def _num_subgroups(op: gpu.NumSubgroupsOp, r: Rewriter) -> None:
    r.replace(op, thread_count(r).ceildiv(gpu.WARP_SIZE).value)


@_expansions(gpu.SubgroupReduceOp)
def _subgroup_reduce(op: gpu.SubgroupReduceOp, r: Rewriter) -> None:
    r.replace(op, reduce_by_shuffles(r, op))


@_expansions(gpu.ShuffleOp)
def _shuffle(op: gpu.ShuffleOp, r: Rewriter) -> None:
    """Lanes past the width may come here too, but must stay out of the exchange."""
    width = Natural(r, op.width).apply(arith.MinUIOp, _present_lanes(op, r)).value
    exchange = partial(_exchange, mode=op.mode, value=op.value, offset=op.offset, width=width)
    if constant_int(op.width) == gpu.WARP_SIZE:
        r.replace(op, exchange(r))
    else:
        takes_part = lane_number(r).compare("ult", width).value
        r.replace(op, if_else(r, takes_part, exchange, [op.value, takes_part]))


def _present_lanes(op: Operation, b: Builder) -> Value | int:
    kernel = op.enclosing(gpu.FuncOp)
    if kernel and kernel.known_block_size and prod(kernel.known_block_size) % gpu.WARP_SIZE == 0:
        return gpu.WARP_SIZE
    first = thread_number(b) & -gpu.WARP_SIZE
    return index_cast(b, warp_width(first.value, thread_count(b)).value, I32)


def _exchange(b: Builder, mode: str, value: Value, offset: Value, width: Value) -> list[Value]:
    """The results of a shuffle in a lane below `width`. One that has no source keeps its value."""
    lane = lane_number(b)
    source = (
        lane.apply(_SOURCE_LANES[mode], offset) if mode in _SOURCE_LANES else Natural(b, offset)
    )
    valid = source.compare("ult", width)
    return [
        b.value(gpu.ShuffleOp("idx", value, valid.select(source, lane).value, width)),
        valid.value,
    ]


@_expansions(gpu.AllReduceOp)
def _all_reduce(op: gpu.AllReduceOp, r: Rewriter) -> None:
    """Each warp reduces as a tree and leaves its total in workgroup memory, for all to combine."""
    kernel = op.enclosing(gpu.FuncOp)
    if kernel is None:
        raise op.error("cannot stand in the body of another")
    totals = kernel.add_workgroup_buffer(
        MemRefType((_MOST_WARPS,), op.value.type, None, gpu.WORKGROUP)
    )
    total = first_lane_total(r, op.value, partial(_combine, op))
    first = if_then(r, (lane_number(r) == 0).value)
    first.insert(memref.StoreOp(total, totals, [first.value(gpu.SubgroupIdOp())]))
    r.insert(gpu.BarrierOp())
    start = r.value(memref.LoadOp(totals, [arith.constant(r, INDEX, 0)]))
    warps = for_range(r, 1, r.value(gpu.NumSubgroupsOp()), inits=[start])
    term = warps.b.value(memref.LoadOp(totals, warps.counters))
    r.insert(gpu.BarrierOp())  # in a loop, the next trip writes the totals again
    r.replace(op, warps.carry_on(_combine(op, warps.carried[0], term, warps.b)))


def _combine(op: gpu.AllReduceOp, lhs: Value, rhs: Value, r: Rewriter) -> Sequence[Value]:
    if op.kind is not None:
        return combine_by(op.kind, lhs, rhs, r)
    body = bound_copy(op.body, (lhs, rhs))
    for end in (block.terminator for block in body.blocks):
        if isinstance(end, gpu.YieldOp):
            r.replace(end, scf.YieldOp(end.operands))
    return r.insert(scf.ExecuteRegionOp.create((), [lhs.type], regions=[body])).results
