"""Custom syntax of the complex dialect. Most of its ops share the rules of arith and math."""

from pyopt.dialects import complex as cx
from pyopt.ir import ComplexType, Type
from pyopt.syntax import TypeFrom, op_format, result_names
from pyopt.syntax.dialects.arith import FLAGS


def _part_of(field: str) -> TypeFrom:
    def part(type_: Type) -> Type:
        if not isinstance(type_, ComplexType):
            raise ValueError(f"expected a complex type, got '{type_}'")
        return type_.element

    return TypeFrom(field, part)


result_names.add(cx.ConstantOp, lambda op: ["cst"])

op_format("COMPLEX_CONSTANT_OP", cx.ConstantOp, " $value$attrs : type($result)")
op_format("CAST_OP", cx.BitcastOp, " $operand$attrs : type($operand) to type($result)")
op_format(
    "COMPLEX_PAIR_OP",
    cx.CreateOp,
    " $real, $imaginary$attrs : type($result)",
    real=_part_of("result"),
    imaginary=_part_of("result"),
)
op_format(
    "SAME_TYPE_OP", [cx.UnaryOp, cx.BinaryOp], " $operands$flags$attrs : type($result)", flags=FLAGS
)
op_format(
    "COMPLEX_PART_OP",
    cx.RealValuedOp,
    " $operand$flags$attrs : type($operand)",
    flags=FLAGS,
    result=_part_of("operand"),
)
op_format("COMPLEX_PAIR_OP", cx.EqualityTest, " $lhs, $rhs$attrs : type($lhs)")
op_format(
    "COMPLEX_POWI_OP", cx.PowiOp, " $lhs, $rhs$flags$attrs : type($result), type($rhs)", flags=FLAGS
)
