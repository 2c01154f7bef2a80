"""The host's gpu ops, as calls of the CUDA driver."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pyopt.analysis.memory.aliasing import underlying
from pyopt.backend.abi.unranked import Unranked
from pyopt.backend.cuda.driver import Driver
from pyopt.backend.cuda.limits import spare_workgroup_bytes
from pyopt.backend.cuda.ptx import parameter_types
from pyopt.backend.llvm.code import Parts, Range
from pyopt.backend.llvm.constants import initializer
from pyopt.backend.llvm.types import UntranslatableError, size_of, storage_type
from pyopt.backend.llvm.values import NULL, Val, index, int32
from pyopt.backend.rules.memref.access import Runs, for_each_run, known_runs
from pyopt.backend.rules.memref.allocation import new_buffer, placed
from pyopt.backend.runtime.checks import check_equal
from pyopt.backend.runtime.faults import require
from pyopt.backend.translation.translator import Translator, translates
from pyopt.backend.translation.views import View, byte_count, store_element
from pyopt.dialects import gpu
from pyopt.ir import FloatAttr, IntegerAttr, MemRefType, Symbols, constant_value, element_type

_MEM_ATTACH_GLOBAL = int32(1)
_HOST_REGISTER_DEVICEMAP = int32(2)
_MAX_DYNAMIC_SHARED_SIZE = int32(8)


def _in_order(t: Translator, op: gpu.AsyncOp, work: Callable[[Driver, Val], object]) -> Parts:
    """Has `work` put on a stream, after the op's dependencies. Gives the token, or else waits."""
    if t.unit.target.is_device:
        raise UntranslatableError("cannot be compiled in a kernel")
    driver, tokens = Driver.for_op(t, op), t.each(op.async_dependencies)
    stream = driver.stream_after(tokens) if tokens or op.token else NULL
    work(driver, stream)
    if op.token:
        return [stream]
    driver.call("cuStreamSynchronize", stream)
    return []


@translates(gpu.WaitOp)
def _wait(t: Translator, op: gpu.WaitOp) -> Parts:
    return _in_order(t, op, lambda *_: None)


@translates(gpu.AllocOp)
def _alloc(t: Translator, op: gpu.AllocOp) -> Parts:
    view = new_buffer(t, op)
    parts: list[Val] = []
    size = t.intrinsic("umax", byte_count(t, view), index(1))  # the driver refuses an empty buffer

    def allocate(driver: Driver, stream: Val) -> None:
        if op.host_shared:
            pointer = driver.create("cuMemAllocManaged", size, _MEM_ATTACH_GLOBAL)
        elif op.token:
            pointer = driver.create("cuMemAllocFromPoolAsync", size, driver.memory_pool(), stream)
        else:
            pointer = driver.create("cuMemAlloc_v2", size)
        parts.extend(placed(t, view, pointer, pointer).parts)

    token = _in_order(t, op, allocate)
    return [*parts, *token]


@translates(gpu.DeallocOp)
def _dealloc(t: Translator, op: gpu.DeallocOp) -> Parts:
    def free(driver: Driver, stream: Val) -> None:
        pointer, origin = t.view(op.memref).allocated, underlying(op.memref).defined_by(gpu.AllocOp)
        if origin and origin.token and not origin.host_shared:
            driver.call("cuMemFreeAsync", pointer, stream)
            return
        if op.async_dependencies:
            driver.call("cuStreamSynchronize", stream)
        driver.call("cuMemFree_v2", pointer)

    return _in_order(t, op, free)


def _longest_runs(t: Translator, target: View, source: View) -> Runs:
    """A call of the driver is dear, so the strides decide at run time, by rows or by columns."""
    if target.type.strided_layout is None or source.type.strided_layout is None:
        return known_runs(t, target, source)
    run, counts, dims = index(1), list(source.sizes), range(source.type.rank)
    for dim in (*reversed(dims), *dims[1:]):
        follows = t.binary("and", *(t.compare("eq", v.strides[dim], run) for v in (source, target)))
        run = t.select(follows, t.multiply(run, counts[dim]), run)
        counts[dim] = t.select(follows, index(1), counts[dim])
    return Runs(counts, t.multiply(run, index(size_of(source.type.element))))


@translates(gpu.MemcpyOp)
def _memcpy(t: Translator, op: gpu.MemcpyOp) -> Parts:
    target, source = t.view(op.dst), t.view(op.src)
    check_equal(t, op, "size", source.sizes, target.sizes)

    def copy(driver: Driver, stream: Val) -> None:
        def copy_run(to: Val, from_: Val, size: Val) -> None:
            with t.when(t.compare("sgt", size, 0)):
                driver.call("cuMemcpyAsync", to, from_, size, stream)

        for_each_run(t, target, source, _longest_runs(t, target, source), copy_run)

    return _in_order(t, op, copy)


