"""Moves the body of each `gpu.launch` into a kernel of its own."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import Aliases, underlying
from pyopt.dialects import builtin, gpu, memref
from pyopt.ir import (
    UNIT,
    Builder,
    CallLike,
    ConstantLike,
    DictAttr,
    FunctionLike,
    FunctionType,
    MemRefType,
    Operation,
    Rewriter,
    Symbol,
    SymbolRefAttr,
    Symbols,
    Value,
    constant_int,
    symbol_references,
)
from pyopt.ir.nesting import captured_values
from pyopt.passes import CompileOptions, register_pass

# In the order of a launch's arguments.
_POSITIONS = (gpu.BlockIdOp, gpu.ThreadIdOp, gpu.GridDimOp, gpu.BlockDimOp)


@register_pass("gpu-kernel-outlining")
def gpu_kernel_outlining(root: Operation, options: CompileOptions) -> None:
    """Turn each gpu.launch into a kernel in a gpu.module, and a gpu.launch_func."""
    launches, symbols = root.find(gpu.LaunchOp), Symbols()
    for launch in launches:
        if launch.enclosing(gpu.DeviceCode) or launch.enclosing(gpu.ModuleOp):
            raise launch.error("cannot launch a kernel from device code")
        _hoist_mutable_globals(launch, symbols)
        _sink_constants(launch, symbols)
    aliases = Aliases()
    promises = [_argument_attributes(launch, aliases) for launch in launches]
    for launch, attributes in reversed(list(zip(launches, promises, strict=True))):
        _outline(launch, attributes, symbols)


def _is_mutable_global(symbol: Operation | None) -> bool:
    if not isinstance(symbol, memref.GlobalOp):
        return False
    return not symbol.constant and not gpu.is_workgroup_memory(symbol.type)


def _hoist_mutable_globals(launch: gpu.LaunchOp, symbols: Symbols) -> None:
    """A copy of one in the kernel's module would part ways with the original."""
    for op in launch.find(memref.GetGlobalOp):
        if _is_mutable_global(symbols.lookup(op, op.global_name)):
            op.move_before(launch)


def _sink_constants(launch: gpu.LaunchOp, symbols: Symbols) -> None:
    """Views of globals that the kernel has a copy of go too: the host's address is of no use."""

    def can_sink(value: Value) -> bool:
        if value.defining_op is None or value.defining_op.effects():
            return False
        if address := underlying(value).defined_by(memref.GetGlobalOp):
            symbol = symbols.lookup(address, address.global_name)
            is_defined = isinstance(symbol, memref.GlobalOp) and not symbol.is_declaration
            return is_defined and not _is_mutable_global(symbol)
        return value.defined_by(ConstantLike) is not None

    while sinking := list(filter(can_sink, captured_values(launch))):
        for value in reversed(sinking):
            assert value.defining_op is not None
            rewriter = Rewriter(launch.entry, launch.entry.first)  # ahead of all that may use it
            copy = rewriter.clone(value.defining_op).result
            rewriter.replace_uses(value, copy, lambda user: launch in user.ancestors())


def _argument_attributes(launch: gpu.LaunchOp, aliases: Aliases) -> list[DictAttr] | None:
    """Marks the buffers that no other argument overlaps, unless threads share data by barriers."""
    if any(isinstance(op, gpu.CollectiveOp | CallLike) for op in launch.walk()):
        return None
    captured = captured_values(launch)
    buffers = [value for value in captured if isinstance(value.type, MemRefType)]
    if any(isinstance(buffer.type_as(MemRefType).element, MemRefType) for buffer in buffers):
        return None
    alone = [a for a in buffers if not any(aliases.may_alias(a, b) for b in buffers if b is not a)]
    marks = [DictAttr.of({"llvm.noalias": UNIT} if value in alone else {}) for value in captured]
    return marks if alone else None


