"""Rewrites kernels to the few gpu ops that each target implements.

Those are the positions and sizes, `barrier`, `printf`, and an `idx` shuffle from a valid lane that
only its first `width` lanes run. The targets share this step, so they reduce in the same order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pyopt.build.control import for_range, if_else, if_then
from pyopt.build.scalars import Natural
from pyopt.build.threads import thread_count, thread_number, warp_width
from pyopt.dialects import arith, func, gpu, memref, scf
from pyopt.ir import (
    I32,
    INDEX,
    Builder,
    FloatType,
    MemRefType,
    Operation,
    OpTable,
    Rewriter,
    Value,
)
from pyopt.passes import CompileOptions, register_pass, run_pipeline
from pyopt.passes.inline import bound_copy, inline_call
from pyopt.passes.symbol_dce import unreachable_symbols

_MOST_WARPS = gpu.MOST_THREADS // gpu.WARP_SIZE
# The names of `arith.RMW_OPS` for the reductions that are called otherwise here.
_RMW_KINDS = {"minui": "minu", "minsi": "mins", "maxui": "maxu", "maxsi": "maxs"}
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
    for cls in (gpu.ShuffleOp, gpu.AllReduceOp, gpu.LaneIdOp, gpu.GlobalIdOp):
        for op in kernel.find(cls):
            _expansions.all(op)[0](op, Rewriter.before(op))


def _reject_workgroup_allocations(kernel: gpu.FuncOp) -> None:
    """Each thread would get a buffer of its own, where a barrier says that they mean to share."""
    for op in kernel.find(memref.AllocLikeOp) if kernel.find(gpu.BarrierOp) else ():
        if gpu.is_workgroup_memory(op.result.type):
            raise op.error("cannot give shared memory; list the buffer in 'workgroup(...)'")


def _depends_on_thread(op: Operation) -> bool:
    if isinstance(op, memref.GetGlobalOp):
        return gpu.is_workgroup_memory(op.result.type)
    return isinstance(op, gpu.AxisOp | gpu.LaneIdOp | gpu.CollectiveOp)


def _functions_of_threads(module: Operation) -> list[func.FuncOp]:
    """The functions that ask which thread runs them or meet other threads, and their callers."""
    functions = module.find(func.FuncOp)
    found = [f for f in functions if any(map(_depends_on_thread, f.walk()))]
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


@_expansions(gpu.ShuffleOp)
def _shuffle(op: gpu.ShuffleOp, r: Rewriter) -> None:
    """Lanes past the width may come here too, but must stay out of the exchange."""
    width = Natural(r, op.width).apply(arith.MinUIOp, gpu.WARP_SIZE).value
    takes_part = _lane(r).compare("ult", width).value
    exchange = partial(_exchange, mode=op.mode, value=op.value, offset=op.offset, width=width)
    r.replace(op, if_else(r, takes_part, exchange, [op.value, takes_part]))


def _lane(b: Builder) -> Natural:
    return Natural(b, b.value(arith.IndexCastOp(b.value(gpu.LaneIdOp()), I32)))


def _exchange(b: Builder, mode: str, value: Value, offset: Value, width: Value) -> list[Value]:
    """The results of a shuffle in a lane below `width`. One that has no source keeps its value."""
    lane = _lane(b)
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
    thread = thread_number(r)
    threads = thread_count(r)
    lane = thread % gpu.WARP_SIZE
    width = warp_width((thread - lane).value, threads)
    total = _warp_total(op, r, r.value(arith.IndexCastOp(width.value, I32)))
    warp = thread // gpu.WARP_SIZE
    if_then(r, (lane == 0).value).insert(memref.StoreOp(total, totals, [warp.value]))
    r.insert(gpu.BarrierOp())
    start = r.value(memref.LoadOp(totals, [arith.constant(r, INDEX, 0)]))
    warps = for_range(r, 1, threads.ceildiv(gpu.WARP_SIZE).value, inits=[start])
    term = warps.b.value(memref.LoadOp(totals, warps.counters))
    r.insert(gpu.BarrierOp())  # in a loop, the next trip writes the totals again
    r.replace(op, warps.carry_on(_combine(op, warps.carried[0], term, warps.b)))


def _warp_total(op: gpu.AllReduceOp, r: Rewriter, width: Value) -> Value:
    """Right in the first lane."""
    total, distance = op.value, gpu.WARP_SIZE
    while distance := distance // 2:
        other, valid = _exchange(r, "down", total, arith.constant(r, I32, distance), width)
        (total,) = if_else(r, valid, partial(_combine, op, total, other), [total])
    return total


def _combine(op: gpu.AllReduceOp, lhs: Value, rhs: Value, r: Rewriter) -> Sequence[Value]:
    if op.kind is not None:
        suffix = "f" if isinstance(lhs.type, FloatType) else "i"
        kind = _RMW_KINDS.get(op.kind, op.kind)
        combiner = arith.RMW_OPS.get(kind) or arith.RMW_OPS[kind + suffix]
        assert combiner is not None
        return r.insert(combiner(lhs, rhs)).results
    body = bound_copy(op.body, (lhs, rhs))
    for end in (block.terminator for block in body.blocks):
        if isinstance(end, gpu.YieldOp):
            r.replace(end, scf.YieldOp(end.operands))
    return r.insert(scf.ExecuteRegionOp.create((), [lhs.type], regions=[body])).results
