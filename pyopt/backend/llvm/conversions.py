"""Converts between float formats. f16 and bf16 are stored as bits and computed with as f32."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.values import Val, constant, spell_number, splat_literal
from pyopt.ir import BF16, F16, F32, F64, FloatAttr, FloatType, Type


def is_half(element: Type) -> bool:
    return element is F16 or element is BF16


def to_bits(code: Code, value: Val) -> Val:
    return code.cast("bitcast", value, f"i{value.width}")


def from_bits(code: Code, bits: Val) -> Val:
    return code.cast("bitcast", bits, "float" if bits.width == 32 else "double")


def spell_raw(element: Type, llvm_element: str, raw: int) -> str:
    """The literal for an integer, or for a float's bit pattern."""
    if element is F64:
        return f"0x{raw:016X}"
    if element is not F32:
        return spell_number(llvm_element, raw)
    if F32.format.is_finite(raw):
        return spell_number("double", FloatAttr(F32, raw).value)
    # LLVM spells a float as the double of the same value, and so with the payload at the top.
    return f"0x{(raw >> 31) << 63 | 0x7FF << 52 | (raw & 0x7FFFFF) << 29:016X}"


def raw_constant(element: Type, type_: str, raw: int) -> Val:
    return splat_literal(type_, spell_raw(element, Val(type_, "").element, raw))


def widen(code: Code, element: Type, value: Val) -> Val:
    """A value of `element` in the form that instructions compute with."""
    if element is BF16:
        return from_bits(code, code.binary("shl", code.cast("zext", value, "i32"), 16))
    if element is not F16:
        return value
    if code.unit.target.converts_half:
        return code.cast("fpext", code.cast("bitcast", value, "half"), "float")
    bits = code.cast("zext", value, "i32")
    magnitude = code.binary("shl", code.binary("and", bits, 0x7FFF), 13)
    finite = to_bits(code, code.binary("fmul", from_bits(code, magnitude), 2.0**112))
    is_finite = code.compare("ult", magnitude, 0x7C00 << 13)
    unsigned = code.select(is_finite, finite, code.binary("or", magnitude, 0x7F800000))
    sign = code.binary("shl", code.binary("and", bits, 0x8000), 16)
    return from_bits(code, code.binary("or", unsigned, sign))


def narrow(code: Code, element: Type, value: Val) -> Val:
    """Rounds a float or a double to the nearest `element`, once. Other values stay as they are."""
    if element is F32:
        return code.cast("fptrunc", value, "float")
    if element is F64:
        return code.cast("fpext", value, "double")
    if not is_half(element):
        return value
    if value.element == "double":
        value = _round_to_odd(code, value)
    if element is F16 and code.unit.target.converts_half:
        return code.cast("bitcast", code.cast("fptrunc", value, "half"), "i16")
    return code.cast("trunc", (_to_f16 if element is F16 else _to_bf16)(code, value), "i16")


def _round_to_odd(code: Code, wide: Val) -> Val:
    """A float whose last bit tells that more followed, so that a second rounding is right."""
    nearest = code.cast("fptrunc", wide, "float")
    back = code.cast("fpext", nearest, "double")
    went_up = code.compare("ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", wide))
    return _made_odd(code, nearest, went_up, code.compare("one", back, wide))


def add_rounding_to_odd(code: Code, lhs: Val, rhs: Val) -> Val:
    """A sum that can be narrowed without a double rounding. Its error is Knuth's two-sum."""
    total = code.binary("fadd", lhs, rhs)
    from_rhs = code.binary("fsub", total, lhs)
    from_lhs = code.binary("fsub", total, from_rhs)
    error = code.binary(
        "fadd", code.binary("fsub", lhs, from_lhs), code.binary("fsub", rhs, from_rhs)
    )
    went_up = code.compare("olt", code.binary("fmul", error, total), 0.0)
    return _made_odd(code, total, went_up, code.compare("one", error, 0.0))


def _made_odd(code: Code, nearest: Val, went_up: Val, is_inexact: Val) -> Val:
    bits = to_bits(code, nearest)
    truncated = code.binary("sub", bits, code.cast("zext", went_up, bits.element))
    return from_bits(
        code, code.binary("or", truncated, code.cast("zext", is_inexact, bits.element))
    )


def _drop_bits(code: Code, bits: Val, count: int) -> Val:
    """Shifts right, rounding to nearest and ties to even."""
    is_odd = code.binary("and", code.binary("lshr", bits, count), 1)
    biased = code.binary("add", code.binary("add", bits, is_odd), (1 << count - 1) - 1)
    return code.binary("lshr", biased, count)


def _to_bf16(code: Code, value: Val) -> Val:
    bits = to_bits(code, value)
    quiet_nan = code.binary("or", code.binary("lshr", bits, 16), 0x40)
    return code.select(code.compare("uno", value, value), quiet_nan, _drop_bits(code, bits, 16))


def _to_f16(code: Code, value: Val) -> Val:
    magnitude = code.intrinsic("fabs", value)
    normal = _drop_bits(code, code.binary("sub", to_bits(code, magnitude), 112 << 23), 13)
    normal = code.intrinsic("umin", normal, constant(normal.type, 0x7C00))
    # Next to one half, floats are as far apart as the subnormals of f16.
    subnormal = code.binary("sub", to_bits(code, code.binary("fadd", magnitude, 0.5)), 126 << 23)
    number = code.select(code.compare("olt", magnitude, 2.0**-14), subnormal, normal)
    unsigned = code.select(code.compare("ord", value, value), number, 0x7E00)
    sign = code.binary("and", code.binary("lshr", to_bits(code, value), 16), 0x8000)
    return code.binary("or", unsigned, sign)


def round_directed(code: Code, element: FloatType, exact: Val, mode: str) -> Val:
    """Narrows `exact` by a rounding mode of arith.truncf: the nearest value, or its neighbor."""

    def number(bits: Val) -> Val:
        held = widen(code, element, bits) if is_half(element) else from_bits(code, bits)
        return code.intrinsic("fabs", code.cast("fpext", held, exact.element))

    nearest = to_bits(code, narrow(code, element, exact))
    magnitude = code.intrinsic("fabs", exact)
    went_up = code.compare("ogt", number(nearest), magnitude)
    inner = code.binary("sub", nearest, code.cast("zext", went_up, nearest.element))
    outer = code.binary("add", inner, 1)
    goes_out = code.compare("olt", number(inner), magnitude)
    if mode == "to_nearest_away":
        below = code.binary("fsub", magnitude, number(inner))
        above = code.binary("fsub", number(outer), magnitude)
        is_far = code.binary("or", went_up, code.compare("oge", below, above))
        goes_out = code.binary("and", goes_out, is_far)
    elif mode == "toward_zero":
        goes_out = constant(goes_out.type, 0)
    else:
        is_on_that_side = code.compare("ogt" if mode == "upward" else "olt", exact, 0.0)
        goes_out = code.binary("and", goes_out, is_on_that_side)
    bits = code.select(goes_out, outer, inner)
    return bits if is_half(element) else from_bits(code, bits)
