"""The lower-vector-ops pass."""

from __future__ import annotations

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
    for op in root.walk():
        is_on_tensor = isinstance(op, vector.MemoryOp) and isinstance(op.base.type, TensorType)
        if (lower := lowers.get(op)) is not None and not is_on_tensor:
            _check_unrollable(op)
            lower(op, Rewriter.before(op))


def _check_unrollable(op: Operation) -> None:
    for type_ in (*op.operand_types, *op.result_types):
        if isinstance(type_, VectorType) and type_.scalable_dims:
            raise op.error(f"uses the scalable type '{type_}', which has no native form")
        if isinstance(type_, VectorType) and type_.num_elements > _MOST_ELEMENTS:
            raise op.error(f"uses type '{type_}', of over {_MOST_ELEMENTS} elements")
