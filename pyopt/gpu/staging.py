"""Brings to the device the host's buffers that a kernel is given."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import product

from pyopt.analysis.memory.aliasing import Aliases, is_memref, underlying, viewed_value
from pyopt.analysis.memory.spans import buffer_of
from pyopt.analysis.memory.summaries import written_arguments
from pyopt.build.scalars import Scalar
from pyopt.dialects import arith, cf, gpu, memref
from pyopt.dialects.arrays import sizes_of
from pyopt.ir import (
    WRITE,
    Builder,
    LoadLike,
    MemRefType,
    Operation,
    Rewriter,
    StoreLike,
    Symbols,
    Value,
)
from pyopt.passes import CompileOptions, register_pass


@register_pass("gpu-stage-host-buffers")
def gpu_stage_host_buffers(root: Operation, options: CompileOptions) -> None:
    """Copy host buffers to the device for a kernel, and back, unless they are registered."""
    symbols, aliases = Symbols(), Aliases()
    registered = {
        buffer_of(buffer)
        for op in root.find(gpu.HostRegisterOp)
        for buffer in aliases.roots(op.value)
    }

    def needs_copy(buffer: Value) -> bool:
        """A loop or a branch may have chosen it among several."""
        is_dense = isinstance(buffer.type, MemRefType) and buffer.type.layout is None
        roots = _candidates(buffer, aliases) if is_dense else [buffer]
        return all(_is_on_host(root) and buffer_of(root) not in registered for root in roots)

    for launch in root.find(gpu.LaunchFuncOp):
        kernel, operands = launch.find_kernel(symbols), launch.kernel_operands
        buffers = {
            number: buffer
            for number, value in enumerate(operands)
            if is_memref(value) and needs_copy(buffer := underlying(value))
            if not all(isinstance(user, memref.DimOp) for user in kernel.arguments[number].users)
        }
        if buffers:
            targets = (buffers[n] for n in written_arguments(kernel) if n in buffers)
            written = {buffer_of(v): v for v in targets if not aliases.is_constant(v)}
            for a, b in product(written.values(), buffers.values()):
                if buffer_of(a) != buffer_of(b) and aliases.may_alias(a, b):
                    _assert_distinct(Builder.before(launch), a, b)
            _stage(launch, buffers, set(written))


def _assert_distinct(b: Builder, *buffers: Value) -> None:
    first, second = (Scalar(b, b.value(memref.ExtractAlignedPointerAsIndexOp(v))) for v in buffers)
    message = "a kernel that writes a host buffer under one of two names needs it registered"
    b.insert(cf.AssertOp((first != second).value, message))


def _candidates(buffer: Value, aliases: Aliases) -> list[Value]:
    """The buffers that it may be, also by way of a local table, such as a tape."""
    found: list[Value] = []
    for root in aliases.roots(buffer):
        load = root.defined_by(LoadLike)
        if load and aliases.is_local(table := underlying(load.accessed_memref)):
            writers = [op for view in aliases.views(table) for op in view.users if _writes(op)]
            if writers and all(isinstance(op, StoreLike) for op in writers):
                found += (r for op in writers for r in aliases.roots(op.operands[0]))
                continue
        found.append(root)
    return found


def _writes(op: Operation) -> bool:
    return any(kind is WRITE for kind, _ in op.effects())


def _is_on_host(buffer: Value) -> bool:
    return isinstance(buffer.defining_op, memref.AllocLikeOp | memref.GetGlobalOp)


def _stage(launch: gpu.LaunchFuncOp, buffers: dict[int, Value], written: set[Hashable]) -> None:
    """Whole buffers move, so that views which overlap still do."""
    r, operands = Rewriter.before(launch), list(launch.kernel_operands)
    r.insert(gpu.WaitOp(launch.async_dependencies))
    originals = {buffer_of(buffer): buffer for buffer in buffers.values()}
    copies = {key: _copy_in(r, buffer) for key, buffer in originals.items()}

    def on_device(view: Value) -> Value:
        if (source := viewed_value(view)) is None:
            return copies[buffer_of(view)]
        assert view.defining_op is not None
        return r.clone(view.defining_op, {source: on_device(source)}).result

    launch.kernel_operands = [on_device(v) if n in buffers else v for n, v in enumerate(operands)]
    after = Builder.after(launch)
    if launch.token:
        after.insert(gpu.WaitOp([launch.token]))
    for key, copy in copies.items():
        if key in written:
            after.insert(gpu.MemcpyOp(originals[key], copy))
        after.insert(gpu.DeallocOp(copy))


def _copy_in(b: Builder, buffer: Value) -> Value:
    type_, sizes = buffer.type_as(MemRefType), sizes_of(b, buffer)
    allocation = b.insert(
        gpu.AllocOp(type_, [arith.index_value(b, sizes[d]) for d in type_.dynamic_dims])
    )
    if original := buffer.defined_by(memref.AllocLikeOp):
        allocation.symbol_operands = original.symbol_operands
    b.insert(gpu.MemcpyOp(allocation.memref, buffer))
    return allocation.memref
