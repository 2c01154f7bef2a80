"""Custom syntax of the tensor dialect."""

from __future__ import annotations

from pyopt.dialects import tensor
from pyopt.ir import Operation
from pyopt.syntax import element_of, op_format, print_cast, result_names, shape
from pyopt.syntax.dialects.slices import RESHAPE, SLICE, SOURCE_TO_RESULT
from pyopt.syntax.rules.core import UNARY

_RESULT_NAMES: dict[type[Operation], str] = {
    tensor.CastOp: "cast",
    tensor.CollapseShapeOp: "collapsed",
    tensor.ConcatOp: "concat",
    tensor.DimOp: "dim",
    tensor.ExpandShapeOp: "expanded",
    tensor.ExtractOp: "extracted",
    tensor.ExtractSliceOp: "extracted_slice",
    tensor.FromElementsOp: "from_elements",
    tensor.GenerateOp: "generated",
    tensor.InsertOp: "inserted",
    tensor.InsertSliceOp: "inserted_slice",
    tensor.PadOp: "padded",
    tensor.RankOp: "rank",
    tensor.ReshapeOp: "reshape",
    tensor.SplatOp: "splat",
}

result_names(*_RESULT_NAMES)(lambda op: [_RESULT_NAMES[type(op)]])
shape("CAST_OP", tensor.CastOp, tensor.BitcastOp)(print_cast)
op_format("UNARY_OP", (tensor.YieldOp, tensor.RankOp), UNARY)

op_format("TENSOR_EMPTY_OP", tensor.EmptyOp, "($dynamic_sizes)$attrs : type($result)")
op_format(
    "TENSOR_SPLAT_OP",
    tensor.SplatOp,
    " $input{[$dynamic_sizes]}$attrs : type($result)",
    input=element_of("result"),
)
op_format(
    "VARIADIC_OP",
    tensor.FromElementsOp,
    " $elements$attrs : type($result)",
    elements=element_of("result"),
)
op_format("TENSOR_GENERATE_OP", tensor.GenerateOp, " $dynamic_sizes $region$attrs : type($result)")

op_format(
    "TENSOR_EXTRACT_OP",
    tensor.ExtractOp,
    " $tensor[$indices]$attrs : type($tensor)",
    result=element_of("tensor"),
)
op_format(
    "TENSOR_INSERT_OP",
    tensor.InsertOp,
    " $scalar into $dest[$indices]$attrs : type($dest)",
    scalar=element_of("dest"),
)

op_format("SLICE_OP", tensor.ExtractSliceOp, " $source" + SLICE + SOURCE_TO_RESULT)
op_format(
    "TENSOR_INSERT_SLICE_OP",
    tensor.SliceInsertion,
    f" $source into $dest{SLICE}$attrs : type($source) into type($dest)",
    result="dest",
)
op_format("RESHAPE_OP", tensor.ReshapeOp, RESHAPE)
op_format("TENSOR_CONCAT_OP", tensor.ConcatOp, " dim($dim) $inputs$attrs : type($op)")
op_format(
    "TENSOR_PAD_OP",
    tensor.PadOp,
    " $source{ $nofold} low[mixed($low)] high[mixed($high)] $region" + SOURCE_TO_RESULT,
)
