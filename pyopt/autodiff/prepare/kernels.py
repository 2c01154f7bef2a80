"""Leaves a function's kernels as `gpu.launch` ops of one block, and all its gpu ops blocking."""

from __future__ import annotations

from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.marks import is_inactive
from pyopt.autodiff.prepare.calls import inline
from pyopt.build.scalars import index_cast
from pyopt.dialects import func, gpu, memref, scf
from pyopt.ir import (
    Block,
    Builder,
    Operation,
    Region,
    Rewriter,
    Symbol,
    SymbolRefAttr,
    Symbols,
)


def expose_kernels(function: func.FuncOp, callees: Callees) -> None:
    for step in function.find(gpu.AsyncOp):
        _wait_for(step)
    for call in function.find(gpu.LaunchFuncOp):
        _inline_kernel(call, callees)
    for launch in function.find(gpu.LaunchOp):
        if len(launch.body.blocks) > 1:
            _as_one_block(launch, launch.body.take(), keeps_arguments=True)
        _inline_functions_of_threads(launch, callees)
        launch.localize_workgroup_globals()
        _gather_dynamic_memory(launch)
        for op in launch.find(memref.GetGlobalOp):
            if not callees.global_named(op.global_name).constant:
                op.move_before(launch)


def _inline_functions_of_threads(launch: gpu.LaunchOp, callees: Callees) -> None:
    """Their workgroup memory needs shadows in the launch, and their barriers a mirror."""
    pending = launch.find(func.CallOp)
    for call in pending:  # grows as it goes
        callee = callees.callee(call)
        stays = callees.is_recursive(callee) or is_inactive(callee) or is_inactive(call)
        has_rule = any(callees.has_own_rule(callee, mode) for mode in ("forward", "reverse"))
        if not (stays or has_rule) and callees.runs(call, gpu.depends_on_thread):
            pending += (op for op in inline(call, callee) if isinstance(op, func.CallOp))


def _gather_dynamic_memory(launch: gpu.LaunchOp) -> None:
    """Under one name, ahead of all that uses it."""
    if found := launch.find(gpu.DynamicSharedMemoryOp):
        memory = Builder(launch.entry, launch.entry.first, launch.loc).value(
            gpu.DynamicSharedMemoryOp()
        )
        for op in found:
            Rewriter.before(op).replace(op, memory)


def _wait_for(op: gpu.AsyncOp) -> None:
    """Derivatives and snapshots then need no tokens of their own."""
    r = Rewriter.before(op)
    if isinstance(op, gpu.WaitOp) or not (op.token or op.async_dependencies):
        return
    r.insert(gpu.WaitOp(op.async_dependencies))
    op.async_dependencies = []
    if op.token:
        regions = [region.take() for region in op.regions]
        blocking = r.insert(op.recreate(op.operands, op.result_types[:-1], regions))
        r.replace(op, [*blocking.results, r.value(gpu.WaitOp(is_async=True))])


def _inline_kernel(call: gpu.LaunchFuncOp, callees: Callees) -> None:
    kernel, r = call.find_kernel(Symbols()), Rewriter.before(call)
    if not isinstance(kernel, gpu.FuncOp) or call.cluster_size:
        raise call.error("can only be differentiated for a 'gpu.func', and without clusters")
    grid, block = ([index_cast(r, n) for n in group] for group in (call.grid_size, call.block_size))
    launch, body = r.insert(gpu.LaunchOp(grid, block)), kernel.body.clone()
    launch.workgroup_count = kernel.workgroup_count
    launch.dynamic_shared_memory_size = call.dynamic_shared_memory_size
    attributions = body.entry.argument_types[kernel.first_attribution :]
    given = [*call.kernel_operands, *map(launch.entry.add_argument, attributions)]
    for argument, value in zip(body.entry.arguments, given, strict=True):
        argument.replace_uses_with(value)
    _as_one_block(launch, body, keeps_arguments=False)
    _import_symbols(launch, kernel, callees)
    r.erase(call)


def _as_one_block(launch: gpu.LaunchOp, body: Region, keeps_arguments: bool) -> None:
    """Puts `body` in the launch, inside an op whose branches can be given structure."""
    if keeps_arguments:
        entry = launch.body.add(Block(body.entry.argument_types))
        for old, new in zip(body.entry.arguments, entry.arguments, strict=True):
            old.replace_uses_with(new)
    body.entry.erase_arguments(range(len(body.entry.arguments)))
    for end in [block.terminator for block in body.blocks if not block.successors]:
        Rewriter.before(end).replace(end, scf.YieldOp())
    b = Builder(launch.entry, loc=launch.loc)
    b.insert(scf.ExecuteRegionOp.create(regions=[body]))
    b.insert(gpu.TerminatorOp())


def _import_symbols(user: Operation, kernel: gpu.FuncOp, callees: Callees) -> None:
    """Gives the host's module a copy of each function and global that came with `kernel`."""
    home, table = kernel.enclosing(gpu.ModuleOp), callees.symbols.table(callees.module)
    assert home is not None
    for op in user.walk():
        for key, value in op.attributes.items():
            found = isinstance(value, SymbolRefAttr) and Symbols().lookup(home, value)
            if not isinstance(found, Symbol):
                continue
            is_external = isinstance(found, func.FuncOp) and found.is_declaration
            name = found.sym_name if is_external else f"{home.sym_name}.{found.sym_name}"
            op.attributes[key] = SymbolRefAttr(name)
            if name not in table:
                copy = found.clone()
                copy.sym_name, copy.sym_visibility = name, "private"
                callees.symbols.add(callees.module, copy)
                _import_symbols(copy, kernel, callees)
