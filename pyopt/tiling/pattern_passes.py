"""Passes that do to a whole module what a step of a script does to its handle."""

from __future__ import annotations

from typing import Annotated, Literal

from pyopt.dialects import scf, tensor, vector
from pyopt.ir import Operation, Rewriter
from pyopt.lowering.vectors import lower_op, simplification
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.greedy import apply_patterns
from pyopt.tiling.hoisting import hoist_subsets
from pyopt.tiling.padding import decompose_pad


@register_pass("convert-tensor-to-linalg")
def convert_tensor_to_linalg(root: Operation, options: CompileOptions) -> None:
    """Rewrite each tensor.pad with one value as a linalg.fill and an insertion."""
    for op in root.find(tensor.PadOp):
        if op.padding_value is not None:
            decompose_pad(op, Rewriter.before(op))


@register_pass("fold-tensor-subset-ops")
def fold_tensor_subset_ops(root: Operation, options: CompileOptions) -> None:
    """Let vector transfers read and write whole tensors, and not slices of them."""
    apply_patterns(root, simplification.through_slices)


@register_pass("loop-invariant-subset-hoisting")
def hoist_all_subsets(root: Operation, options: CompileOptions) -> None:
    """Let each scf.for carry the one part of a tensor that it updates, in place of the whole."""
    for loop in reversed(root.find(scf.ForOp)):
        hoist_subsets(loop)


@register_pass("lower-vector-multi-reduction")
def lower_multi_reductions(
    root: Operation,
    options: CompileOptions,
    *,
    lowering_strategy: Annotated[
        Literal["inner-parallel", "inner-reduction"], "accepted; there is one lowering"
    ] = "inner-parallel",
) -> None:
    """Rewrite each vector.multi_reduction as ops on rows."""
    for op in root.find(vector.MultiDimReductionOp):
        lower_op(op, Rewriter.before(op))