def _outline(launch: gpu.LaunchOp, arg_attrs: list[DictAttr] | None, symbols: Symbols) -> None:
    function, module = launch.enclosing(FunctionLike), launch.enclosing(builtin.ModuleOp)
    if function is None or module is None:
        raise launch.error("must be in a function in a module to be outlined")
    if any(argument.users for argument in launch.entry.arguments[12 : launch.first_attribution]):
        raise launch.error("cannot be outlined while it uses the position or size of a cluster")
    name, captured = f"{function.sym_name}_kernel", captured_values(launch)
    kernel = _kernel_from(launch, launch.function or name, captured)
    kernel.arg_attrs = None if arg_attrs is None else tuple(arg_attrs)
    container = symbols.lookup(launch, launch.module) if launch.module else None
    if not isinstance(container, gpu.ModuleOp):
        container = gpu.ModuleOp(launch.module or name)
        container.loc = launch.loc
        symbols.add(module, container, function.next)
    _copy_symbols(kernel, launch, container, symbols)
    symbols.add(container, kernel, container.body.first)
    module.attributes[gpu.CONTAINER_MODULE] = UNIT
    call = gpu.LaunchFuncOp.build(
        async_dependencies=launch.async_dependencies,
        async_token=launch.token and gpu.TOKEN,
        **launch.extents(
            grid=launch.grid_size, block=launch.block_size, cluster=launch.cluster_size
        ),
        dynamic_shared_memory_size=launch.dynamic_shared_memory_size,
        kernel=SymbolRefAttr(container.sym_name, (kernel.sym_name,)),
        kernel_operands=captured,
    )
    Rewriter.before(launch).replace(launch, call)


def _known_extents(sizes: Sequence[Value]) -> tuple[int, ...] | None:
    known = tuple(constant_int(size) or 0 for size in sizes)
    return known if all(0 < size < 2**31 for size in known) else None


def _kernel_from(launch: gpu.LaunchOp, name: str, captured: Sequence[Value]) -> gpu.FuncOp:
    kernel = gpu.FuncOp(name, FunctionType(tuple(value.type for value in captured), ()))
    kernel.loc, kernel.workgroup_count = launch.loc, len(launch.workgroup_buffers)
    kernel.known_block_size = _known_extents(launch.block_size)
    kernel.known_grid_size = _known_extents(launch.grid_size)
    mapping: dict[Value, Value] = dict(zip(captured, kernel.arguments, strict=True))
    builder = Builder(kernel.entry, loc=launch.loc)
    positions = [(cls, axis) for cls in _POSITIONS for axis in gpu.AXES]
    for (cls, axis), argument in zip(positions, launch.entry.arguments, strict=False):
        if argument.users:
            argument.replace_uses_with(builder.value(cls(axis)))
    for buffer in (*launch.workgroup_buffers, *launch.private_buffers):
        buffer.replace_uses_with(kernel.entry.add_argument(buffer.type, buffer.loc))
    first, *others = launch.body.take().blocks
    for op in first.ops:
        builder.insert(op.detach())
    for block in others:
        kernel.body.add(block)
    for op in kernel.walk():
        op.set_operands(mapping.get(value, value) for value in op.operands)
        if isinstance(op, gpu.TerminatorOp):
            Rewriter.before(op).replace(op, gpu.ReturnOp())
    return kernel


def _copy_symbols(
    kernel: gpu.FuncOp, launch: gpu.LaunchOp, container: gpu.ModuleOp, symbols: Symbols
) -> None:
    """Gives the kernel's module its own copy of each function and constant that it needs."""
    users: list[Operation] = [kernel]
    for user in users:  # grows as it goes
        references = [(op, name) for op in user.walk() for name in symbol_references(op)]
        for op, name in references:
            original = None if name.nested else symbols.lookup(launch, name)
            if _is_mutable_global(original):
                error = op.error("uses a mutable global in a function that a kernel calls")
                raise error.with_note(launch.loc, "pass it as an argument from this kernel")
            if isinstance(original, Symbol) and name.root not in symbols.table(container):
                users.append(copy := original.clone())
                copy.sym_visibility = "private"
                symbols.add(container, copy)
