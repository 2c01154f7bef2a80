"""What each of NumPy's ufuncs computes for one element."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from pyopt.analysis.index import ZERO, Index
from pyopt.build.scalars import Scalar
from pyopt.dialects import arith
from pyopt.dialects import math as math_dialect
from pyopt.dialects.func import libm
from pyopt.frontend.writer import Writer
from pyopt.ir import FloatType, bit_width, constant_int

# It takes the writer, and operands of the types to which NumPy converts them.
Rule = Callable[..., Scalar]

# By the name of the ufunc, and then by the kind of its operands' dtype.
RULES: dict[str, dict[str, Rule]] = {}
# Those that are cheaper to compute twice than to store and load.
CHEAP = set[str]()


def _define(names: str, *, is_cheap: bool = False, **rules: Rule) -> None:
    """Each keyword lists kinds of dtype: bool, int, unsigned, float and complex."""
    for name in names.split():
        RULES[name] = {kind: rule for kinds, rule in rules.items() for kind in kinds}
    CHEAP.update(names.split() if is_cheap else ())


def _plain(function: Callable[..., Any]) -> Rule:
    return lambda w, *operands: function(*operands)


def _op(cls: Callable[..., Any]) -> Rule:
    return lambda w, x, *others: x.apply(cls, *others)


def _math(name: str) -> Rule:
    return lambda w, x, *others: x.math(name, *others)


def _libm(name: str) -> Rule:
    def call(w: Writer, *operands: Scalar) -> Scalar:
        symbol = libm.symbol_for(name, operands[0].value.type_as(FloatType))
        return Scalar(w.b, w.call_libm(symbol, *(x.value for x in operands)))

    return call


def _either_part(test: Rule) -> Rule:
    return lambda w, z: test(w, z.real) | test(w, z.imag)


def _index(w: Writer, x: Scalar) -> Index:
    return w.facts.read(x.value)


def floor_quotient(w: Writer, x: Scalar, y: Scalar) -> Scalar:
    """Of Python's integers, for which a divisor of zero is an error."""
    return x // y


def floor_remainder(w: Writer, x: Scalar, y: Scalar) -> Scalar:
    if (constant_int(y.value) or 0) > 0:
        return x % y
    remainder = x.apply(arith.RemSIOp, y)
    if not w.is_natural(divisor := _index(w, y)):
        return ((remainder != 0) & ((remainder ^ y) < 0)).select(remainder + y, remainder)
    if not w.is_natural(_index(w, x)):
        remainder = (remainder < 0).select(remainder + y, remainder)
    if remainder.value is not x.value and constant_int(remainder.value) is None:
        w.facts.limit(remainder.value, ZERO, divisor - 1)
    return remainder


def _without_traps(divide: Rule, by_minus_one: Callable[[Scalar], Any] | None = None) -> Rule:
    """NumPy gives 0 for a divisor of zero."""

    def rule(w: Writer, x: Scalar, y: Scalar) -> Scalar:
        if (constant_int(y.value) or 0) > 0:
            return divide(w, x, y)
        is_odd = (y == 0) | (y == -1) if by_minus_one else y == 0
        result = divide(w, x, is_odd.select(1, y))
        result = (y == -1).select(by_minus_one(x), result) if by_minus_one else result
        return (y == 0).select(0, result)

    return rule


def _float_remainder(w: Writer, x: Scalar, y: Scalar) -> Scalar:
    """It has the sign of `y`, also if it is zero."""
    sign = y.lift(1).math("copysign", y)
    remainder = x.apply(arith.RemFOp, y) * sign
    return (remainder + (remainder < 0).select(y * sign, 0)) * sign


def _float_quotient(w: Writer, x: Scalar, y: Scalar) -> Scalar:
    """Not the floor of `x / y`, which may have been rounded up to a whole number."""
    remainder = x.apply(arith.RemFOp, y)
    whole = ((x - remainder) / y).math("roundeven")
    whole = ((remainder != 0) & ((remainder < 0) != (y < 0))).select(whole - 1, whole)
    return (y == 0).select(x / y, whole)


