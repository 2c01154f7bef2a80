"""The derivative of a kernel is a kernel.

Tangents stand beside the primal ops. In reverse mode each thread of a second launch runs its primal
code again, on snapshots of the buffers, and then its own reverse, so that its tape stays with it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, permutations

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.analysis.memory.summaries import written_arguments
from pyopt.autodiff.shared_bytes import extent_of, share_memory
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule
from pyopt.autodiff.sweeps.spares import laid_out_like
from pyopt.build.accesses import load, store
from pyopt.build.control import for_range
from pyopt.build.scalars import Natural, Scalar
from pyopt.build.threads import digits, thread_count, thread_number
from pyopt.dialects import arith, cf, func, gpu, memref
from pyopt.dialects.enzyme import Request
from pyopt.dialects.enzyme.atomics import AtomicUpdate
from pyopt.ir import (
    ANY_MEMREF,
    Builder,
    ConstantLike,
    FloatType,
    FunctionType,
    IndexedAccess,
    MemRefType,
    StoreLike,
    Value,
    element_type,
)
from pyopt.ir.nesting import captured_values

_ATOMIC_UPDATES = (memref.AtomicRMWOp, memref.GenericAtomicRMWOp, AtomicUpdate)


@tangent_rules(gpu.LaunchOp)
def _tangent(launch: gpu.LaunchOp, sweep: ForwardSweep) -> None:
    if sweep.shadows_only:
        return
    private = list(filter(sweep.wants, launch.private_buffers))
    for buffer in [*filter(sweep.wants, launch.workgroup_buffers), *private]:
        add = launch.entry.add_argument if buffer in private else launch.add_workgroup_buffer
        for lane in sweep.lanes:
            lane.tangents[buffer] = add(buffer.type)
    sweep.run(launch.entry)


@adjoint_rule(gpu.LaunchOp)
def _adjoint(launch: gpu.LaunchOp, lane: AdjointLane) -> None:
    captured = [v for v in captured_values(launch) if not v.defined_by(ConstantLike)]
    if not any(map(lane.wants, captured)):
        return
    _check_repeatable(launch, lane)
    own = launch.entry.arguments[: launch.first_attribution + len(launch.workgroup_buffers)]
    inputs = [*captured, *own]
    thread = _thread_function(launch, inputs)
    lane.context.callees.symbols.add(lane.context.callees.module, thread)
    written = [inputs[number] for number in sorted(written_arguments(thread))]
    _assert_apart(launch, [v for v in written if v in captured], captured, lane)
    b, allocations = lane.b, list[Value]()
    given: dict[Value, Value] = {
        buffer: _snapshot(launch, buffer, allocations)
        for buffer in filter(is_memref, captured)
        if buffer in written or not _survives(launch, buffer, lane)
    }
    sums = {v: _new_sum(b, v, launch) for v in captured if lane.wants(v) and not is_memref(v)}
    reverse = b.insert(gpu.LaunchOp(launch.grid_size, launch.block_size))
    given |= zip(own, reverse.entry.arguments[:12], strict=False)
    given |= {v: reverse.add_workgroup_buffer(v.type) for v in launch.workgroup_buffers}
    _call_reverse(reverse, thread, inputs, given, sums, lane)
    thread.erase()
    for value, cell in sums.items():
        lane.add(value, load(b, cell))
    for buffer in (*allocations, *sums.values()):
        b.insert(gpu.DeallocOp(buffer))


def _check_repeatable(launch: gpu.LaunchOp, lane: AdjointLane) -> None:
    if launch.cluster_size:
        raise launch.error("cannot be differentiated in reverse mode with clusters")
    for value in captured_values(launch):
        if isinstance(element_type(value.type), ANY_MEMREF):  # a snapshot would miss their elements
            raise launch.error(
                "cannot be differentiated in reverse mode, since it takes a memref of memrefs; "
                "load those before the launch"
            )
    called = map(lane.context.callees.ops_run_by, launch.find(func.CallOp))
    for op in chain(launch.walk(), *called):
        if isinstance(op, _ATOMIC_UPDATES) and not op.is_unused:
            raise op.error(
                "gives a value that depends on the order of the threads, which reverse mode cannot "
                "repeat; find it in a kernel of its own"
            )


def _thread_function(launch: gpu.LaunchOp, inputs: Sequence[Value]) -> func.FuncOp:
    """What one thread does, without printing again."""
    function = func.FuncOp("thread", FunctionType(tuple(v.type for v in inputs), ()), private=True)
    b, function.loc = Builder(function.body.entry, loc=launch.loc), launch.loc
    mapping: dict[Value, Value] = dict(zip(inputs, function.arguments, strict=True))
    for value in captured_values(launch):
        if constant := value.defined_by(ConstantLike):
            b.clone(constant, mapping)
    mapping |= {buffer: b.value(memref.AllocaOp(buffer.type)) for buffer in launch.private_buffers}
    b.clone_body(launch.entry, mapping)
    b.insert(func.ReturnOp())
    for output in function.find(gpu.PrintfOp):
        output.erase()
    return function


def _call_reverse(
    launch: gpu.LaunchOp,
    thread: func.FuncOp,
    inputs: Sequence[Value],
    given: Mapping[Value, Value],
    sums: Mapping[Value, Value],
    lane: AdjointLane,
) -> None:
    b, operands, kinds = Builder(launch.entry, loc=launch.loc), [], []
    for value in inputs:
        operands.append(given.get(value, value))
        if not lane.wants(value):
            kinds.append("enzyme_const")
        elif is_memref(value):
            kinds.append("enzyme_dup")
            operands.append(lane.shadows.get(value) or _shared_zeros(b, launch, value))
        else:
            kinds.append("enzyme_active")
    strong_zero = lane.context.request.strong_zero
    request = Request("reverse", tuple(kinds), (), 1, strong_zero, atomic_add=True, in_kernel=True)
    derivative = lane.context.library.derivative(thread, request, thread)
    call = func.CallOp(derivative.sym_name, operands, derivative.function_type.results)
    for cell, term in zip(sums.values(), b.insert(call).results, strict=True):
        b.insert(memref.AtomicRMWOp("addf", term, cell, []))
    b.insert(gpu.TerminatorOp())


def _shared_zeros(b: Builder, launch: gpu.LaunchOp, like: Value) -> Value:
    type_ = like.type_as(MemRefType)
    buffer = launch.add_workgroup_buffer(type_)
    sizes = [arith.index_value(b, size) for size in reversed(type_.static_shape)]
    count = Natural.product(b, sizes).value
    each = for_range(b, thread_number(b).value, count, thread_count(b).value)
    indices = digits(each.b, each.counter, sizes)[::-1]
    each.b.insert(memref.StoreOp(arith.constant(each.b, type_.element, 0), buffer, indices))
    b.insert(gpu.BarrierOp())
    return buffer


def _new_sum(b: Builder, value: Value, launch: gpu.LaunchOp) -> Value:
    """A cell that both sides reach, for the gradient of a number that all threads use."""
    if not isinstance(value.type, FloatType):
        raise launch.error(f"cannot be differentiated for a '{value.type}'; pass it in a memref")
    allocation = b.insert(gpu.AllocOp(MemRefType((), value.type)))
    allocation.host_shared = True
    store(b, arith.constant(b, value.type, 0), allocation.memref)
    return allocation.memref


def _survives(launch: gpu.LaunchOp, buffer: Value, lane: AdjointLane) -> bool:
    users = filter(launch.contains, buffer.users)
    is_direct = all(isinstance(user, IndexedAccess | memref.DimOp) for user in users)
    return is_direct and lane.sweep.memory.survives(launch, buffer)


def _is_read(launch: gpu.LaunchOp, buffer: Value) -> bool:
    users = filter(launch.contains, buffer.users)
    return not all(isinstance(user, StoreLike | memref.DimOp) for user in users)


def _snapshot(launch: gpu.LaunchOp, buffer: Value, allocations: list[Value]) -> Value:
    """Device memory in which the kernel finds what it did in `buffer`."""
    b = Builder.before(launch)
    if not isinstance(buffer.type, MemRefType):
        raise launch.error("cannot be differentiated on unranked memrefs; cast them first")
    copy, allocation = laid_out_like(b, buffer, lambda *like: b.value(gpu.AllocOp(*like)))
    if _is_read(launch, buffer):
        b.insert(gpu.MemcpyOp(copy, buffer))
    allocations.append(allocation)
    return copy


def _assert_apart(
    launch: gpu.LaunchOp, written: Sequence[Value], captured: Sequence[Value], lane: AdjointLane
) -> None:
    """In snapshots, a kernel would not read under one name what it has stored under another."""
    b, aliases = Builder.before(launch), Aliases()
    for target, source in permutations(filter(is_memref, captured), 2):
        if target in written and _is_read(launch, source) and aliases.may_alias(target, source):
            extents = extent_of(b, target), extent_of(b, source)
            is_shared = Scalar(b, share_memory(b, *extents, lane.context.library))
            message = "reverse mode needs the buffers of a kernel apart, if it writes one of them"
            b.insert(cf.AssertOp((~is_shared).value, message))
