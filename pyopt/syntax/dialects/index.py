"""Custom syntax of the index dialect."""

from __future__ import annotations

from pyopt.dialects import index
from pyopt.ir import I1, INDEX, Operation
from pyopt.syntax import Attrs, Reader, op_format, print_cast, result_names, rule, shape, with_attrs
from pyopt.syntax.rules.literals import Scalar, raw_scalar

shape("CAST_OP", index.CastOp)(print_cast)
result_names.add(index.ConstantOp, lambda op: [f"idx{op.value}"])
result_names.add(index.BoolConstantOp, lambda op: ["true" if op.value else "false"])

op_format("INDEX_BINARY_OP", index.BinaryOp, " $lhs, $rhs$attrs")
op_format("INDEX_CMP_OP", index.CmpOp, " $predicate($lhs, $rhs)$attrs")
op_format("INDEX_CONSTANT_OP", (index.ConstantOp, index.BoolConstantOp), "$attrs $value")
op_format("BARE_OP", index.SizeOfOp, "$attrs")


@rule
def index_constant_op(r: Reader, cls: type[Operation], attrs: Attrs, literal: Scalar) -> Operation:
    if cls is index.BoolConstantOp:
        return with_attrs(index.BoolConstantOp(bool(raw_scalar(literal, I1))), attrs)
    return with_attrs(index.ConstantOp(raw_scalar(literal, INDEX)), attrs)
