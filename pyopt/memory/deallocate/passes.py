"""The passes that free buffers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.build.buffers import copy_of
from pyopt.dialects import bufferization, func, memref
from pyopt.ir import ANY_MEMREF, CallLike, Operation, Rewriter, Value
from pyopt.lowering.expansions import expand_realloc
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.memory.deallocate.lending import lend_to_callees
from pyopt.memory.deallocate.origins import Origins
from pyopt.memory.deallocate.ownership import Deallocator
from pyopt.passes import CompileOptions, register_pass, run_pipeline
from pyopt.passes.dead_blocks import simplify_control_flow


def deallocate(
    root: Operation, buffers: Iterable[Value], returned: Mapping[func.FuncOp, Collection[int]]
) -> None:
    """Frees `buffers`, except where a function hands one over as a result in `returned`."""
    candidates, returned = dict.fromkeys(buffers), dict(returned)
    origins = Origins(root, candidates, lend_to_callees(root, candidates, returned))
    for function in root.find(func.FuncOp):
        Deallocator(function, origins, returned.get(function, ())).run()
    # They stayed until now as uses, so that no buffer goes sooner than the program lets it.
    for op in origins.superseded:
        if isinstance(op, memref.ReallocOp):
            expand_realloc(op, Rewriter.before(op), frees=False)
        else:
            op.erase()
    if origins.superseded:
        legalize_affine(root)


@register_pass("convert-bufferization-to-memref")
def lower_clones(root: Operation, options: CompileOptions) -> None:
    """Replace each `bufferization.clone` with an allocation and a copy."""
    for op in root.find(bufferization.CloneOp):
        rewriter, type_ = Rewriter.before(op), op.result.type
        if type_ is not op.input.type and not memref.are_cast_compatible(op.input.type, type_):
            raise op.error(f"cannot give a copy of '{op.input.type}' the type '{type_}'")
        rewriter.replace(op, copy_of(rewriter, op.input, type_))


@register_pass("buffer-deallocation-pipeline")
def buffer_deallocation_pipeline(
    root: Operation,
    options: CompileOptions,
    *,
    private_function_dynamic_ownership: Annotated[bool, "accepted; changes nothing"] = False,
) -> None:
    """Free every heap buffer that the program neither frees, stores nor returns, and tidy up."""
    free_buffers(root, options)
    run_pipeline(root, "cse,canonicalize", options)


@register_pass("ownership-based-buffer-deallocation")
def free_buffers(
    root: Operation,
    options: CompileOptions,
    *,
    private_function_dynamic_ownership: Annotated[bool, "accepted; changes nothing"] = False,
) -> None:
    """Free every heap buffer that the program neither frees, stores nor returns."""
    lower_clones(root, options)
    simplify_control_flow(root)
    makers = (
        op for op in root.walk() if isinstance(op, memref.AllocOp | memref.ReallocOp | CallLike)
    )
    buffers = [result for op in makers for result in op.results if is_memref(result)]
    returned = {
        function: [
            index
            for index, type_ in enumerate(function.function_type.results)
            if isinstance(type_, ANY_MEMREF)
        ]
        for function in root.find(func.FuncOp)
    }
    deallocate(root, buffers, returned)
