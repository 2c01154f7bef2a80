"""Copies and fills that the CPU performs."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import underlying
from pyopt.build.control import ForNest
from pyopt.dialects import gpu, memref
from pyopt.dialects.arrays import sizes_of
from pyopt.ir import Builder, MemRefType, Operation
from pyopt.passes import CompileOptions, register_pass


@register_pass("gpu-lower-host-copies")
def gpu_lower_host_copies(root: Operation, options: CompileOptions) -> None:
    """Let the CPU do the blocking copies and fills that touch only its own buffers."""
    for op in root.walk():
        if isinstance(op, gpu.MemcpyOp | gpu.MemsetOp) and not (op.token or op.async_dependencies):
            buffers = [value for value in op.operands if isinstance(value.type, MemRefType)]
            if all(underlying(buffer).defined_by(memref.AllocLikeOp) for buffer in buffers):
                write_on_cpu(Builder.before(op), op)
                op.erase()


def write_on_cpu(b: Builder, op: gpu.MemcpyOp | gpu.MemsetOp) -> None:
    if isinstance(op, gpu.MemcpyOp):
        b.insert(memref.CopyOp(op.src, op.dst))
        return
    if op.value.type is not op.dst.type_as(MemRefType).element:
        raise op.error("can only be compiled with a value of the element type")
    nest = ForNest(b, [(0, size, 1) for size in sizes_of(b, op.dst)])
    nest.b.insert(memref.StoreOp(op.value, op.dst, nest.counters))
