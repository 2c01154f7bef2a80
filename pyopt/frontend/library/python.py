"""Python's built-in functions, and the modules math, cmath, operator and functools."""

from __future__ import annotations

import ast
import cmath
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyopt.analysis.index import ZERO, Index, product
from pyopt.build.scalars import Scalar
from pyopt.frontend.arrays.elementwise import ufunc_of
from pyopt.frontend.arrays.storage import NdArray, copied
from pyopt.frontend.interface import NumberType
from pyopt.frontend.language import protocols
from pyopt.frontend.language.protocols import (
    boolean,
    is_static,
    iterable,
    length_of,
    listed,
    operate,
    truth_of,
)
from pyopt.frontend.language.scopes import Builtin, Generator, PartialCall, Series
from pyopt.frontend.library.registry import implements, stands_for, static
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
    common_type,
    convert,
    describe,
    example_of,
    from_index,
    is_number,
    number_type,
)
from pyopt.frontend.writer import Dynamic, StaticNeededError, Thing, Writer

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


# Numbers


@implements(float)
def _float(w: Writer, x: Thing = 0.0) -> Thing:
    return float(x) if isinstance(x, str) else as_python(w, as_float(w, number_from(w, x)))


@implements(int, math.trunc, operator.index)
def _int(w: Writer, x: Thing = 0) -> Thing:
    if not isinstance(x := number_from(w, x), DynamicNumber):
        try:
            return int(x)
        except (OverflowError, ValueError) as error:
            w.fail(type(error), str(error))
    if x.type.dtype.kind in "fc":
        real = Scalar(w.b, as_float(w, x).value)
        w.require((real == real).value, ValueError, "cannot convert a NaN to an integer")
        w.require((abs(real) < 2.0**63).value, OverflowError, "the integer needs over 64 bits")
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


# Iterators


@implements(len)
def _len(w: Writer, thing: Thing) -> Thing:
    return from_index(w, length_of(w, thing))


@implements(range)
def _range(w: Writer, first: Thing, stop: Thing = None, step: Thing = 1) -> Series:
    bounds = (0, first, step) if stop is None else (first, stop, step)
    return protocols.counting(w, *(as_index(w, number_from(w, bound)) for bound in bounds))


@implements(slice)
def _slice(w: Writer, first: Thing, *others: Thing) -> slice:
    return slice(first, *others)


@implements(enumerate)
def _enumerate(w: Writer, things: Thing, start: Thing = 0) -> Thing:
    items, first = iterable(w, things), as_index(w, start)
    return Series(
        _span(items), lambda n: (from_index(w, first + n), _item(w, items, n)), held=[items]
    )


@implements(zip)
def _zip(w: Writer, *things: Thing, strict: bool = False) -> Thing:
    sources = [iterable(w, thing) for thing in things]
    lengths = [length_of(w, source) for source in sources]
    for length in lengths[1:] if strict else ():
        w.require_equal(lengths[0], length, "the arguments of zip() differ in length")
    count = functools.reduce(w.least, lengths or [ZERO])

    return Series(count, lambda n: tuple(_item(w, source, n) for source in sources), sources)


@implements(reversed)
def _reversed(w: Writer, things: Thing) -> Thing:
    span = _span(items := iterable(w, things))
    return Series(span, lambda n: _item(w, items, span - 1 - n), held=[items])


