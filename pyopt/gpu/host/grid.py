"""Turns a kernel into a function that runs its blocks one after the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.dialects import arith, cf, func, gpu, memref, scf
from pyopt.gpu.building import compare, compute, counted_loop, digits, product, repeat, warp_width
from pyopt.gpu.host.suspension import FINISHED, ThreadStates, make_resumable
from pyopt.ir import I1, INDEX, Builder, FunctionType, Region, Rewriter, Value

Positions = dict[type[gpu.AxisOp], Sequence[Value]]
# Inserts the code that runs the thread of a given number, up to its end or to where it must wait.
RunThread = Callable[[Builder, Value], None]


def grid_function(kernel: gpu.FuncOp) -> func.FuncOp:
    """It takes the sizes of the grid and of a block, and then the kernel's arguments."""
    inputs = (*[INDEX] * 6, *kernel.function_type.inputs)
    function = func.FuncOp(kernel.sym_name, FunctionType(inputs, ()), private=True)
    function.loc = kernel.loc
    b = Builder(function.body.entry, loc=kernel.loc)
    grid, block = function.arguments[:3], function.arguments[3:6]
    shared = [b.value(memref.AllocOp(buffer.type)) for buffer in kernel.workgroup_buffers]
    for old, new in zip(kernel.entry.arguments, [*function.arguments[6:], *shared], strict=True):
        old.replace_uses_with(new)
    kernel.entry.erase_arguments(range(len(kernel.entry.arguments)))
    threads = product(b, block)
    fits = compare(b, "ule", threads, gpu.MOST_THREADS)
    b.insert(cf.AssertOp(fits, f"a block cannot have more than {gpu.MOST_THREADS} threads"))
    b.anchor = b.insert(func.ReturnOp())
    blocks = counted_loop(b, 0, product(b, grid))
    states = (
        ThreadStates(Builder.before(blocks), b, threads) if kernel.find(gpu.CollectiveOp) else None
    )
    per_block = b.at(blocks.body)
    positions: Positions = {gpu.GridDimOp: grid, gpu.BlockDimOp: block}
    positions[gpu.BlockIdOp] = digits(per_block, blocks.induction_var, grid)

    def run_thread(b: Builder, thread: Value) -> None:
        positions[gpu.ThreadIdOp] = digits(b, thread, block)
        body = _thread_body(b, kernel.body.take(), positions)
        if states is not None:
            make_resumable(body, states, thread)

    if states is None:
        with repeat(per_block, threads) as (per_thread, thread):
            run_thread(per_thread, thread)
    else:
        _interleave(per_block, states, run_thread)
    per_block.insert(scf.YieldOp())
    for buffer in shared:
        b.insert(memref.DeallocOp(buffer))
    return function


def _thread_body(b: Builder, body: Region, positions: Positions) -> scf.ExecuteRegionOp:
    for op in body.walk():
        if isinstance(op, gpu.AxisOp):
            Rewriter.before(op).replace(op, positions[type(op)][gpu.AXES.index(op.dimension)])
        elif isinstance(op, gpu.ReturnOp):
            Rewriter.before(op).replace(op, scf.YieldOp())
    return b.insert(scf.ExecuteRegionOp.create(regions=[body]))


def _interleave(b: Builder, states: ThreadStates, run_thread: RunThread) -> None:
    """Each round takes every thread to its next barrier, until all have finished."""
    with repeat(b, states.count) as (each, thread):
        each.insert(memref.StoreOp(arith.index_value(each, 0), states.resume_points, [thread]))
    rounds = b.insert(scf.WhileOp((), ()))
    b.at(rounds.after_body).insert(scf.YieldOp())
    b = b.at(rounds.before_body)
    warps = counted_loop(b, 0, states.count, gpu.WARP_SIZE)
    _run_warp(b.at(warps.body), states, warps.induction_var, run_thread)
    b.at(warps.body).insert(scf.YieldOp())
    search = counted_loop(b, 0, states.count, inits=[arith.constant(b, I1, 0)])
    each = b.at(search.body)
    point = each.value(memref.LoadOp(states.resume_points, [search.induction_var]))
    is_waiting = compare(each, "ne", point, FINISHED)
    each.insert(scf.YieldOp([each.value(arith.OrIOp(search.iter_args[0], is_waiting))]))
    b.insert(scf.ConditionOp(search.result, ()))


def _run_warp(b: Builder, states: ThreadStates, first: Value, run_thread: RunThread) -> None:
    """Runs all its lanes, and then again those of each shuffle, which always include the first."""
    lanes = warp_width(b, first, states.count)
    steps = b.insert(scf.WhileOp([lanes], [INDEX]))
    b.at(steps.after_body).insert(scf.YieldOp(steps.after_body.arguments))
    b = b.at(steps.before_body)
    with repeat(b, steps.before_body.arguments[0]) as (each, lane):
        run_thread(each, compute(each, arith.AddIOp, first, lane))
    waiting = compute(b, arith.MinSIOp, b.value(memref.LoadOp(states.widths, [first])), lanes)
    b.insert(scf.ConditionOp(compare(b, "sgt", waiting, 0), [waiting]))
