"""The step that applies named sets of patterns."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import linalg, tensor, transform, vector
from pyopt.dialects.linalg.structured import shape_of
from pyopt.dialects.transform.pattern_sets import PREFIX
from pyopt.ir import Operation, OpTable, Pattern, Rewriter
from pyopt.lowering.vectors import lower_op, simplification
from pyopt.passes import run_pipeline
from pyopt.passes.greedy import apply_patterns
from pyopt.tiling.padding import decompose_pad, lower_pack, lower_unpack
from pyopt.tiling.scripts.interpreter import Interpreter, Ops, steps


def _table(pattern: Pattern, *classes: type[Operation]) -> OpTable[Pattern]:
    table: OpTable[Pattern] = OpTable()
    table(*classes)(pattern)
    return table


def _relayout_of_one_tile(op: linalg.PackOp | linalg.UnPackOp, r: Rewriter) -> bool:
    if any(size != 1 for size in shape_of(op.packed)[: len(op.outer_order)]):
        return False
    return bool(lower_pack(op, r) if isinstance(op, linalg.PackOp) else lower_unpack(op, r))


def _padding_with_one_value(op: tensor.PadOp, r: Rewriter) -> bool:
    return op.padding_value is not None and bool(decompose_pad(op, r))


_CANONICALIZING = (
    *("canonicalization", "linalg.tiling_canonicalization"),
    *("scf.for_loop_canonicalization", "tensor.fold_tensor_empty"),
)
_TABLES = {
    "linalg.decompose_pack_unpack": _table(_relayout_of_one_tile, linalg.RelayoutOp),
    "linalg.decompose_pad": _table(_padding_with_one_value, tensor.PadOp),
    "linalg.pad_vectorization": simplification.through_padding,
    "tensor.fold_tensor_subset_ops": simplification.through_slices,
    "tensor.fold_tensor_subset_ops_into_vector_transfers": simplification.through_slices,
    "vector.reduction_to_contract": simplification.into_contractions,
    "vector.transfer_permutation_patterns": simplification.without_permutations,
    "vector.lower_contraction": _table(lower_op, vector.ContractionOp),
    "vector.lower_multi_reduction": _table(lower_op, vector.MultiDimReductionOp),
    "vector.lower_outerproduct": _table(lower_op, vector.OuterProductOp),
    "vector.lower_transpose": _table(lower_op, vector.TransposeOp),
    "vector.lower_interleave": _table(lower_op, vector.InterleaveOp, vector.DeinterleaveOp),
    "vector.lower_transfer": _table(lower_op, vector.TransferOp),
    "vector.transfer_to_scf": _table(lower_op, vector.TransferOp),
}


@steps(transform.ApplyPatternsOp)
def apply_named_patterns(
    step: transform.ApplyPatternsOp, state: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    names = [op.name.removeprefix(PREFIX) for op in step.patterns.walk()]
    tables = [_TABLES[name] for name in names if name in _TABLES]
    canonicalizes = any(name in _CANONICALIZING for name in names)
    for op in operands[0]:
        with state.following_replacements(op):
            if canonicalizes:
                run_pipeline(op, "canonicalize", state.options)
            while (tables or not canonicalizes) and apply_patterns(op, *tables):
                run_pipeline(op, "canonicalize" * canonicalizes, state.options)
        run_pipeline(op, "cse" * step.apply_cse, state.options)
    return []
