"""Refuses the kernels that no driver would load, or that would overrun a thread's stack."""

from __future__ import annotations

from pyopt.analysis.memory.call_graph import callees_first
from pyopt.backend.llvm.types import size_of
from pyopt.dialects import func, gpu, memref
from pyopt.ir import MemRefType, Operation, Symbols, Type, static_product

_MOST_SHARED_BYTES = 48 << 10
_MOST_LOCAL_BYTES = 512 << 10
_MOST_PARAMETER_BYTES = 4096


def check_limits(kernel: gpu.FuncOp) -> None:
    symbols = Symbols()

    def callees(function: Operation) -> list[func.FuncOp]:
        return [func.find_function(op, op.callee, symbols) for op in function.find(func.CallOp)]

    reached, cycles = callees_first(callees(kernel), callees)
    for caller, _ in cycles:
        raise caller.error("is recursive, so a CUDA device cannot size its stack; write a loop")
    allocas = [op for function in (kernel, *reached) for op in function.find(memref.AllocaOp)]
    for op in allocas:
        if op.dynamic_sizes:
            raise op.error(
                "needs a static shape on a CUDA device, which sizes its stack in advance"
            )
    needs = {
        "workgroup memory": (
            sum(-(-_bytes_of(v.type) // 16) * 16 for v in kernel.workgroup_buffers),
            _MOST_SHARED_BYTES,
        ),
        "stack": (sum(_bytes_of(op.result.type) for op in allocas), _MOST_LOCAL_BYTES),
        "parameters": (_parameter_bytes(kernel), _MOST_PARAMETER_BYTES),
    }
    for what, (size, limit) in needs.items():
        if size > limit:
            raise kernel.error(f"needs {size} bytes of {what}, but CUDA allows {limit}")


def _bytes_of(type_: Type) -> int:
    assert isinstance(type_, MemRefType)
    return (static_product(type_.shape) or 0) * size_of(type_.element)


def _parameter_bytes(kernel: gpu.FuncOp) -> int:
    end = 0
    for type_ in kernel.function_type.inputs:
        size = size_of(type_)
        alignment = 8 if isinstance(type_, MemRefType) else min(size, 128)
        end += -end % alignment + size
    return end
