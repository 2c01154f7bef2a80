"""Turns a kernel into a function that runs its blocks one after the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.build.control import for_range
from pyopt.build.scalars import Natural, Scalar
from pyopt.build.threads import digits, warp_width
from pyopt.dialects import arith, cf, func, gpu, memref, scf
from pyopt.gpu.host.suspension import FINISHED, ThreadStates, make_resumable
from pyopt.ir import I1, INDEX, Builder, FunctionType, Region, Rewriter, Value

Positions = dict[type[gpu.AxisOp], Sequence[Value]]
# Inserts the code that runs the thread of a given number, up to its end or to where it must wait.
RunThread = Callable[[Builder, Value], None]


def grid_function(kernel: gpu.FuncOp) -> func.FuncOp:
    """Before the kernel's arguments it takes the sizes of grid, block and dynamic shared memory."""
    inputs = (*[INDEX] * 7, *kernel.function_type.inputs)
    function = func.FuncOp(kernel.sym_name, FunctionType(inputs, ()), private=True)
    function.loc = kernel.loc
    b = Builder(function.body.entry, loc=kernel.loc)
    grid, block = function.arguments[:3], function.arguments[3:6]
    shared = [b.value(memref.AllocOp(buffer.type)) for buffer in kernel.workgroup_buffers]
    for old, new in zip(kernel.entry.arguments, [*function.arguments[7:], *shared], strict=True):
        old.replace_uses_with(new)
    kernel.entry.erase_arguments(range(len(kernel.entry.arguments)))
    if dynamic := kernel.find(gpu.DynamicSharedMemoryOp):
        bytes_ = memref.AllocOp(
            dynamic[0].TYPE, [function.arguments[6]], alignment=dynamic[0].ALIGNMENT
        )
        shared.append(b.value(bytes_))
        for op in dynamic:
            Rewriter.before(op).replace(op, shared[-1])
    threads = Natural.product(b, block).value
    fits = Natural(b, threads).compare("ule", gpu.MOST_THREADS).value
    b.insert(cf.AssertOp(fits, f"a block cannot have more than {gpu.MOST_THREADS} threads"))
    b.anchor = b.insert(func.ReturnOp())
    blocks = for_range(b, 0, Natural.product(b, grid).value)
    waits = kernel.find(gpu.CollectiveOp)
    states = ThreadStates(b.at_op(blocks.ops[0]), b, threads) if waits else None
    positions: Positions = {gpu.GridDimOp: grid, gpu.BlockDimOp: block}
    positions[gpu.BlockIdOp] = digits(blocks.b, blocks.counter, grid)

    def run_thread(b: Builder, thread: Value) -> None:
        positions[gpu.ThreadIdOp] = digits(b, thread, block)
        body = _thread_body(b, kernel.body.take(), positions)
        if states is not None:
            make_resumable(body, states, thread)

    if states is None:
        each = for_range(blocks.b, 0, threads)
        run_thread(each.b, each.counter)
    else:
        _interleave(blocks.b, states, run_thread)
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
    each = for_range(b, 0, states.count)
    each.b.insert(memref.StoreOp(arith.index_value(each.b, 0), states.resume_points, each.counters))
    rounds = b.insert(scf.WhileOp((), ()))
    b.at(rounds.after_body).insert(scf.YieldOp())
    b = b.at(rounds.before_body)
    warps = for_range(b, 0, states.count, gpu.WARP_SIZE)
    _run_warp(warps.b, states, warps.counter, run_thread)
    search = for_range(b, 0, states.count, inits=[arith.constant(b, I1, 0)])
    point = Scalar(search.b, search.b.value(memref.LoadOp(states.resume_points, search.counters)))
    (is_any_waiting,) = search.carry_on([((point != FINISHED) | search.carried[0]).value])
    b.insert(scf.ConditionOp(is_any_waiting, ()))


def _run_warp(b: Builder, states: ThreadStates, first: Value, run_thread: RunThread) -> None:
    """Runs all its lanes, and then again those of each shuffle, which always include the first."""
    lanes = warp_width(first, Natural(b, states.count)).value
    steps = b.insert(scf.WhileOp([lanes], [INDEX]))
    b.at(steps.after_body).insert(scf.YieldOp(steps.after_body.arguments))
    b = b.at(steps.before_body)
    each = for_range(b, 0, steps.before_body.arguments[0])
    run_thread(each.b, (Natural(each.b, first) + each.counter).value)
    waiting = Natural(b, b.value(memref.LoadOp(states.widths, [first]))).minimum(lanes)
    b.insert(scf.ConditionOp((waiting > 0).value, [waiting.value]))
