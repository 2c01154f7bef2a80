"""Complex functions in real arithmetic, without branches, so that loops of them vectorize.

None overflows or underflows on the way to a result that is in range. Where a `select` chooses
between finite values, both are the same function, so a derivative of the formula is right too.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from pyopt.build.scalars import Scalar
from pyopt.dialects.arith import NegFOp
from pyopt.ir import FloatType


class Pair(NamedTuple):
    re: Scalar
    im: Scalar


def add(z: Pair, w: Pair) -> Pair:
    return Pair(z.re + w.re, z.im + w.im)


def subtract(z: Pair, w: Pair) -> Pair:
    return Pair(z.re - w.re, z.im - w.im)


def multiply(z: Pair, w: Pair) -> Pair:
    if negated := w.im.value.defined_by(NegFOp):  # a conjugate, as in every adjoint
        im = Scalar(w.im.builder, negated.operand)
        return Pair(z.re * w.re + z.im * im, z.im * w.re - z.re * im)
    return Pair(z.re * w.re - z.im * w.im, z.im * w.re + z.re * w.im)


def negate(z: Pair) -> Pair:
    return Pair(-z.re, -z.im)


def conjugate(z: Pair) -> Pair:
    return Pair(z.re, -z.im)


def equal(z: Pair, w: Pair) -> Scalar:
    return (z.re == w.re) & (z.im == w.im)


def unequal(z: Pair, w: Pair) -> Scalar:
    return (z.re != w.re) | (z.im != w.im)


def divide_directly(z: Pair, w: Pair) -> Pair:
    """The textbook's way, which overflows where |w| squared does."""
    norm = w.re * w.re + w.im * w.im
    return Pair(*(part / norm for part in multiply(z, conjugate(w))))


def divide(z: Pair, w: Pair) -> Pair:
    """Smith's method: by way of the ratio of the divisor's smaller part to its larger."""
    is_steep = abs(w.re) < abs(w.im)
    larger, smaller = _choose(is_steep, Pair(w.im, w.re), w)
    first, second = _choose(is_steep, Pair(z.im, z.re), z)
    ratio = ((larger == 0) | _is_inf(smaller)).select(0, smaller / larger)
    divisor = larger + _times(smaller, ratio)
    crossed, second_share = _times(first, ratio), _times(second, ratio)
    imaginary = is_steep.select(crossed - second, second - crossed)
    return Pair((first + second_share) / divisor, imaginary / divisor)


def magnitude(z: Pair) -> Scalar:
    scaled, shift = _scaled(z)
    return _is_infinite(z).select(math.inf, _norm(scaled).math("sqrt") * shift * shift)


def angle(z: Pair) -> Scalar:
    return z.im.math("atan2", z.re)


def sign(z: Pair) -> Pair:
    scaled, _ = _scaled(z)
    length = _norm(scaled).math("sqrt")
    return _choose(_is_zero(z), z, Pair(scaled.re / length, scaled.im / length))


def sqrt(z: Pair) -> Pair:
    (x, y), shift = _scaled(z)
    is_left = x < 0
    root = ((_norm(Pair(x, y)).math("sqrt") + is_left.select(-x, x)) * 0.5).math("sqrt") * shift
    other = z.im / (root * 2)
    finite = _choose(is_left, Pair(abs(other), root.math("copysign", y)), Pair(root, other))
    is_vertical = _is_inf(z.im)
    return _choose(is_vertical | _is_zero(z), Pair(abs(z.im), z.im), finite)


def rsqrt(z: Pair) -> Pair:
    return divide(_real(z.re.lift(1)), sqrt(z))


def exp(z: Pair) -> Pair:
    # e^x may be out of range where its product with a sine is not.
    is_large = z.re > _exponent_limit(z.re) * math.log(2)
    growth = is_large.select(z.re * 0.5, z.re).math("exp")
    rest = is_large.select(growth, 1)
    cosine, sine = z.im.math("cos"), z.im.math("sin")
    return Pair(growth * cosine * rest, _times(rest, _times(growth, sine)))


def expm1(z: Pair) -> Pair:
    half_sine = (z.im * 0.5).math("sin")
    near = z.re.math("expm1") * z.im.math("cos") - half_sine * half_sine * 2
    far = exp(z)
    return Pair((z.re < 1).select(near, far.re - 1), far.im)


def log(z: Pair) -> Pair:
    is_steep = abs(z.re) < abs(z.im)
    larger, smaller = _choose(is_steep, Pair(z.im, z.re), z)
    return Pair(_log_magnitude(z, (larger - 1) * (larger + 1) + smaller * smaller), angle(z))


def log1p(z: Pair) -> Pair:
    shifted = Pair(z.re + 1, z.im)
    return Pair(_log_magnitude(shifted, z.re * (z.re + 2) + z.im * z.im), angle(shifted))


