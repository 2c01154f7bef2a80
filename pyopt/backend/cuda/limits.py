"""Refuses the kernels that no driver would load, or that would overrun a thread's stack."""

from __future__ import annotations

from pyopt.analysis.memory.call_graph import callees_first
from pyopt.backend.llvm.types import size_of
from pyopt.backend.translation.lifetimes import may_escape
from pyopt.dialects import func, gpu, memref, scf
from pyopt.ir import (
    FunctionLike,
    LoopLike,
    MemRefType,
    Operation,
    Symbols,
    Type,
    constant_value,
    static_product,
    symbol_references,
)

_MOST_SHARED_BYTES = 48 << 10
_MOST_LOCAL_BYTES = 512 << 10
_MOST_PARAMETER_BYTES = 4096


def check_limits(kernel: gpu.FuncOp) -> None:
    symbols = Symbols()

    def callees(function: Operation) -> list[func.FuncOp]:
        """Also those that it may call by their address."""
        named = (
            symbols.lookup(op, name) for op in function.walk() for name in symbol_references(op)
        )
        return [symbol for symbol in named if isinstance(symbol, func.FuncOp)]

    reached, cycles = callees_first(callees(kernel), callees)
    for caller, _ in cycles:
        raise caller.error("is recursive, so a CUDA device cannot size its stack; write a loop")
    ops = [op for function in (kernel, *reached) for op in function.walk()]
    for op in ops:
        _check_stack_use(op)
    allocas = [op for op in ops if isinstance(op, memref.AllocaOp)]
    needs = {
        "workgroup memory": (_workgroup_bytes(kernel), _MOST_SHARED_BYTES),
        "stack": (sum(_bytes_of(op.result.type) for op in allocas), _MOST_LOCAL_BYTES),
        "parameters": (_parameter_bytes(kernel), _MOST_PARAMETER_BYTES),
    }
    for what, (size, limit) in needs.items():
        if size > limit:
            raise kernel.error(f"needs {size} bytes of {what}, but CUDA allows {limit}")


def _check_stack_use(op: Operation) -> None:
    if isinstance(op, memref.AllocaOp):
        is_dynamic, may_last = bool(op.dynamic_sizes), may_escape(op.result)
    elif op.name == "llvm.alloca":
        is_dynamic, may_last = constant_value(op.operands[0]) is None, True
    else:
        return
    if is_dynamic:
        raise op.error("needs a static shape on a CUDA device, which sizes its stack in advance")
    if may_last and _may_repeat(op):  # LLVM would give every trip the same memory
        raise op.error("may outlive a trip of a loop, so a CUDA device cannot size its stack")


def _may_repeat(op: Operation) -> bool:
    if isinstance(op, FunctionLike) or op.parent_op is None:
        return False
    is_loop = isinstance(op.parent_op, LoopLike | scf.WhileOp)
    return (
        is_loop
        or op.block not in (r.entry for r in op.parent_op.regions if r.blocks)
        or _may_repeat(op.parent_op)
    )


def spare_workgroup_bytes(kernel: gpu.FuncOp) -> int:
    """The dynamic shared memory that it may have without asking the driver for more."""
    return _MOST_SHARED_BYTES - _workgroup_bytes(kernel)


def _workgroup_bytes(kernel: gpu.FuncOp) -> int:
    return sum(-(-_bytes_of(buffer.type) // 16) * 16 for buffer in kernel.workgroup_buffers)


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
