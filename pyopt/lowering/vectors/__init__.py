"""The passes that lower vector ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

from pyopt.dialects import vector
from pyopt.ir import Operation, Rewriter, TensorType, VectorType
from pyopt.lowering.vectors import accesses, movement, reductions, transfers  # noqa: F401  (they register)
from pyopt.lowering.vectors.rows import lowers
from pyopt.passes import CompileOptions, register_pass

# Ops are unrolled in full, so this bounds the size of the output.
_MOST_ELEMENTS = 2**16 - 1


@register_pass("lower-vector-ops")
def lower_vector_ops(root: Operation, options: CompileOptions) -> None:
    """Rewrite contractions, transfers, transposes and n-D memory ops as simple ops on rows."""
    _lower_each(root.walk())


@register_pass("convert-vector-to-scf")
def convert_vector_to_scf(
    root: Operation,
    options: CompileOptions,
    *,
    target_rank: Annotated[int, "transfers of this rank or less stay, unless permuted"] = 1,
    full_unroll: Annotated[bool, "accepted; rows are always unrolled"] = False,
) -> None:
    """Rewrite n-D and permuted transfers on memrefs as loads and stores of rows or elements."""
    found = root.find(vector.TransferOp)
    _lower_each(t for t in found if t.vector_type.rank > target_rank or not t.is_minor_identity)


def _lower_each(ops: Iterable[Operation]) -> None:
    for op in ops:
        if lowers.get(op) is not None:
            lower_op(op, Rewriter.before(op))


def lower_op(op: Operation, rewriter: Rewriter) -> bool:
    """A pattern for any op that has a rule."""
    is_on_tensor = isinstance(op, vector.MemoryOp) and isinstance(op.base.type, TensorType)
    if (lower := lowers.get(op)) is not None and not is_on_tensor:
        _check_unrollable(op)
        lower(op, rewriter)
    return op.parent is None


def _check_unrollable(op: Operation) -> None:
    for type_ in (*op.operand_types, *op.result_types):
        if isinstance(type_, VectorType) and type_.scalable_dims:
            raise op.error(f"uses the scalable type '{type_}', which has no native form")
        if isinstance(type_, VectorType) and type_.num_elements > _MOST_ELEMENTS:
            raise op.error(f"uses type '{type_}', of over {_MOST_ELEMENTS} elements")