def _shift(op: Callable[..., Any], beyond: Callable[[Scalar], Any]) -> Rule:
    def rule(w: Writer, x: Scalar, bits: Scalar) -> Scalar:
        width = bit_width(x.value.type)
        if constant_int(bits.value) in range(width):
            return x.apply(op, bits)
        return bits.compare("ult", width).select(x.apply(op, bits & (width - 1)), beyond(x))

    return rule


def _integer_power(w: Writer, x: Scalar, y: Scalar) -> Scalar:
    return (x.to("i64") ** y.to("i64")).to(x.element)  # type: ignore[arg-type]


def _sign(w: Writer, x: Scalar) -> Scalar:
    return (x > 0).select(1, (x < 0).select(-1, x))


def _float_sign(w: Writer, x: Scalar) -> Scalar:
    otherwise = (x == 0).select(x.lift(0), math.nan)
    return (x > 0).select(1, (x < 0).select(-1, otherwise))


def _log_of_sum(w: Writer, x: Scalar, y: Scalar) -> Scalar:
    """Stays on one side of a tie. With a maximum and a magnitude, it would lose its curvature."""
    is_first = x > y
    larger, smaller = is_first.select(x, y), is_first.select(y, x)
    has_no_difference = (x == y) & (abs(x) == math.inf)
    return larger + has_no_difference.select(0, smaller - larger).math("exp").math("log1p")


def _times_i(z: Scalar, sign: int = 1) -> Scalar:
    return (z.imag * -sign).with_imag(z.real * sign)


def _truth(x: Scalar) -> Scalar:
    return x.to("i1")


_SAME = _plain(lambda x: x)
_IS_NAN, _IS_INFINITE = _op(math_dialect.IsNaNOp), _op(math_dialect.IsInfOp)
_NEVER = _plain(lambda x: x != x)

_define("add", is_cheap=True, b=_plain(operator.or_), iufc=_plain(operator.add))
_define("subtract", is_cheap=True, iufc=_plain(operator.sub))
_define("multiply", is_cheap=True, b=_plain(operator.and_), iufc=_plain(operator.mul))
_define("negative", is_cheap=True, iufc=_plain(operator.neg))
_define("positive", is_cheap=True, iufc=_SAME)
_define("square", is_cheap=True, iufc=_plain(lambda x: x * x))
_define("absolute fabs", is_cheap=True, bu=_SAME, ifc=_plain(abs))
_define("conjugate", is_cheap=True, iufc=_plain(Scalar.conjugate))
_define("divide", fc=_plain(operator.truediv))
_define("reciprocal", fc=_plain(lambda x: 1 / x))
_define(
    "floor_divide",
    i=_without_traps(floor_quotient, operator.neg),
    u=_without_traps(_op(arith.DivUIOp)),
    f=_float_quotient,
)
_define(
    "remainder",
    i=_without_traps(floor_remainder, lambda x: 0),
    u=_without_traps(_op(arith.RemUIOp)),
    f=_float_remainder,
)
_define(
    "fmod",
    i=_without_traps(_op(arith.RemSIOp), lambda x: 0),
    u=_without_traps(_op(arith.RemUIOp)),
    f=_op(arith.RemFOp),
)
_define("power float_power", iu=_integer_power, fc=_plain(operator.pow))
_define("sign", i=_sign, u=_plain(lambda x: (x != 0).select(1, x)), f=_float_sign, c=_math("sign"))

for _name, _kept, _float, _unsigned, _bool in (
    ("maximum", "fmax", arith.MaxNumFOp, arith.MaxUIOp, operator.or_),
    ("minimum", "fmin", arith.MinNumFOp, arith.MinUIOp, operator.and_),
):
    _integers: dict[str, Any] = {"b": _plain(_bool), "u": _op(_unsigned)}
    _define(_name, is_cheap=True, fi=_plain(getattr(Scalar, _name)), **_integers)
    _define(_kept, f=_op(_float), i=_plain(getattr(Scalar, _name)), **_integers)

