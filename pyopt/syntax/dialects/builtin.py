"""Custom syntax of the builtin dialect."""

from pyopt.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from pyopt.syntax import op_format

op_format("MODULE_OP", ModuleOp, "{ symbol($sym_name)}$keyword_attrs $body_region")
op_format(
    "UNREALIZED_CAST_OP",
    UnrealizedConversionCastOp,
    "{ $inputs : type($inputs)} to type($outputs)$attrs",
)
