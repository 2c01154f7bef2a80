"""The transform ops that pad, vectorize, hoist and bufferize."""

from __future__ import annotations

from pyopt.dialects.transform.handles import HANDLE, TransformOp
from pyopt.dialects.transform.parameters import SIZE
from pyopt.dialects.transform.structured import ReplacesTarget, check_sizes
from pyopt.ir import (
    BOOL_ATTR,
    I1,
    I32,
    I64_ATTR,
    STATIC_INDICES,
    STRING_ATTR,
    Attr,
    Flag,
    Mixed,
    Operand,
    Operands,
    OptionalAttr,
    Result,
    TypedAttr,
    array_of,
    dense_array_of,
    instance_of,
    join_mixed,
    numbered_cases,
)

_COPIES = ("bufferization.materialize_in_destination", "linalg.copy", "none")
_LAYOUTS = numbered_cases("InferLayoutMap", "IdentityLayoutMap", "FullyDynamicLayoutMap", type_=I32)


class VectorizeOp(ReplacesTarget, name="transform.structured.vectorize"):
    """Rewrites each op as ops on vectors, masked where it is smaller than the sizes."""

    vector_sizes = Operands(SIZE)
    static_vector_sizes = Attr(STATIC_INDICES, default=(), stored=False)
    scalable_sizes = Attr(dense_array_of(I1), default=(), stored=False)

    @property
    def mixed_sizes(self) -> list[Mixed]:
        return join_mixed(self.static_vector_sizes, self.vector_sizes)

    def verify(self) -> None:
        check_sizes(self, self.static_vector_sizes, self.vector_sizes)
        if any(self.scalable_sizes):
            raise self.error("has scalable vector sizes, which are not supported")


class VectorizeChildrenOp(
    ReplacesTarget, name="transform.structured.vectorize_children_and_apply_patterns"
):
    """Vectorizes whatever it can inside each op, and tidies up."""

    vectorize_padding = Flag()
    keeps_reductions = Flag("disable_multi_reduction_to_contract_patterns")
    keeps_permutations = Flag("disable_transfer_permutation_map_lowering_patterns")
    transformed = Result(HANDLE)


class PadOp(ReplacesTarget, name="transform.structured.pad"):
    """Pads the operands of each op, so that some of its loops have static sizes."""

    pad_to_multiple_of = Operands(SIZE)
    static_pad_to_multiple_of = Attr(STATIC_INDICES, default=(), stored=False)
    padding_values = Attr(array_of(instance_of(TypedAttr)), default=(), stored=False)
    padding_dimensions = Attr(array_of(I64_ATTR), default=(), stored=False)
    copy_back_op = Attr(STRING_ATTR, default=_COPIES[0], stored=False)
    padded = Result(HANDLE)
    pad = Result(HANDLE)
    copy = Result(HANDLE)

    @property
    def mixed_multiples(self) -> list[Mixed]:
        return join_mixed(self.static_pad_to_multiple_of, self.pad_to_multiple_of)

    def verify(self) -> None:
        check_sizes(self, self.static_pad_to_multiple_of, self.pad_to_multiple_of)
        if self.copy_back_op not in _COPIES:
            raise self.error(f"expects 'copy_back_op' to be one of {', '.join(_COPIES)}")
        if str(self.attributes.get("transpose_paddings", "[]")).strip("[], "):
            raise self.error("has 'transpose_paddings', which are not supported")


class LowerPackOp(ReplacesTarget, name="transform.structured.lower_pack"):
    """Rewrites each `linalg.pack` as a padding, an expansion and a transpose."""

    pad_op = Result(HANDLE)
    expand_shape_op = Result(HANDLE)
    transpose_op = Result(HANDLE)


class LowerUnPackOp(ReplacesTarget, name="transform.structured.lower_unpack"):
    """Rewrites each `linalg.unpack` as a transpose, a collapse and a slice."""

    empty_op = Result(HANDLE)
    transpose_op = Result(HANDLE)
    collapse_shape_op = Result(HANDLE)
    extract_slice_op = Result(HANDLE)


class HoistTransfersOp(
    ReplacesTarget, name="transform.structured.hoist_redundant_vector_transfers"
):
    """Lets the loops in each op carry a vector that they read from a memref and write back."""

    transformed = Result(HANDLE)


class HoistSubsetsOp(TransformOp, name="transform.loop.hoist_loop_invariant_subsets"):
    """Lets each loop carry the part of a tensor that it updates, in place of the whole."""

    target = Operand(HANDLE)


class OneShotBufferizeOp(ReplacesTarget, name="transform.bufferization.one_shot_bufferize"):
    """Runs `--one-shot-bufferize` on each op."""

    layout = OptionalAttr(_LAYOUTS, "function_boundary_type_conversion")
    bufferize_function_boundaries = Attr(BOOL_ATTR, default=False, stored=False)
    allow_unknown_ops = Attr(BOOL_ATTR, default=False, stored=False)
    test_analysis_only = Attr(BOOL_ATTR, default=False, stored=False)
    print_conflicts = Attr(BOOL_ATTR, default=False, stored=False)
    transformed = Result(HANDLE)
