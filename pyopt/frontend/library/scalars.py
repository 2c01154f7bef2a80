"""Python's functions of numbers: the built-in ones, and those of math, cmath and operator."""

from __future__ import annotations

import ast
import cmath
import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from pyopt.analysis.index import ZERO
from pyopt.build.scalars import Scalar
from pyopt.frontend.arrays.elementwise import ufunc_of
from pyopt.frontend.arrays.storage import NdArray
from pyopt.frontend.interface import NumberType
from pyopt.frontend.language import protocols
from pyopt.frontend.language.protocols import (
    boolean,
    is_static,
    operate,
    truth_of,
)
from pyopt.frontend.library.registry import implements, stands_for
from pyopt.frontend.numbers import ufuncs
from pyopt.frontend.numbers.arithmetic import UfuncLoop, apply_operator, apply_ufunc, as_float
from pyopt.frontend.numbers.types import (
    COMPLEX128,
    FLOAT64,
    INT64,
    PYTHON_FLOAT,
    PYTHON_INT,
    DynamicNumber,
    as_index,
    as_type,
    convert,
    describe,
    from_index,
    is_number,
    number_type,
    require_fit,
)
from pyopt.frontend.writer import Thing, Writer

_PYTHON_COMPLEX = NumberType(COMPLEX128, is_weak=True)


def number_from(w: Writer, thing: Thing) -> Thing:
    if isinstance(thing, NdArray) and not thing.ndim:
        return thing.element(w, ())
    if not is_number(thing):
        advice = "; NumPy's functions take arrays" * isinstance(thing, NdArray)
        raise w.error(f"expected a number, not {describe(thing)}{advice}")
    return thing


def as_python(w: Writer, number: Thing) -> Thing:
    """As the method `item` does."""
    if not isinstance(number, DynamicNumber):
        return number.item() if isinstance(number, np.generic) else number
    return as_type(w, number, number_type(number.type.dtype.type(1).item()))


@implements(float)
def _float(w: Writer, x: Thing = 0.0) -> Thing:
    return float(x) if isinstance(x, str) else as_python(w, as_float(w, number_from(w, x)))


@implements(int, math.trunc)
def _int(w: Writer, x: Thing = 0) -> Thing:
    if not isinstance(x := number_from(w, x), DynamicNumber):
        try:
            return int(x)
        except (OverflowError, ValueError) as error:
            w.fail(type(error), str(error))
    if x.type.dtype.kind in "fc":
        require_fit(w, _float(w, x), INT64)
    return as_type(w, x, PYTHON_INT)


@implements(bool)
def _bool(w: Writer, x: Thing = False) -> Thing:
    return boolean(truth_of(w, x))


@implements(complex)
def _complex(w: Writer, real: Thing = 0.0, imag: Thing = None) -> Thing:
    if is_static((real, imag)):
        return complex(real) if imag is None else complex(real, imag)
    if imag is None:
        return as_type(w, number_from(w, real), _PYTHON_COMPLEX)
    x, y = (convert(w, as_float(w, number_from(w, part)), FLOAT64) for part in (real, imag))
    return DynamicNumber(Scalar(w.b, x).with_imag(y).value, _PYTHON_COMPLEX)


@implements(abs, operator.abs)
def _abs(w: Writer, x: Thing) -> Thing:
    if not isinstance(x, DynamicNumber):
        return abs(x) if is_number(x) else ufunc_of(w, np.absolute, x)
    result = apply_operator(w, np.absolute, x)
    if x.type.dtype == INT64 and isinstance(result, DynamicNumber) and x.type.is_weak:
        w.facts.limit(result.value, ZERO)
    return result


@implements(round)
def _round(w: Writer, number: Thing, ndigits: Thing = None) -> Thing:
    if ndigits is not None and not is_static((number, ndigits)):
        if number_type(number_from(w, number)).is_weak:
            raise w.error("round() takes no digits here; use np.round(), which rounds in binary")
        return w.call(np.round, number, ndigits)
    return round(number, ndigits) if ndigits is not None else _rounded(np.rint, w, number)


