"""Custom syntax that memref and tensor ops share: slices, reshapes and sizes."""

from pyopt.dialects.dimensions import DimLike
from pyopt.dialects.reshapes import CollapsingOp, ExpandingOp
from pyopt.syntax import op_format

SLICE = "[mixed($offsets)] [mixed($sizes)] [mixed($strides)]"
SOURCE_TO_RESULT = "$attrs : type($source) to type($result)"
RESHAPE = " $source($shape)$attrs : type($op)"
_INTO = "$attrs : type($src) into type($result)"

op_format("COLLAPSE_SHAPE_OP", CollapsingOp, " $src $reassociation" + _INTO)
op_format(
    "EXPAND_SHAPE_OP",
    ExpandingOp,
    " $src $reassociation output_shape [mixed($output_shape)]" + _INTO,
)
op_format("DIM_OP", DimLike, "$attrs $source, $index : type($source)")
