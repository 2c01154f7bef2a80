"""math: instructions where they are exact, and otherwise the math library."""

from __future__ import annotations

from pyopt.backend.fast_math import approximate
from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.fast_math.powers import constant_power, is_cheap_exponent
from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.conversions import add_rounding_to_odd, is_half
from pyopt.backend.llvm.libm import libm
from pyopt.backend.llvm.values import Val, constant
from pyopt.backend.translation.arithmetic import fast_math_flags
from pyopt.backend.translation.elementwise import translates_rows
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import math
from pyopt.ir import FloatAttr, FloatType, Operation, constant_value, element_type, splat_scalar

_INTRINSICS: dict[type[Operation], str] = {
    math.AbsFOp: "fabs",
    math.CeilOp: "ceil",
    math.CopySignOp: "copysign",
    math.CtPopOp: "ctpop",
    math.FloorOp: "floor",
    math.RoundEvenOp: "rint",
    math.RoundOp: "round",
    math.SqrtOp: "sqrt",
    math.TruncOp: "trunc",
}
# Their second argument says that no operand makes the result poison.
_TOTAL_INTRINSICS: dict[type[Operation], str] = {
    math.AbsIOp: "abs",
    math.CountLeadingZerosOp: "ctlz",
    math.CountTrailingZerosOp: "cttz",
}


@translates_rows(*_INTRINSICS)
def _exact(t: Translator, op: Operation, *operands: Val) -> Val:
    return t.intrinsic(_INTRINSICS[type(op)], *operands, flags=fast_math_flags(op))


@translates_rows(*_TOTAL_INTRINSICS)
def _bit_function(t: Translator, op: Operation, operand: Val) -> Val:
    return t.intrinsic(_TOTAL_INTRINSICS[type(op)], operand, "i1 0")


def _elementary(t: Translator, op: Operation, name: str, *operands: Val) -> Val:
    if "afn" in fast_math_flags(op) or t.unit.target.is_device:
        return approximate(t, name, *operands)
    return libm(t, name, *operands)


@translates_rows(*math.NAMED_AS_IN_C)
def _library_function(t: Translator, op: Operation, *operands: Val) -> Val:
    return _elementary(t, op, op.name.removeprefix("math."), *operands)


@translates_rows(math.SincosOp)
def _sine_and_cosine(t: Translator, op: Operation, angle: Val) -> Parts:
    return [_elementary(t, op, name, angle) for name in ("sin", "cos")]


@translates_rows(math.PowFOp)
def _power(t: Translator, op: Operation, base: Val, exponent: Val) -> Val:
    known = splat_scalar(constant_value(op.operands[1]))
    number = known.value if isinstance(known, FloatAttr) else None
    may_approximate = "afn" in fast_math_flags(op)
    if number is not None and (number == 2 or (may_approximate and is_cheap_exponent(number))):
        return constant_power(Lanes(t, base), number).value
    power = _elementary(t, op, "pow", base, exponent)
    if may_approximate:
        return power
    # libm may round a square wrongly, and no bit should depend on whether the 2 is a constant.
    return t.select(t.compare("oeq", exponent, 2), t.binary("fmul", base, base), power)


@translates_rows(math.FmaOp)
def fused_multiply_add(t: Translator, op: Operation, *operands: Val) -> Val:
    if is_half(element_type(op.result.type)):
        a, b, c = (t.cast("fpext", operand, "double") for operand in operands)
        return add_rounding_to_odd(t, t.binary("fmul", a, b), c)
    return t.intrinsic("fma", *operands, flags=fast_math_flags(op))


@translates_rows(math.RsqrtOp)
def _reciprocal_root(t: Translator, op: Operation, operand: Val) -> Val:
    # With flags, LLVM would merge it with a factor, and lose its value at zero.
    return t.binary("fdiv", constant(operand.type, 1), t.intrinsic("sqrt", operand))


@translates_rows(math.ClampFOp)
def _clamp(t: Translator, op: Operation, value: Val, least: Val, greatest: Val) -> Val:
    flags = fast_math_flags(op)
    capped = t.intrinsic("minimum", value, greatest, flags=flags)
    return t.intrinsic("maximum", capped, least, flags=flags)


@translates_rows(math.IsNaNOp)
def _is_nan(t: Translator, op: Operation, operand: Val) -> Val:
    return t.compare("uno", operand, operand)


@translates_rows(math.IsInfOp, math.IsFiniteOp)
def _is_infinite_or_finite(t: Translator, op: Operation, operand: Val) -> Val:
    predicate = "oeq" if isinstance(op, math.IsInfOp) else "olt"
    return t.compare(predicate, t.intrinsic("fabs", operand), float("inf"))


@translates_rows(math.IsNormalOp)
def _is_normal(t: Translator, op: math.IsNormalOp, operand: Val) -> Val:
    element = element_type(op.operand.type)
    assert isinstance(element, FloatType)
    magnitude = t.intrinsic("fabs", operand)
    is_large = t.compare("oge", magnitude, 2.0 ** (1 - element.format.bias))
    return t.binary("and", is_large, t.compare("olt", magnitude, float("inf")))


def _power_by_squaring(t: Translator, multiply: str, base: Val, exponent: Val) -> Val:
    """`base` to the magnitude of `exponent`. The loop runs until every lane is done."""
    header = t.label([base.type, base.type, exponent.type])
    t.jump(header, [constant(base.type, 1), base, t.intrinsic("abs", exponent, "i1 0")])
    result, square, bits = t.start(header)
    done = t.fork(t.any_lane(t.compare("ne", bits, 0)))
    updated = t.select(t.cast("trunc", bits, "i1"), t.binary(multiply, result, square), result)
    remaining = t.binary("lshr", bits, 1) if bits.width > 1 else constant(bits.type, 0)
    t.jump(header, [updated, t.binary(multiply, square, square), remaining])
    t.start(done)
    return result


@translates_rows(math.FPowIOp)
def _float_power(t: Translator, op: Operation, base: Val, exponent: Val) -> Val:
    power = _power_by_squaring(t, f"fmul {fast_math_flags(op)}", base, exponent)
    reciprocal = t.binary("fdiv", constant(base.type, 1), power)
    return t.select(t.compare("slt", exponent, 0), reciprocal, power)


@translates_rows(math.IPowIOp)
def _integer_power(t: Translator, op: Operation, base: Val, exponent: Val) -> Val:
    is_unit = t.compare("eq", t.intrinsic("abs", base, "i1 0"), 1)
    is_whole = t.binary("or", is_unit, t.compare("sge", exponent, 0))
    return t.select(is_whole, _power_by_squaring(t, "mul", base, exponent), 0)