def _rounded(ufunc: np.ufunc, w: Writer, x: Thing) -> Thing:
    is_float = number_type(x := number_from(w, x)).dtype.kind == "f"
    return _int(w, apply_ufunc(w, ufunc, x) if is_float else x)


def _real_function(ufunc: np.ufunc) -> Callable[..., Thing]:
    def call(w: Writer, *operands: Thing) -> Thing:
        if len(operands) != ufunc.nin:
            raise w.error(f"this function takes {ufunc.nin} arguments, not {len(operands)}")
        floats = (as_float(w, number_from(w, x)) for x in operands)
        return as_python(w, apply_ufunc(w, ufunc, *floats))

    return call


def _special_function(name: str) -> Callable[..., Thing]:
    loop = UfuncLoop(name, ufuncs.RULES[name]["f"], [FLOAT64], PYTHON_FLOAT)
    return lambda w, x: loop(w, as_float(w, number_from(w, x)))


def _complex_function(function: Thing) -> Callable[..., Thing]:
    return lambda w, z: as_python(w, w.call(function, _complex(w, z)))


_OTHER_NAMES = {"pow": "power", "fabs": "absolute", "atan2": "arctan2"}
_OTHER_NAMES |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_REAL = """sin cos tan sinh cosh tanh exp exp2 expm1 log1p log2 log10 sqrt cbrt copysign fmod isnan
    isinf isfinite degrees radians nextafter"""
for _name in (*_OTHER_NAMES, *_REAL.split()):
    implements(getattr(math, _name))(_real_function(getattr(np, _OTHER_NAMES.get(_name, _name))))
for _name in ("erf", "erfc", "gamma", "lgamma"):
    implements(getattr(math, _name))(_special_function(_name.replace("lgamma", "gammaln")))
for _name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
    implements(getattr(cmath, _name))(_complex_function(getattr(np, _name)))
implements(operator.index)(lambda w, x: from_index(w, as_index(w, number_from(w, x))))
implements(cmath.phase)(_complex_function(np.angle))
implements(math.floor)(lambda w, x: _rounded(np.floor, w, x))
implements(math.ceil)(lambda w, x: _rounded(np.ceil, w, x))
for _kind, (_function, _) in protocols.OPERATORS.items():
    implements(_function)(functools.partial(lambda kind, w, *xs: operate(w, kind, *xs), _kind))
implements(pow)(lambda w, base, exp: operate(w, ast.Pow, base, exp))
implements(divmod)(lambda w, x, y: (operate(w, ast.FloorDiv, x, y), operate(w, ast.Mod, x, y)))


@implements(math.log)
def _log(w: Writer, x: Thing, base: Thing = None) -> Thing:
    log = _real_function(np.log)
    return log(w, x) if base is None else operate(w, ast.Div, log(w, x), log(w, base))


@implements(math.hypot)
def _hypot(w: Writer, *coordinates: Thing) -> Thing:
    if len(coordinates) < 2:
        return _abs(w, _float(w, *coordinates))
    return functools.reduce(functools.partial(_real_function(np.hypot), w), coordinates)


@stands_for(math.isclose)
def _is_close(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    limit = max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return bool(a == b or (math.isfinite(a - b) and abs(a - b) <= limit))


@stands_for(math.gcd)
def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return int(abs(a))


@stands_for(math.factorial)
def _factorial(n: int) -> int:
    if n < 0:
        raise ValueError("factorial() is not defined for negative numbers")
    if n > 20:
        raise OverflowError("the factorial does not fit in 64 bits; use math.gamma(n + 1)")
    total = 1
    for factor in range(2, n + 1):
        total *= factor
    return total


@stands_for(math.comb)
def _comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("comb() is not defined for negative numbers")
    total = int(k <= n)
    for taken in range(1, min(k, n - k) + 1):
        common = math.gcd(total, taken)
        total, factor = total // common, (n + 1 - taken) // (taken // common)
        if total > (2**63 - 1) // factor:
            raise OverflowError("the binomial coefficient does not fit in 64 bits")
        total *= factor
    return total
