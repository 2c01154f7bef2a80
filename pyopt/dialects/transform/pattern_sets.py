"""The ops that name a set of patterns, inside `transform.apply_patterns`."""

from __future__ import annotations

from types import new_class

from pyopt.ir import BOOL_ATTR, I32, I64_ATTR, HasParent, OptionalAttr, numbered_cases


class PatternSetOp(HasParent):
    parents = ("transform.apply_patterns",)


class ApplyCanonicalizationPatternsOp(
    PatternSetOp, name="transform.apply_patterns.canonicalization"
):
    """Names the canonicalization patterns of all dialects."""


class ApplyTilingCanonicalizationPatternsOp(
    PatternSetOp, name="transform.apply_patterns.linalg.tiling_canonicalization"
):
    """Names the canonicalization patterns too, which include those that tidy up after tiling."""


def _strategy(*cases: str) -> dict[str, object]:
    """Each names pyopt's one lowering."""
    return {"lowering_strategy": OptionalAttr(numbered_cases(*cases, type_=I32))}


def _ranked(**others: object) -> dict[str, object]:
    return {"max_transfer_rank": OptionalAttr(I64_ATTR), **others}


_TRANSPOSES = _strategy("eltwise", "llvmintr", "shuffle_1d", "shuffle_16x16")
_DONE_BY_LOWERING = "Nothing: lowering to rows and to native code does this."
_SETS: dict[str, str] = {
    "scf.for_loop_canonicalization": "Names the canonicalization patterns, which include these.",
    "tensor.fold_tensor_empty": "Names the canonicalization patterns, which include these.",
    "linalg.decompose_pack_unpack": "Spells out the packing or unpacking of one tile.",
    "linalg.decompose_pad": "Rewrites a padding as a fill and an insertion.",
    "linalg.pad_vectorization": "Lets a vector read pad its own source.",
    "tensor.fold_tensor_subset_ops": "Lets vector reads and writes skip slices of tensors.",
    "tensor.fold_tensor_subset_ops_into_vector_transfers": "Lets transfers skip slices of tensors.",
    "vector.reduction_to_contract": "Rewrites sums of products as `vector.contract`.",
    "vector.transfer_permutation_patterns": "Takes transposes and broadcasts out of transfers.",
    "vector.lower_contraction": "Rewrites contractions as ops on rows.",
    "vector.lower_multi_reduction": "Rewrites reductions of several dimensions as ops on rows.",
    "vector.lower_outerproduct": "Rewrites outer products as ops on rows.",
    "vector.lower_transpose": "Rewrites transposes as shuffles.",
    "vector.lower_interleave": "Rewrites interleavings as shuffles.",
    "vector.lower_transfer": "Rewrites transfers on memrefs as loads and stores.",
    "vector.transfer_to_scf": "Rewrites transfers on memrefs as loads and stores.",
    **{
        f"vector.{name}": _DONE_BY_LOWERING
        for name in (
            *("cast_away_vector_leading_one_dim", "rewrite_narrow_types", "lower_broadcast"),
            *("lower_shape_cast", "lower_masks", "lower_masked_transfers", "lower_create_mask"),
        )
    },
}
_SETTINGS = {
    "vector.lower_contraction": _strategy("dot", "llvmintr", "outerproduct", "parallelarith"),
    "vector.lower_multi_reduction": _strategy("innerparallel", "innerreduction"),
    "vector.lower_transpose": _TRANSPOSES | {"avx2_lowering_strategy": OptionalAttr(BOOL_ATTR)},
    "vector.lower_transfer": _ranked(),
    "vector.transfer_to_scf": _ranked(full_unroll=OptionalAttr(BOOL_ATTR)),
}
PREFIX = "transform.apply_patterns."

for _name, _summary in _SETS.items():
    _members = {"__doc__": _summary, "__module__": __name__, **_SETTINGS.get(_name, {})}
    new_class(
        f"{_name.title().replace('_', '').replace('.', '')}PatternsOp",
        (PatternSetOp,),
        {"name": PREFIX + _name},
        lambda body: body.update(_members),  # noqa: B023  (it runs at once)
    )
