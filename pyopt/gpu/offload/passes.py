"""The offload-to-gpu pass."""

from __future__ import annotations

from typing import Annotated

from pyopt.analysis.sets import TooComplexError
from pyopt.dialects import func, gpu
from pyopt.gpu.offload.arguments import access_by_copies, argument_views
from pyopt.gpu.offload.nests import DeviceNest
from pyopt.gpu.offload.planning import GridNest, plan
from pyopt.gpu.offload.preparation import atomics_as_reductions, lower_to_loops
from pyopt.ir import Operation, ParallelLike, Symbols, Value, remark
from pyopt.loops import Nest
from pyopt.loops.ir import Container, Node
from pyopt.loops.regions import find_nests, replace_run
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions, register_pass, run_pipeline


@register_pass("offload-to-gpu")
def offload_to_gpu(
    root: Operation,
    options: CompileOptions,
    *,
    device_arguments: Annotated[
        bool, "public functions get their memrefs in device memory"
    ] = False,
) -> None:
    """Run the loop nests that have parallel loops on the GPU, and keep their data there."""
    lower_to_loops(root, options)
    threaded = _called_from_parallel_loops(root)
    for function in root.find(func.FuncOp):
        if function.is_declaration or function.enclosing(gpu.ModuleOp):
            continue
        resident = argument_views(function) if device_arguments and function.is_public else []
        with atomics_as_reductions(function):
            for ops, nest in find_nests(function):
                # Threads that each copied a whole array back would undo each other's work.
                is_threaded = function in threaded or _is_in_parallel_loop(ops[0])
                reason = (
                    "they run inside a parallel loop"
                    if is_threaded
                    else _offload(ops, nest, resident)
                )
                if reason and options.remarks:
                    remark(ops[0].loc, f"these loops stay on the CPU: {reason}")
        access_by_copies(function, resident)
    run_pipeline(root, "canonicalize,cse,eliminate-dead-stores,canonicalize", options)


def _is_in_parallel_loop(op: Operation) -> bool:
    return any(isinstance(around, ParallelLike) for around in op.ancestors())


def _called_from_parallel_loops(root: Operation) -> list[func.FuncOp]:
    symbols, found = Symbols(), []
    calls = [call for call in root.find(func.CallOp) if _is_in_parallel_loop(call)]
    for call in calls:  # grows as it goes
        if (callee := func.find_function(call, call.callee, symbols)) not in found:
            found.append(callee)
            calls += callee.find(func.CallOp)
    return found


def _offload(ops: list[Operation], nest: Nest, resident: list[Value]) -> str | None:
    """Gives the reason if the nest stays as it is."""
    kernels: dict[Node, GridNest] = {}
    try:
        planned = plan(normalize(nest.root), (), kernels)
    except TooComplexError:
        return "their dependences are too complex to analyze"
    assert isinstance(planned, Container)
    if not kernels and not any(array.source in resident for array in planned.arrays):
        return "none has enough iterations that may run in any order"
    replace_run(ops, nest, DeviceNest(planned, kernels, resident).emit)
    return None