@implements(itertools.product)
def _product(w: Writer, *things: Thing, repeat: int = 1) -> Thing:
    sources = [iterable(w, thing) for thing in things] * static(w, repeat, "'repeat'")
    if any(isinstance(s, Series) and not s.is_range for s in sources):
        raise w.error("product() takes only ranges and tuples here; nest the loops")
    lengths = [length_of(w, source) for source in sources]

    def at(n: Index) -> Thing:
        digits = (n // product(lengths[d + 1 :]) % size for d, size in enumerate(lengths))
        return tuple(map(functools.partial(_item, w), sources, digits))

    return Series(product(lengths), at, sources)


implements(np.ndindex)(
    lambda w, *shape: _product(
        w, *(_range(w, n) for n in (shape[0] if isinstance(shape[0], tuple) else shape))
    )
)


def _span(items: Sequence[Thing] | Series) -> Index:
    """Their number, or less if that is 0."""
    return items.end - items.first if isinstance(items, Series) else Index(len(items))


def _item(w: Writer, items: Sequence[Thing] | Series, ordinal: Index) -> Thing:
    if isinstance(items, Series):
        return items.item(ordinal)
    return protocols.get_item(w, items, from_index(w, ordinal))


@implements(map)
def _map(w: Writer, function: Thing, *things: Thing) -> Thing:
    return w.call(_mapped, function, _zip(w, *things))


def _mapped(function: Any, rows: Any) -> Any:
    return (function(*row) for row in rows)


@implements(tuple)
def _tuple(w: Writer, things: Thing = ()) -> Thing:
    return tuple(listed(w, things))


@implements(list)
def _list(w: Writer, things: Thing = ()) -> Thing:
    if isinstance(things, Generator):
        return things.as_list()
    try:
        return w.own(list(listed(w, things)))
    except StaticNeededError:
        if isinstance(things, NdArray) and things.ndim == 1:
            return replace(copied(w, things), list_depth=1)
        return w.call(_collected, things)


def _collected(things: Any) -> Any:
    return [thing for thing in things]  # noqa: C416


@implements(dict)
def _dict(w: Writer, pairs: Thing = (), /, **named: Thing) -> Thing:
    pairs = pairs if isinstance(pairs, dict) else [listed(w, pair) for pair in listed(w, pairs)]
    return w.own(dict(pairs, **named))


@implements(functools.partial)
def _partial(w: Writer, function: Thing, /, *arguments: Thing, **named: Thing) -> PartialCall:
    return PartialCall(function, arguments, named)


@implements(isinstance)
def _isinstance(w: Writer, thing: Thing, classes: Thing) -> bool:
    if isinstance(thing, NdArray):
        return issubclass(list if thing.list_depth else np.ndarray, classes)
    if isinstance(thing, Dynamic) and not isinstance(thing, DynamicNumber):
        raise w.error(f"cannot test the class of {describe(thing)}")
    return isinstance(
        example_of(thing.type) if isinstance(thing, DynamicNumber) else thing, classes
    )


@implements(print)
def _print(w: Writer, *things: Thing, **options: Thing) -> None:
    raise w.error("a compiled function cannot print; return the value, and print that")


# Folds


def _fold(w: Writer, things: Thing, step: Thing, total: Thing) -> Thing:
    if isinstance(things, Generator):
        return things.fold(step, total)
    return w.call(_folded, things, step, total)


def _folded(things: Any, step: Any, total: Any) -> Any:
    for thing in things:
        total = step(total, thing)
    return total


implements(sum)(lambda w, things, start=0: _fold(w, things, operator.add, start))
implements(math.prod)(lambda w, things, start=1: _fold(w, things, operator.mul, start))
implements(any)(lambda w, things: _search(w, things, True))
implements(all)(lambda w, things: operate(w, ast.BitXor, _search(w, things, False), True))


def _search(w: Writer, things: Thing, wanted: bool) -> Thing:
    """Whether the truth of an item is `wanted`. No later item is computed."""
    if isinstance(things, Generator):
        return things.search(wanted)
    return w.call(_searched, things, wanted)


def _searched(things: Any, wanted: bool) -> bool:
    for thing in things:  # noqa: SIM110
        if bool(thing) == wanted:
            return True
    return False


@implements(functools.reduce)
def _reduce(w: Writer, function: Thing, things: Thing, *initial: Thing) -> Thing:
    if initial:
        return _fold(w, things, function, initial[0])
    return w.call(_unless_none, _fold(w, things, PartialCall(_after_first, (function,)), None))


def _after_first(function: Any, total: Any, thing: Any) -> Any:
    return thing if total is None else function(total, thing)


def _unless_none(total: Any) -> Any:
    if total is None:
        raise ValueError("the sequence is empty")
    return total


def _best_by(things: Any, key: Any, beats: Any) -> Any:
    best = record = None
    for thing in things:
        score = key(thing)
        if record is None or beats(score, record):
            best, record = thing, score
    return _unless_none(best)


def _extremum(ufunc: np.ufunc) -> Callable[..., Thing]:
    def better(w: Writer, best: Thing, other: Thing) -> Thing:
        """Python keeps the first unless the other beats it, which a NaN never does."""
        best, other = (number_from(w, protocols.present(w, x)) for x in (best, other))
        if is_static((best, other)):
            return (max if ufunc is np.maximum else min)(best, other)
        type_ = common_type(number_type(best), number_type(other))
        if type_.dtype.kind == "f" and not (is_static(other) and other == other):
            x = Scalar(w.b, convert(w, other, type_.dtype))
            worst = -math.inf if ufunc is np.maximum else math.inf
            other = DynamicNumber((x == x).select(x, worst).value, type_)
        return apply_operator(w, ufunc, best, other)

    def call(w: Writer, first: Thing, *others: Thing, key: Thing = None) -> Thing:
        things, step = (first, *others) if others else first, Builtin(better)
        if key is not None:
            return w.call(_best_by, things, key, np.greater if ufunc is np.maximum else np.less)
        if isinstance(things, tuple | list) and things:
            return functools.reduce(functools.partial(better, w), things)
        if isinstance(things, NdArray):
            w.require_natural(length_of(w, things) - 1, ValueError, "the sequence is empty")
            return _fold(w, things, step, protocols.get_item(w, things, 0))
        return _reduce(w, step, things)

    return call


implements(max)(_extremum(np.maximum))
implements(min)(_extremum(np.minimum))


@stands_for(sorted)
def _sorted(things: Any) -> Any:
    return list(np.sort(np.array(list(things))))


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
