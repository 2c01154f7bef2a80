"""Reduces angles of any size, for a device, which has no math library to do it."""

from __future__ import annotations

import math
from functools import cache

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.conversions import to_bits
from pyopt.backend.llvm.values import Val, constant

_FRACTION_BITS = 192  # of a turn: enough for the double that lies closest to a multiple of pi
_TABLE_BITS = 1216  # of 1 / (2 pi): enough for that fraction at the largest exponent
_MANTISSA_BITS, _BIAS = 52, 1023


def reduced_angle(code: Code, name: str, x: Val) -> Val:
    """An angle within pi/2 of zero whose sine is the sine or cosine of the huge double `x`."""
    bits, word = to_bits(code, x), f"i{_FRACTION_BITS}"
    exponent = code.binary("and", code.binary("lshr", bits, _MANTISSA_BITS), 0x7FF)
    mantissa = code.binary("or", code.binary("and", bits, 2**_MANTISSA_BITS - 1), 2**_MANTISSA_BITS)
    # The bits of the table above this window only add whole turns.
    last = constant("i64", _TABLE_BITS - _FRACTION_BITS + _BIAS + _MANTISSA_BITS)
    table = constant(f"i{_TABLE_BITS}", _turns_per_radian())
    shift = code.resize(code.binary("sub", last, exponent), table.type, signed=False)
    window = code.resize(code.binary("lshr", table, shift), word)
    turns = code.binary("mul", window, code.resize(mantissa, word))
    turns = code.select(code.compare("slt", bits, 0), code.binary("mul", turns, -1), turns)
    if name == "cos":
        turns = code.binary("add", turns, 2 ** (_FRACTION_BITS - 2))
    half_turns = code.binary("shl", turns, 1)
    is_flipped = code.compare("slt", code.binary("xor", turns, half_turns), 0)
    unit = math.pi / 2**_FRACTION_BITS
    scale = code.select(is_flipped, constant("double", -unit), unit)
    angle = code.binary("fmul", code.cast("sitofp", half_turns, "double"), scale)
    return code.binary("fadd", angle, code.binary("fsub", x, x))  # NaN for an infinity


@cache
def _turns_per_radian() -> int:
    """1 / (2 pi) in fixed point, from pi / 4 = 4 arccot 5 - arccot 239."""
    one = 1 << (_TABLE_BITS + 64)

    def arccot(n: int) -> int:
        return sum(
            (-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(_TABLE_BITS // 4)
        )

    return (one << _TABLE_BITS) // (8 * (4 * arccot(5) - arccot(239)))