def sin(z: Pair) -> Pair:
    x, y = z
    return Pair(_times(y.math("cosh"), x.math("sin")), y.math("sinh") * x.math("cos"))


def cos(z: Pair) -> Pair:
    x, y = z
    return Pair(y.math("cosh") * x.math("cos"), -_times(y.math("sinh"), x.math("sin")))


def tanh(z: Pair) -> Pair:
    """Kahan's form, which keeps both parts accurate near the poles."""
    x, y = z
    tangent, sinh = y.math("tan"), x.math("sinh")
    secant_squared = tangent * tangent + 1
    divisor = secant_squared * sinh * sinh + 1
    near = Pair(secant_squared * sinh * x.math("cosh") / divisor, tangent / divisor)
    decay = (abs(x) * -2).math("exp") * 4
    far = Pair(x.lift(1).math("copysign", x), tangent / secant_squared * decay)
    return _choose(abs(x) > _type_of(x).format.fraction_bits / 2, far, near)


def tan(z: Pair) -> Pair:
    turned = tanh(Pair(z.im, z.re))
    return Pair(turned.im, turned.re)


def power(z: Pair, w: Pair) -> Pair:
    general = exp(multiply(w, log(z)))
    is_odd_base = _is_zero(z) | ~((abs(z.re) < math.inf) & (abs(z.im) < math.inf))
    general = _choose(_is_zero(z) & (w.re > 0), _real(z.re.lift(0)), general)
    return _choose(is_odd_base & _is_zero(w), _real(z.re.lift(1)), general)


def whole_power(z: Pair, exponent: int) -> Pair:
    """By squaring, which is exact where the result is a pair of small integers."""
    if exponent <= 0:
        one = _real(z.re.lift(1))
        return divide(one, whole_power(z, -exponent)) if exponent else one
    result = z
    for bit in f"{exponent:b}"[1:]:
        result = multiply(result, result)
        result = multiply(result, z) if bit == "1" else result
    return result


def atan2(y: Pair, x: Pair) -> Pair:
    length = sqrt(add(multiply(x, x), multiply(y, y)))
    turned = log(divide(Pair(x.re - y.im, x.im + y.re), length))
    return Pair(turned.im, -turned.re)


def _log_magnitude(z: Pair, excess: Scalar) -> Scalar:
    """`excess` is |z| squared less one, computed without cancellation."""
    scaled, shift = _scaled(z)
    far = _norm(scaled).math("log") * 0.5 + _by_range(shift, math.log(_shift(z.re)) * 2)
    finite = (abs(excess) < 0.5).select(excess.math("log1p") * 0.5, far)
    return _is_infinite(z).select(math.inf, finite)


def _scaled(z: Pair) -> tuple[Pair, Scalar]:
    """A number whose parts can be squared, and a power of two `shift`: z is that times shift^2."""
    larger, step = abs(z.re).maximum(abs(z.im)), _shift(z.re)
    is_huge, is_tiny = larger > step, larger < 1 / step

    def by_size(huge: Scalar, tiny: Scalar, usual: Scalar | float) -> Scalar:
        return is_huge.select(huge, is_tiny.select(tiny, usual))

    scaled = Pair(*(by_size(part * step**-2, part * step**2, part) for part in z))
    return scaled, by_size(z.re.lift(step), z.re.lift(1 / step), 1)


def _by_range(shift: Scalar, amount: float) -> Scalar:
    return (shift > 1).select(amount, (shift < 1).select(shift.lift(-amount), 0))


def _shift(part: Scalar) -> float:
    return float(2 ** (_exponent_limit(part) * 3 // 8))


def _exponent_limit(part: Scalar) -> int:
    """That of a Python float at most, since constants are written as those."""
    return min(_type_of(part).format.bias, 1023)


def _type_of(part: Scalar) -> FloatType:
    return part.value.type_as(FloatType)


def _times(huge: Scalar, factor: Scalar) -> Scalar:
    """A product in which an exact zero beats an infinity."""
    return ((factor == 0) & _is_inf(huge)).select(factor, huge * factor)


def _norm(z: Pair) -> Scalar:
    return z.re * z.re + z.im * z.im


def _real(number: Scalar) -> Pair:
    return Pair(number, number.lift(0))


def _is_zero(z: Pair) -> Scalar:
    return (z.re == 0) & (z.im == 0)


def _is_inf(part: Scalar) -> Scalar:
    """Not `math.isinf`, which MLIR's --convert-to-llvm leaves as it is."""
    return abs(part) == math.inf


def _is_infinite(z: Pair) -> Scalar:
    return _is_inf(z.re) | _is_inf(z.im)


def _choose(condition: Scalar, z: Pair, w: Pair) -> Pair:
    return Pair(condition.select(z.re, w.re), condition.select(z.im, w.im))
