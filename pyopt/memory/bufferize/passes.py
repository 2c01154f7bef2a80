"""The passes that turn tensors into buffers."""

from __future__ import annotations

from typing import Annotated

from pyopt.dialects import func, memref
from pyopt.ir import Operation, SymbolTable, is_trivially_dead
from pyopt.lowering.producers import lower_producer_ops
from pyopt.memory.bufferize import empties
from pyopt.memory.bufferize.functions import Handovers, bufferize, insert_copies
from pyopt.memory.bufferize.settings import Layouts, Settings
from pyopt.memory.deallocate.passes import deallocate
from pyopt.memory.hoisting import hoist_allocations
from pyopt.passes import CompileOptions, register_pass

_Ignored = Annotated[bool, "accepted; changes nothing"]


@register_pass("one-shot-bufferize")
def one_shot_bufferize(
    root: Operation,
    options: CompileOptions,
    *,
    bufferize_function_boundaries: Annotated[bool, "convert signatures and calls too"] = True,
    function_boundary_type_conversion: Annotated[Layouts, "of arguments"] = "infer-layout-map",
    allow_unknown_ops: Annotated[bool, "leave an op without a rule on tensors"] = False,
    unknown_type_conversion: Annotated[Layouts, "of what they give"] = "fully-dynamic-layout-map",
    copy_before_write: Annotated[bool, "write nothing in place"] = False,
    buffer_alignment: Annotated[int, "of new buffers in bytes; 0 for the default"] = 0,
    test_analysis_only: Annotated[bool, "only insert the copies, as `alloc_tensor`"] = False,
    print_conflicts: Annotated[bool, "give a remark for each copy"] = False,
    dialect_filter: Annotated[tuple[str, ...], "not supported; must be empty"] = (),
    dump_alias_sets: _Ignored = False,
    use_encoding_for_memory_space: _Ignored = False,
    allow_return_allocs_from_loops: _Ignored = True,
    check_parallel_regions: _Ignored = True,
    must_infer_memory_space: _Ignored = False,
    analysis_heuristic: Annotated[str, "accepted; changes nothing"] = "",
    analysis_fuzzer_seed: Annotated[int, "accepted; changes nothing"] = 0,
    no_analysis_func_filter: Annotated[tuple[str, ...], "functions that copy before a write"] = (),
) -> None:
    """Replace tensors with memrefs, writing in place wherever no later read conflicts."""
    if buffer_alignment.bit_count() > 1 or buffer_alignment < 0:
        raise root.error(f"cannot align buffers to {buffer_alignment} bytes: not a power of two")
    if dialect_filter:
        raise root.error("cannot be bufferized one dialect at a time; leave out 'dialect-filter'")
    lower_producer_ops(root, options)
    settings = Settings(
        bufferize_function_boundaries and isinstance(root, SymbolTable),
        function_boundary_type_conversion,
        allow_unknown_ops,
        unknown_type_conversion,
        copy_before_write,
        options.remarks or print_conflicts,
        no_analysis_func_filter,
    )
    if test_analysis_only:
        insert_copies(root, settings)
        return
    allocations, _ = _run(root, settings)
    for op in allocations:
        op.alignment = buffer_alignment or None


@register_pass("lower-tensors")
def lower_tensors(root: Operation, options: CompileOptions) -> None:
    """Bufferize, and free the buffers that this makes but none of the program's own."""
    settings = Settings(isinstance(root, SymbolTable), remarks=options.remarks)
    empties.repeat_shared_fills(root)
    allocations, handovers = _run(root, settings)
    hoist_allocations(allocations)
    buffers = [*(op.result for op in allocations), *handovers.received]
    deallocate(root, buffers, handovers.returned)


@register_pass("eliminate-empty-tensors")
def eliminate_empty_tensors(root: Operation, options: CompileOptions) -> None:
    """Compute a tensor in the slice that it is inserted into, and not in a `tensor.empty`."""
    for function in root.find(func.FuncOp):
        empties.eliminate_empty_tensors(function)


def _run(root: Operation, settings: Settings) -> tuple[list[memref.AllocOp], Handovers]:
    """Also gives the allocations that are new."""
    old = set(root.walk())
    handovers = bufferize(root, settings)
    for op in reversed(root.walk()):
        if op not in old and not op.regions and is_trivially_dead(op):
            op.erase()
    return [op for op in root.find(memref.AllocOp) if op not in old], handovers