_define("equal", is_cheap=True, biufc=_plain(operator.eq))
_define("not_equal", is_cheap=True, biufc=_plain(operator.ne))
for _name, _short in (
    ("less", "lt"),
    ("less_equal", "le"),
    ("greater", "gt"),
    ("greater_equal", "ge"),
):
    _as_unsigned = _plain(lambda x, y, order=f"u{_short}": x.compare(order, y))
    _define(_name, is_cheap=True, bif=_plain(getattr(operator, _short)), u=_as_unsigned)

for _name, _function in (("and", operator.and_), ("or", operator.or_), ("xor", operator.xor)):
    _define(f"bitwise_{_name}", is_cheap=True, biu=_plain(_function))
    _on_truths = _plain(lambda x, y, function=_function: function(_truth(x), _truth(y)))
    _define(f"logical_{_name}", is_cheap=True, biufc=_on_truths)
_define("invert", is_cheap=True, biu=_plain(operator.invert))
_define("logical_not", is_cheap=True, biufc=_plain(lambda x: ~_truth(x)))
_define("left_shift", iu=_shift(arith.ShLIOp, lambda x: 0))
_define(
    "right_shift",
    i=_shift(arith.ShRSIOp, lambda x: x >> bit_width(x.value.type) - 1),
    u=_shift(arith.ShRUIOp, lambda x: 0),
)

_define("isnan", biu=_NEVER, f=_IS_NAN, c=_either_part(_IS_NAN))
_define("isinf", biu=_NEVER, f=_IS_INFINITE, c=_either_part(_IS_INFINITE))
_define(
    "isfinite",
    biu=_plain(lambda x: x == x),
    f=_op(math_dialect.IsFiniteOp),
    c=_plain(lambda z: (abs(z.real) < math.inf) & (abs(z.imag) < math.inf)),
)
_define("signbit", f=_plain(lambda x: x.lift(1).math("copysign", x) < 0))

for _name in ("exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "tanh"):
    _define(_name, fc=_math(_name))
for _name in ("exp2", "cbrt", "copysign", "erf", "erfc"):
    _define(_name, f=_math(_name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"):
    _define(f"arc{_name}", f=_math(f"a{_name}"))
for _name in ("floor", "ceil", "trunc"):
    _define(_name, biu=_SAME, f=_math(_name))
for _name in ("hypot", "nextafter", "j0", "j1", "y0", "y1"):
    _define(_name, f=_libm(_name))
_define("rint", f=_math("roundeven"))
_define("sinh", f=_math("sinh"), c=_plain(lambda z: _times_i(_times_i(z).math("sin"), -1)))
_define("cosh", f=_math("cosh"), c=_plain(lambda z: _times_i(z).math("cos")))
_define("log2", f=_math("log2"), c=_plain(lambda z: z.math("log") / math.log(2)))
_define("log10", f=_math("log10"), c=_plain(lambda z: z.math("log") / math.log(10)))
_define("logaddexp", f=_log_of_sum)
_define("heaviside", f=lambda w, x, y: (x == 0).select(y, _float_sign(w, x).maximum(0)))
_define("deg2rad radians", f=_plain(lambda x: x * (math.pi / 180)))
_define("rad2deg degrees", f=_plain(lambda x: x * (180 / math.pi)))

# Of scipy.special.
_define("gammaln", f=_libm("lgamma"))
_define("gamma", f=_libm("tgamma"))
_define("expit", f=_plain(lambda x: 1 / (1 + (-x).math("exp"))))
_define("logit", f=_plain(lambda x: (x / (1 - x)).math("log")))
_define("ndtr", f=_plain(lambda x: (x * -math.sqrt(0.5)).math("erfc") * 0.5))
_define("xlogy", f=_plain(lambda x, y: ((x == 0) & (y == y)).select(0, x * y.math("log"))))
