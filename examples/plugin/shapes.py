"""A plug-in: one op with its own syntax, a fold, and a pass that lowers it.

pyopt examples/plugin/distance.mlir --load-plugin=examples/plugin/shapes.py --lower-shapes --run
"""

from typing import Annotated

from pyopt.dialects import arith, math
from pyopt.ir import (
    FLOAT,
    Commutative,
    FloatAttr,
    FoldResult,
    Operand,
    Operation,
    Pure,
    Result,
    Rewriter,
    SameOperandsAndResultType,
    constant_value,
    folds,
)
from pyopt.passes import CompileOptions, register_pass
from pyopt.syntax import extend_grammar, op_format


class HypotOp(Pure, Commutative, SameOperandsAndResultType, name="shapes.hypot"):
    """The length of the vector (x, y)."""

    x = Operand(FLOAT)
    y = Operand(FLOAT)
    result = Result(FLOAT)


extend_grammar('%extend op: SHAPES_HYPOT_OP VALUE "by" VALUE odict ":" type')
op_format("SHAPES_HYPOT_OP", HypotOp, " $x by $y$attrs : type($result)")


@folds(HypotOp)
def fold_constant_sides(op: HypotOp) -> FoldResult:
    x, y = constant_value(op.x), constant_value(op.y)
    if isinstance(x, FloatAttr) and isinstance(y, FloatAttr):
        return FloatAttr.of(x.type, abs(complex(x.value, y.value)))
    return None


@register_pass("lower-shapes")
def lower_shapes(
    root: Operation,
    options: CompileOptions,
    *,
    fused: Annotated[bool, "round once less, with math.fma"] = False,
) -> None:
    """Rewrite shapes.hypot as arithmetic."""
    for op in root.find(HypotOp):
        rewriter = Rewriter.before(op)
        y_squared = rewriter.value(arith.MulFOp(op.y, op.y))
        if fused:
            total = rewriter.value(math.FmaOp(op.x, op.x, y_squared))
        else:
            x_squared = rewriter.value(arith.MulFOp(op.x, op.x))
            total = rewriter.value(arith.AddFOp(x_squared, y_squared))
        rewriter.replace(op, math.SqrtOp(total))
