"""Shortens the guards by which a derivative of zero survives a factor that is not finite."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import FloatAttr, Operation, Value, constant_value, splat_scalar
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

_LONGEST_PRODUCT = 8


@register_pass("shorten-zero-guards")
def shorten_zero_guards(root: Operation, options: CompileOptions) -> None:
    """Under `nsz`, drop the test for NaN from `x == 0 and isnan(x * y) ? 0 : x * y`.

    The value stays, but the slope at zero does not, so differentiation must be over.
    """
    for op in root.find(arith.SelectOp):
        both, product = op.condition.defined_by(arith.AndIOp), op.false_value
        if both is None or not _is_zero(op.true_value) or not _ignores_signed_zeros(product):
            continue
        for vanishes, is_nan in (both.operands, both.operands[::-1]):
            if _is_nan_test(is_nan, product) and _annihilates(vanishes, product):
                op.replace_operand(op.condition, vanishes)
                break


def _is_zero(value: Value) -> bool:
    number = splat_scalar(constant_value(value))
    return isinstance(number, FloatAttr) and number.value == 0


def _ignores_signed_zeros(value: Value) -> bool:
    op = value.defining_op
    while isinstance(op, arith.SelectOp) and _is_zero(op.true_value):
        op = op.false_value.defining_op
    return isinstance(op, arith.HasFastMath) and "nsz" in op.fastmath.flags


def _is_nan_test(test: Value, value: Value) -> bool:
    op = test.defined_by(arith.CmpFOp)
    return op is not None and op.predicate == "uno" and op.operands == (value, value)


def _annihilates(test: Value, product: Value, depth: int = _LONGEST_PRODUCT) -> bool:
    """Whether `product` is zero or NaN wherever `test` holds."""
    if either := test.defined_by(arith.OrIOp):
        return depth > 0 and all(_annihilates(t, product, depth - 1) for t in either.operands)
    op = test.defined_by(arith.CmpFOp)
    if op is None or op.predicate != "oeq" or not _is_zero(op.operands[1]):
        return False
    factors = {product}
    for _ in range(_LONGEST_PRODUCT):
        if op.operands[0] in factors:
            return True
        factors = {factor for value in factors for factor in _factors_of(value)}
    return False


def _factors_of(value: Value) -> tuple[Value, ...]:
    match op := value.defining_op:
        case arith.MulFOp() | arith.NegFOp():
            return op.operands
        case arith.DivFOp():
            return op.operands[:1]
        case arith.SelectOp() if _is_zero(op.true_value):
            return (op.false_value,)
    return ()
