"""The offload-to-gpu pass."""

from __future__ import annotations

from typing import Annotated

from pyopt.analysis.aliasing import Aliases
from pyopt.dialects import func, gpu
from pyopt.gpu.offload.nests import DeviceNest
from pyopt.gpu.offload.planning import Kernel, plan
from pyopt.ir import ANY_TENSOR, MemRefType, Operation, Value, remark
from pyopt.loops import Nest
from pyopt.loops.analysis.sets import TooComplexError
from pyopt.loops.ir import Apply, Container, Node, subexpressions
from pyopt.loops.regions import find_nests, replace_run
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions, register_pass, run_pipeline

# They need the math library, which a device does not have.
HOST_ONLY_OPS = frozenset(
    {"arith.remf", "math.powf", "math.cbrt", "math.erf", "math.erfc", "math.log10", "math.atan2"}
    | {f"math.{name}" for name in ("tan", "sinh", "cosh")}
    | {f"math.a{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h")}
)
_LOWER_TENSORS = (
    "convert-elementwise-to-linalg,linalg-decompose,linalg-fuse-elementwise-ops{only-profitable},"
    "lower-tensors,convert-bufferization-to-memref"
)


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
    _lower_to_loops(root, options)
    for function in [f for f in root.find(func.FuncOp) if not f.enclosing(gpu.ModuleOp)]:
        is_resident = device_arguments and function.is_public and not function.is_declaration
        arguments = function.arguments if is_resident else []
        resident = [argument for argument in arguments if isinstance(argument.type, MemRefType)]
        views = [view for argument in resident for view in Aliases().views(argument)]
        for ops, nest in find_nests(function):
            if (reason := _offload(ops, nest, views)) and options.remarks:
                remark(ops[0].loc, f"these loops stay on the CPU: {reason}")
        _check_untouched_by_host(function, views)
    run_pipeline(root, "canonicalize,cse,eliminate-dead-stores,canonicalize", options)


def _lower_to_loops(root: Operation, options: CompileOptions) -> None:
    dialects = {op.dialect for op in root.walk()}
    has_tensors = any(isinstance(t, ANY_TENSOR) for op in root.walk() for t in op.result_types)
    steps = {
        "enzyme": "enzyme" in dialects,
        "inline{only-profitable}": True,
        # The functions that kernels call must be copied before their own loops become launches.
        "gpu-kernel-outlining": "gpu" in dialects,
        _LOWER_TENSORS: has_tensors,
        "convert-linalg-to-affine-loops": has_tensors or "linalg" in dialects,
        "stamp-fast-math": options.fast_math,
        "fold-memref-alias-ops{only-linear},canonicalize,cse": True,
        "affine-scalrep,eliminate-dead-stores": True,
    }
    run_pipeline(root, ",".join(step for step, is_needed in steps.items() if is_needed), options)


def _offload(ops: list[Operation], nest: Nest, resident: list[Value]) -> str | None:
    """Gives the reason if the nest stays as it is."""
    for statement in nest.root.statements:
        for expr in subexpressions([statement.target, statement.value]):
            if isinstance(expr, Apply) and expr.operator.op.name in HOST_ONLY_OPS:
                return f"'{expr.operator.op.name}' has no form on a device"
    kernels: dict[Node, Kernel] = {}
    try:
        planned = plan(normalize(nest.root), (), kernels)
    except TooComplexError:
        return "their dependences are too complex to analyze"
    assert isinstance(planned, Container)
    if not kernels and not any(array.source in resident for array in planned.arrays):
        return "none has enough iterations that may run in any order"
    replace_run(ops, nest, DeviceNest(planned, kernels, resident).emit)
    return None


def _check_untouched_by_host(function: func.FuncOp, resident: list[Value]) -> None:
    for user in (user for memref in resident for user in memref.users):
        is_on_device = user.dialect == "gpu" or user.enclosing(gpu.LaunchOp)
        if user.effects() and not is_on_device:
            raise user.error(
                f"would use an argument of '@{function.sym_name}' on the CPU, though it is in "
                "device memory; it must be part of a loop nest whose memrefs are 'llvm.noalias'"
            )
