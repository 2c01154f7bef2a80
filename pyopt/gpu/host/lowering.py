"""Replaces the host's gpu ops by plain ones that run in program order, as every token allows."""

from __future__ import annotations

from pyopt.build.scalars import index_cast
from pyopt.dialects import arith, builtin, func, gpu, memref
from pyopt.gpu.host.copies import write_on_cpu
from pyopt.gpu.host.grid import grid_function
from pyopt.ir import (
    INDEX,
    Builder,
    FunctionLike,
    FunctionType,
    Operation,
    Rewriter,
    Symbol,
    SymbolRefAttr,
    Symbols,
    Type,
    Value,
)
from pyopt.ir.nesting import defined_values
from pyopt.passes import CompileOptions, register_pass, run_pipeline


@register_pass("convert-gpu-to-host")
def convert_gpu_to_host(root: Operation, options: CompileOptions) -> None:
    """Turn kernels into functions that loop over their grid, and device memory into the heap."""
    run_pipeline(root, "gpu-kernel-outlining,gpu-expand-ops", options)
    symbols = Symbols()
    launches = {op: op.find_kernel(symbols) for op in root.find(gpu.LaunchFuncOp)}
    functions: dict[FunctionLike, func.FuncOp] = {}
    for module in root.find(gpu.ModuleOp):
        for kernel in module.find(gpu.FuncOp):
            functions[kernel] = Builder.before(kernel).insert(grid_function(kernel))
            kernel.erase()
        _dissolve(module, symbols)
    for op in root.walk():
        if isinstance(op, gpu.LaunchFuncOp):
            if launches[op] not in functions:
                raise op.error("can only launch a 'gpu.func'")
            _call(op, functions[launches[op]])
        elif isinstance(op, gpu.AsyncOp):
            _run_at_once(op)
        elif isinstance(op, gpu.HostRegisterOp | gpu.HostUnregisterOp):
            op.erase()
        elif isinstance(op, builtin.ModuleOp):
            op.attributes.pop(gpu.CONTAINER_MODULE, None)
    _retype_tokens(root)


def _dissolve(module: gpu.ModuleOp, symbols: Symbols) -> None:
    """Moves its symbols to the module around it, under names that are free there."""
    parent, ops, renamed = module.enclosing(builtin.ModuleOp), module.walk(), {}
    if parent is None:
        raise module.error("must be in a 'builtin.module'")
    for symbol in module.body.ops:
        if not isinstance(symbol, Symbol):
            raise symbol.error("cannot be compiled to native code outside a function")
        name, symbol.sym_visibility = symbol.sym_name, "private"
        is_external = isinstance(symbol, func.FuncOp | memref.GlobalOp) and symbol.is_declaration
        if not is_external:
            symbol.sym_name = f"{module.sym_name}.{name}"
        if not is_external or name not in symbols.table(parent):
            symbols.add(parent, symbol.detach(), module)
        renamed[SymbolRefAttr(name)] = SymbolRefAttr(symbol.sym_name)
    for op in ops:
        for key, value in op.attributes.items():
            if isinstance(value, SymbolRefAttr):
                op.attributes[key] = renamed.get(value, value)
    module.erase()


def _finish(op: gpu.AsyncOp, r: Rewriter, *results: Value) -> None:
    r.replace(op, [*results, arith.index_value(r, 0)] if op.token else results)


def _call(op: gpu.LaunchFuncOp, function: func.FuncOp) -> None:
    r = Rewriter.before(op)
    shared = op.dynamic_shared_memory_size or arith.index_value(r, 0)
    sizes = [index_cast(r, size) for size in (*op.grid_size, *op.block_size, shared)]
    r.insert(func.CallOp(function.sym_name, [*sizes, *op.kernel_operands], ()))
    _finish(op, r)


def _run_at_once(op: gpu.AsyncOp) -> None:
    r, results = Rewriter.before(op), []
    if isinstance(op, gpu.AllocOp):
        results = [r.value(memref.AllocOp(op.memref.type, op.dynamic_sizes, op.symbol_operands))]
    elif isinstance(op, gpu.DeallocOp):
        r.insert(memref.DeallocOp(op.memref))
    elif isinstance(op, gpu.MemcpyOp | gpu.MemsetOp):
        write_on_cpu(r, op)
    _finish(op, r, *results)


def _retype_tokens(root: Operation) -> None:
    """Tokens that pass through loops and calls go on as indices, which nothing reads."""

    def retyped(type_: Type) -> Type:
        if isinstance(type_, FunctionType):
            return FunctionType(
                tuple(map(retyped, type_.inputs)), tuple(map(retyped, type_.results))
            )
        return INDEX if type_ is gpu.TOKEN else type_

    for op in root.walk():
        for value in defined_values(op):
            value.type = retyped(value.type)
        if isinstance(op, FunctionLike):
            op.attributes["function_type"] = retyped(op.function_type)
