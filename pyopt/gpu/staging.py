"""Brings to the device the host's buffers that a kernel is given."""

from __future__ import annotations

from collections.abc import Hashable

from pyopt.analysis.memory.aliasing import Aliases, is_memref, underlying, viewed_value
from pyopt.analysis.memory.spans import buffer_of
from pyopt.analysis.memory.summaries import written_arguments
from pyopt.dialects import arith, gpu, memref
from pyopt.dialects.arrays import sizes_of
from pyopt.ir import Builder, MemRefType, Operation, Rewriter, Symbols, Value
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
    for launch in root.find(gpu.LaunchFuncOp):
        kernel, operands = launch.find_kernel(symbols), launch.kernel_operands
        buffers = {
            number: buffer
            for number, value in enumerate(operands)
            if is_memref(value) and _is_on_host(buffer := underlying(value))
            if buffer_of(buffer) not in registered
            if not all(isinstance(user, memref.DimOp) for user in kernel.arguments[number].users)
        }
        if buffers:
            targets = (buffers[n] for n in written_arguments(kernel) if n in buffers)
            _stage(launch, buffers, {buffer_of(v) for v in targets if not aliases.is_constant(v)})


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
