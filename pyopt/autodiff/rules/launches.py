"""The derivative of a kernel is a kernel.

Tangents stand beside the primal ops. In reverse mode each thread of a second launch runs its primal
code again, on snapshots of the buffers, and then its own reverse, so that its tape stays with it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.analysis.memory.summaries import written_arguments
from pyopt.autodiff.prepare.threads import check_repeatable, keep_in_step, thread_function
from pyopt.autodiff.rules.accesses import add_number_atomically
from pyopt.autodiff.shared_bytes import extent_of, share_memory
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule
from pyopt.autodiff.sweeps.spares import laid_out_like
from pyopt.build.accesses import load, store
from pyopt.build.control import for_range
from pyopt.build.scalars import Natural, Scalar, index_cast
from pyopt.build.threads import digits, thread_count, thread_number
from pyopt.build.values import is_tensor
from pyopt.dialects import arith, cf, func, gpu, memref, vector
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.enzyme import Request
from pyopt.ir import (
    I32,
    Builder,
    ConstantLike,
    IndexedAccess,
    MemRefType,
    StoreLike,
    Type,
    Value,
    VectorType,
    element_type,
)
from pyopt.ir.nesting import captured_values


@tangent_rules(gpu.LaunchOp)
def _tangent(launch: gpu.LaunchOp, sweep: ForwardSweep) -> None:
    if sweep.shadows_only:
        return
    private = list(filter(sweep.wants, launch.private_buffers))
    for buffer in [*filter(sweep.wants, launch.workgroup_buffers), *private]:
        add = launch.entry.add_argument if buffer in private else launch.add_workgroup_buffer
        for lane in sweep.lanes:
            lane.tangents[buffer] = add(buffer.type)
    memory = _dynamic_memory(launch)
    if memory is None or not sweep.wants(memory):
        sweep.run(launch.entry)
        return
    own, *shadows = _divide_dynamic_memory(launch, launch, 1 + len(sweep.lanes))
    for lane, shadow in zip(sweep.lanes, shadows, strict=True):
        lane.tangents[memory] = shadow
    sweep.seeded.add(memory.defining_op)
    sweep.run(launch.entry)
    memory.replace_uses_with(own)


def _dynamic_memory(launch: gpu.LaunchOp) -> Value | None:
    return next((op.result for op in launch.find(gpu.DynamicSharedMemoryOp)), None)


def _divide_dynamic_memory(launch: gpu.LaunchOp, like: gpu.LaunchOp, count: int) -> list[Value]:
    """Gives `launch` so many times what `like` has, and a view of each part."""
    host, b = Builder.before(launch), Builder(launch.entry, launch.entry.first, launch.loc)
    whole = b.insert(gpu.DynamicSharedMemoryOp())
    size = index_cast(host, like.dynamic_shared_memory_size or arith.index_value(host, 0))
    stride = Natural(host, size).ceildiv(whole.ALIGNMENT) * whole.ALIGNMENT
    launch.dynamic_shared_memory_size = index_cast(host, (stride * count).value, I32)
    starts = [(stride * number).value for number in range(count)]
    return [b.value(memref.ViewOp(whole.result, start, whole.TYPE, [size])) for start in starts]


@adjoint_rule(gpu.LaunchOp)
def _adjoint(launch: gpu.LaunchOp, lane: AdjointLane) -> None:
    captured = [v for v in captured_values(launch) if not v.defined_by(ConstantLike)]
    if not any(map(lane.wants, captured)):
        return
    check_repeatable(launch, lane.context.callees)
    own = launch.entry.arguments[: launch.first_attribution + len(launch.workgroup_buffers)]
    inputs: list[Value] = [*captured, *own, *filter(None, [_dynamic_memory(launch)])]
    thread = thread_function(launch, inputs)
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
    shared, shadows = _block_memory(reverse, launch, lane)
    cleared = list(shadows.values())
    if (counts := keep_in_step(thread)) is not None:
        cleared.append(reverse.add_workgroup_buffer(counts.type))
        inputs.append(cleared[-1])
    _clear_together(Builder(reverse.entry, loc=launch.loc), cleared)
    _call_reverse(reverse, thread, inputs, given | shared, shadows | sums, lane)
    thread.erase()
    for value, cell in sums.items():
        lane.add(value, _total(b, cell, value.type))
    for buffer in (*allocations, *sums.values()):
        b.insert(gpu.DeallocOp(buffer))


def _block_memory(
    reverse: gpu.LaunchOp, launch: gpu.LaunchOp, lane: AdjointLane
) -> tuple[dict[Value, Value], dict[Value, Value]]:
    """Gives `reverse` a stand-in for each buffer that a block shares, and its shadow."""
    buffers = list[Value](launch.workgroup_buffers)
    shared = {v: reverse.add_workgroup_buffer(v.type) for v in buffers}
    shadows = {v: reverse.add_workgroup_buffer(v.type) for v in filter(lane.wants, buffers)}
    if (memory := _dynamic_memory(launch)) is not None:
        shared[memory], *shadow = _divide_dynamic_memory(reverse, launch, 1 + lane.wants(memory))
        shadows |= zip([memory], shadow, strict=False)
    return shared, shadows


def _call_reverse(
    launch: gpu.LaunchOp,
    thread: func.FuncOp,
    inputs: Sequence[Value],
    given: Mapping[Value, Value],
    own_shadows: Mapping[Value, Value],
    lane: AdjointLane,
) -> None:
    """`own_shadows` has those of workgroup memory, and a cell for each active number."""
    b, operands, kinds = Builder(launch.entry, loc=launch.loc), [], []
    for value in inputs:
        operands.append(given.get(value, value))
        if not lane.wants(value):
            kinds.append("enzyme_const")
        elif is_memref(value):
            kinds.append("enzyme_dup")
            operands.append(own_shadows.get(value) or lane.shadows[value])
        else:
            kinds.append("enzyme_active")
    strong_zero = lane.context.request.strong_zero
    request = Request("reverse", tuple(kinds), (), 1, strong_zero, atomic_add=True, in_kernel=True)
    derivative = lane.context.library.derivative(thread, request, thread)
    call = func.CallOp(derivative.sym_name, operands, derivative.function_type.results)
    cells = (cell for value, cell in own_shadows.items() if not is_memref(value))
    for cell, term in zip(cells, b.insert(call).results, strict=True):
        for position, at in _elements(b, cell):
            part = (
                b.value(vector.ExtractOp(term, position))
                if isinstance(term.type, VectorType)
                else term
            )
            add_number_atomically(b, part, cell, at)
    b.insert(gpu.TerminatorOp())


def _clear_together(b: Builder, buffers: Sequence[Value]) -> None:
    """Each thread of the block takes a share."""
    for buffer in buffers:
        sizes = [arith.index_value(b, size) for size in reversed(sizes_of(b, buffer))]
        count = Natural.product(b, sizes).value
        each = for_range(b, thread_number(b).value, count, thread_count(b).value)
        zero = arith.constant(each.b, buffer.type_as(MemRefType).element, 0)
        each.b.insert(memref.StoreOp(zero, buffer, digits(each.b, each.counter, sizes)[::-1]))
    if buffers:
        b.insert(gpu.BarrierOp())


def _new_sum(b: Builder, value: Value, launch: gpu.LaunchOp) -> Value:
    """A cell that both sides reach, for the gradient of a number or vector that all threads use."""
    if is_tensor(value):
        raise launch.error(f"cannot be differentiated for a '{value.type}'; pass it in a memref")
    shape = value.type.shape if isinstance(value.type, VectorType) else ()
    allocation = b.insert(gpu.AllocOp(MemRefType(shape, element_type(value.type))))
    allocation.host_shared = True
    for _, at in _elements(b, allocation.memref):
        store(b, arith.constant(b, element_type(value.type), 0), allocation.memref, *at)
    return allocation.memref


def _elements(b: Builder, cell: Value) -> Iterator[tuple[Sequence[int], Sequence[Value]]]:
    """Each position, as numbers and as indices."""
    for position in product(*map(range, cell.type_as(MemRefType).static_shape)):
        yield position, [arith.index_value(b, n) for n in position]


def _total(b: Builder, cell: Value, type_: Type) -> Value:
    numbers = [load(b, cell, *at) for _, at in _elements(b, cell)]
    return (
        b.value(vector.FromElementsOp(type_, numbers))
        if isinstance(type_, VectorType)
        else numbers[0]
    )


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
