"""Binary floating-point formats: exact conversion between numbers, bit patterns and text."""

from __future__ import annotations

import math
import struct
from typing import Literal, NamedTuple

_PACKED = {(11, 52): ("<d", "<Q"), (8, 23): ("<f", "<I")}


class FloatFormat(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    bias: int
    # "ieee" has infinities and NaNs; the others have one NaN pattern, or none.
    nan: Literal["ieee", "all_ones", "negative_zero", "none"] = "ieee"
    signed: bool = True
    explicit_leading_bit: bool = False

    @property
    def width(self) -> int:
        return self.signed + self.exponent_bits + self._significand_bits

    @property
    def _significand_bits(self) -> int:
        return self.fraction_bits + self.explicit_leading_bit

    @property
    def _sign_bit(self) -> int:
        return self.signed << (self.width - 1)

    @property
    def magnitude_mask(self) -> int:
        return (1 << (self.exponent_bits + self._significand_bits)) - 1

    @property
    def _infinity(self) -> int:
        exponent = ((1 << self.exponent_bits) - 1) << self._significand_bits
        return exponent | (self.explicit_leading_bit << self.fraction_bits)

    @property
    def _largest(self) -> int:
        if self.nan == "ieee":
            return (self._infinity >> self._significand_bits << self._significand_bits) - 1
        return self.magnitude_mask - (self.nan == "all_ones")

    @property
    def _quiet_nan(self) -> int:
        if self.nan == "ieee":
            return self._infinity | 1 << (self.fraction_bits - 1)
        return self._sign_bit if self.nan == "negative_zero" else self.magnitude_mask

    def encode(self, value: float) -> int:
        """The nearest bit pattern, ties to even."""
        if (packed := _PACKED.get(self[:2])) and abs(value) < 1e38:
            return int(struct.unpack(packed[1], struct.pack(packed[0], value))[0])
        sign = self._sign_bit if math.copysign(1, value) < 0 else 0
        if math.isnan(value):
            return self._quiet_nan | sign
        if math.isinf(value):
            return self._overflow() | sign
        return self.encode_ratio(bool(sign), *abs(value).as_integer_ratio())

    def encode_ratio(self, negative: bool, numerator: int, denominator: int) -> int:
        """The bit pattern nearest to the exact quotient."""
        sign = self._sign_bit if negative else 0
        exponent = numerator.bit_length() - denominator.bit_length()
        exponent -= numerator << max(-exponent, 0) < denominator << max(exponent, 0)
        least = self.signed - self.bias  # the unsigned format has no subnormals
        exponent = max(exponent, least) if numerator else least
        shift = self.fraction_bits - exponent
        denominator <<= max(-shift, 0)
        significand, rest = divmod(numerator << max(shift, 0), denominator)
        significand += 2 * rest + (significand & 1) > denominator
        if significand >> (self.fraction_bits + 1):
            significand, exponent = significand >> 1, exponent + 1
        normal = significand >> self.fraction_bits
        field = exponent + self.bias if normal else 0
        bits = field << self._significand_bits | significand & ((1 << self._significand_bits) - 1)
        if bits > self._largest:
            return self._overflow() | sign
        return bits if bits == 0 and self.nan == "negative_zero" else bits | sign

    def _overflow(self) -> int:
        return self._infinity if self.nan == "ieee" else self._quiet_nan

    def is_finite(self, bits: int) -> bool:
        if self.nan == "negative_zero":
            return bits != self._sign_bit
        return bits & self.magnitude_mask <= self._largest

    def _magnitude(self, bits: int) -> tuple[int, int]:
        """A finite number's absolute value, as significand and power of two."""
        field = (bits & self.magnitude_mask) >> self._significand_bits
        significand = bits & ((1 << self.fraction_bits) - 1)
        if field or not self.signed:
            return significand | 1 << self.fraction_bits, field - self.bias - self.fraction_bits
        return significand, 1 - self.bias - self.fraction_bits

    def decode_ratio(self, bits: int) -> tuple[int, int]:
        """A finite number exactly, as numerator and denominator."""
        significand, power = self._magnitude(bits)
        sign = -1 if bits & self._sign_bit else 1
        return sign * significand << max(power, 0), 1 << max(-power, 0)

    def decode(self, bits: int) -> float:
        """The value, exact for formats no wider than f64."""
        if packed := _PACKED.get(self[:2]):
            return float(struct.unpack(packed[0], struct.pack(packed[1], bits))[0])
        sign = -1.0 if bits & self._sign_bit else 1.0
        if not self.is_finite(bits):
            infinite = self.nan == "ieee" and bits & self.magnitude_mask == self._infinity
            return math.copysign(math.inf if infinite else math.nan, sign)
        try:
            return sign * math.ldexp(*self._magnitude(bits))
        except OverflowError:
            return sign * math.inf

    def spell(self, bits: int) -> str:
        """Six digits if they read back exactly, else all that the format needs, else hex."""
        if self.is_finite(bits):
            negative = bool(bits & self._sign_bit)
            sign = "-" if negative else ""
            digits, power = _decimal_digits(*self._magnitude(bits), 6)
            ratio = int(digits) * 10 ** max(power, 0), 10 ** max(-power, 0)
            if self.encode_ratio(negative, *ratio) == bits:
                return f"{sign}{digits[0]}.{digits[1:]:0<6}e{power + len(digits) - 1:+03}"
            precision = 2 + (self.fraction_bits + 1) * 59 // 196
            if text := _with_point(*_decimal_digits(*self._magnitude(bits), precision), precision):
                return sign + text
        return f"0x{bits:0{-(-self.width // 4)}X}"


def _decimal_digits(significand: int, exponent: int, precision: int) -> tuple[str, int]:
    """At most `precision` digits and their power of ten, cut and rounded as mlir-opt does."""
    if not significand:
        return "0", 0
    zeros = (significand & -significand).bit_length() - 1
    significand, exponent = significand >> zeros, exponent + zeros
    power = min(exponent, 0)
    number: int = significand << exponent if exponent >= 0 else significand * 5**-exponent
    # 59/196 is just under log10(2). Digits cut here take no part in the rounding.
    cut = max(number.bit_length() - (precision * 196 + 58) // 59, 0) * 59 // 196
    digits, power = str(number // 10**cut), power + cut
    if len(digits) > precision:
        power += len(digits) - precision
        digits = str(int(digits[:precision]) + (digits[precision] >= "5"))
    stripped = digits.rstrip("0")
    return stripped, power + len(digits) - len(stripped)


def _with_point(digits: str, power: int, precision: int) -> str | None:
    """Plain or scientific notation; None for a whole number, which would read as an integer."""
    leading = power + len(digits) - 1
    if power > 3 or leading < -3 or (power >= 0 and leading >= precision):
        return f"{digits[0]}.{digits[1:] or '0'}E{leading:+}"
    if power >= 0:
        return None
    if leading >= 0:
        return f"{digits[: leading + 1]}.{digits[leading + 1 :]}"
    return f"0.{'0' * (-leading - 1)}{digits}"


FLOAT_FORMATS = {
    "f16": FloatFormat(5, 10, 15),
    "bf16": FloatFormat(8, 7, 127),
    "tf32": FloatFormat(8, 10, 127),
    "f32": FloatFormat(8, 23, 127),
    "f64": FloatFormat(11, 52, 1023),
    "f80": FloatFormat(15, 63, 16383, explicit_leading_bit=True),
    "f128": FloatFormat(15, 112, 16383),
    "f4E2M1FN": FloatFormat(2, 1, 1, "none"),
    "f6E2M3FN": FloatFormat(2, 3, 1, "none"),
    "f6E3M2FN": FloatFormat(3, 2, 3, "none"),
    "f8E3M4": FloatFormat(3, 4, 3),
    "f8E4M3": FloatFormat(4, 3, 7),
    "f8E4M3FN": FloatFormat(4, 3, 7, "all_ones"),
    "f8E4M3FNUZ": FloatFormat(4, 3, 8, "negative_zero"),
    "f8E4M3B11FNUZ": FloatFormat(4, 3, 11, "negative_zero"),
    "f8E5M2": FloatFormat(5, 2, 15),
    "f8E5M2FNUZ": FloatFormat(5, 2, 16, "negative_zero"),
    "f8E8M0FNU": FloatFormat(8, 0, 127, "all_ones", signed=False),
}
