"""Custom syntax of the math dialect. Most of its ops share arith's."""

from pyopt.dialects import math
from pyopt.syntax import op_format, result_names
from pyopt.syntax.dialects.arith import FLAGS, bools_like
from pyopt.syntax.rules.core import UNARY

result_names.add(math.SincosOp, lambda op: ["sin", "cos"])

op_format("UNARY_OP", math.FloatClassification, UNARY, result=bools_like("operand"))
op_format(
    "MATH_CLAMP_OP",
    math.ClampFOp,
    " $value to [$min, $max]$flags$attrs : type($result)",
    flags=FLAGS,
)
op_format(
    "MATH_FPOWI_OP", math.FPowIOp, " $lhs, $rhs$flags$attrs : type($lhs), type($rhs)", flags=FLAGS
)
