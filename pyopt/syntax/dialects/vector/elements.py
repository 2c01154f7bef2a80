"""Custom syntax of the vector ops that make vectors and move their elements."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.ir import Operation, Type
from pyopt.syntax import (
    Attrs,
    Reader,
    Token,
    TypeFrom,
    element_of,
    op_format,
    print_cast,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.vector.operands import expect_vector
from pyopt.syntax.rules.core import UNARY

_MOST_RESULTS = 2**20

shape("CAST_OP", vector.Conversion, vector.ExtractStridedSliceOp)(print_cast)


def _element_types(type_: Type) -> list[Type]:
    if (source := expect_vector(type_)).num_elements > _MOST_RESULTS:
        raise ValueError(f"cannot split a vector of more than {_MOST_RESULTS} elements")
    return [source.element] * source.num_elements


_INTO = "$attrs : type($value_to_store) into type($dest)"

op_format(
    "VECTOR_EXTRACT_OP",
    vector.ExtractOp,
    " $source[mixed($dynamic_position)]$attrs : type($result) from type($source)",
)
op_format(
    "VECTOR_INSERT_OP",
    vector.InsertOp,
    " $value_to_store, $dest [mixed($dynamic_position)]" + _INTO,
    result="dest",
)
op_format(
    "VECTOR_INSERT_SLICE_OP",
    vector.InsertStridedSliceOp,
    " $value_to_store, $dest" + _INTO,
    result="dest",
)
op_format(
    "VARIADIC_OP",
    vector.FromElementsOp,
    "{ $elements}$attrs : type($result)",
    elements=element_of("result"),
)
op_format("UNARY_OP", vector.ToElementsOp, UNARY, elements=TypeFrom("source", _element_types))
op_format("VARIADIC_OP", vector.CreateMaskOp, "{ $bounds}$attrs : type($result)")
op_format("VARIADIC_OP", vector.StepOp, "{ $operands}$attrs : type($result)")
op_format(
    "VECTOR_CONSTANT_MASK_OP", vector.ConstantMaskOp, " [$mask_dim_sizes]$attrs : type($result)"
)
op_format(
    "VECTOR_TRANSPOSE_OP",
    vector.TransposeOp,
    " $vector, [$permutation]$attrs : type($vector) to type($result)",
)
op_format(
    "VECTOR_INTERLEAVE_OP", vector.InterleaveOp, " $lhs, $rhs$attrs : type($lhs) -> type($result)"
)
op_format(
    "VECTOR_DEINTERLEAVE_OP",
    vector.DeinterleaveOp,
    " $source$attrs : type($source) -> type($res1)",
    res2="res1",
)
result_names.add(vector.DeinterleaveOp, lambda op: ["res1", "res2"])
op_format("VECTOR_SHUFFLE_OP", vector.ShuffleOp, " $v1, $v2 [$mask]$attrs : type($operands)")


@rule
def vector_shuffle_op(
    r: Reader,
    _: type,
    v1: Token,
    v2: Token,
    mask: list[int],
    attrs: Attrs,
    first: Type,
    second: Type,
) -> Operation:
    if not mask:
        raise ValueError("'vector.shuffle' op invalid mask length")
    return with_attrs(
        vector.ShuffleOp(r.use(v1, expect_vector(first)), r.use(v2, second), mask), attrs
    )