@translates(gpu.MemsetOp)
def _memset(t: Translator, op: gpu.MemsetOp) -> Parts:
    """By copies that double, since the driver fills neither host memory nor wide elements."""
    target, element = t.view(op.dst), op.value.type
    if element is not target.type.element:
        raise UntranslatableError("can only be compiled with a value of the element type")
    first, known = index(size_of(element)), constant_value(op.value)
    if not isinstance(known, IntegerAttr | FloatAttr):
        known, pattern = None, t.stack_slot(storage_type(element))
        store_element(t, element, t.values[op.value], pattern)
    else:
        pattern, data = t.unit.local_symbol("pattern"), initializer(MemRefType((), element), known)
        t.unit.definitions[pattern] = f"{pattern.ref} = private constant {data}"

    def fill_run(driver: Driver, stream: Val, start: Val, _: Val, size: Val) -> None:
        with t.when(t.compare("sgt", size, 0)):
            driver.call("cuMemcpyAsync", start, pattern, first, stream)
        header = t.label(["i64"])
        t.jump(header, [first])
        (filled,) = t.start(header)
        done = t.fork(t.compare("slt", filled, size))
        step = t.intrinsic("smin", filled, t.subtract(size, filled))
        driver.call("cuMemcpyAsync", t.advance(start, "i8", filled), start, step, stream)
        t.jump(header, [t.add(filled, step)])
        t.start(done)

    def fill(driver: Driver, stream: Val) -> None:
        runs = _longest_runs(t, target, target)
        for_each_run(t, target, target, runs, partial(fill_run, driver, stream))
        if known is None and op.token:  # the driver may read the slot until its copies are done
            driver.call("cuStreamSynchronize", stream)

    return _in_order(t, op, fill)


@translates(gpu.LaunchFuncOp)
def _launch(t: Translator, op: gpu.LaunchFuncOp) -> Parts:
    kernel = op.find_kernel(Symbols())
    if not isinstance(kernel, gpu.FuncOp) or op.async_object is not None:
        raise UntranslatableError(
            "can only be compiled for a 'gpu.func', and with no stream of its own"
        )
    slots = [
        t.spill([part if part.type == type_ else t.cast("zext", part, type_)])
        for value in op.kernel_operands
        for part, type_ in zip(t.values[value], parameter_types(value.type), strict=True)
    ]
    sizes = [t.resize(size, "i64") for size in t.each([*op.grid_size, *op.block_size])]
    least = largest = sizes[0]
    for size in sizes[1:]:
        least, largest = t.intrinsic("umin", least, size), t.intrinsic("umax", largest, size)
    require(t, op, t.compare("ult", largest, 2**31), "a grid cannot have the size %lld", largest)
    shared = t[op.dynamic_shared_memory_size] if op.dynamic_shared_memory_size else int32(0)

    def launch(driver: Driver, stream: Val) -> None:
        with t.when(t.compare("ne", least, 0)):  # the driver refuses a grid without threads
            shape = [t.resize(size, "i32") for size in sizes]
            parameters = t.spill(slots) if slots else NULL
            function = driver.function(kernel)
            if kernel.find(gpu.DynamicSharedMemoryOp):
                with t.when(t.compare("sgt", shared, spare_workgroup_bytes(kernel))):
                    driver.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE, shared)
            driver.call("cuLaunchKernel", function, *shape, shared, stream, parameters, NULL)

    return _in_order(t, op, launch)


def _memory_of(t: Translator, op: gpu.HostRegisterOp | gpu.HostUnregisterOp) -> tuple[Val, Val]:
    """The first address and the size in bytes of a buffer; 0 if it has no elements."""
    buffer, element = Unranked.of(t, op.value), element_type(op.value.type)

    def add_dimension(dim: Val, carried: Parts) -> Parts:
        size = t.load("i64", buffer.size_address(t, dim))
        reach = t.multiply(t.subtract(size, index(1)), t.load("i64", buffer.stride_address(t, dim)))
        return t.add(carried[0], reach), t.intrinsic("smin", carried[1], size)

    span, factor = t.loop(Range(index(0), buffer.rank), [index(1), index(1)], add_dimension)
    _, base, offset = buffer.header(t)
    start = t.advance(base, storage_type(element), offset)
    return start, t.product([span, factor, index(size_of(element))])


@translates(gpu.HostRegisterOp, gpu.HostUnregisterOp)
def _register(t: Translator, op: gpu.HostRegisterOp | gpu.HostUnregisterOp) -> None:
    driver, (start, size) = Driver.for_op(t, op), _memory_of(t, op)
    with t.when(t.compare("sgt", size, 0)):
        if isinstance(op, gpu.HostRegisterOp):
            driver.call("cuMemHostRegister_v2", start, size, _HOST_REGISTER_DEVICEMAP)
        else:
            driver.call("cuMemHostUnregister", start)
