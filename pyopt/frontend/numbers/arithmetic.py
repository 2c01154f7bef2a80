"""Applies a ufunc to numbers, with the types that NumPy or Python would choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt.analysis.index import Index
from pyopt.build.scalars import Scalar
from pyopt.frontend.interface import DType, NumberType, element_of
from pyopt.frontend.numbers import ufuncs
from pyopt.frontend.numbers.types import (
    FLOAT64,
    INT64,
    PYTHON_BOOL,
    PYTHON_FLOAT,
    PYTHON_INT,
    STATIC_NUMBERS,
    DynamicNumber,
    as_index,
    as_type,
    common_type,
    convert,
    example_of,
    folded,
    may_be_weak,
    number_type,
    require_fit,
)
from pyopt.frontend.writer import Thing, Writer
from pyopt.ir import INDEX

_LARGEST_MULTIPLIED_OUT = 16  # of the exponents
# For `x OP y`: what is natural just when it holds, given `x - y`.
_MARGINS = {
    "less": lambda excess: [-excess - 1],
    "less_equal": lambda excess: [-excess],
    "greater": lambda excess: [excess - 1],
    "greater_equal": lambda excess: [excess],
    "equal": lambda excess: [excess, -excess],
    "not_equal": lambda excess: [excess, -excess],
}
_WRAPPING = (np.add, np.subtract, np.multiply, np.negative, np.invert, np.square, np.power)
_ON_PYTHON_INTS = {"floor_divide": ufuncs.floor_quotient, "remainder": ufuncs.floor_remainder}


class UfuncLoop(NamedTuple):
    """A ufunc at the types of its operands."""

    name: str
    rule: ufuncs.Rule
    inputs: Sequence[DType]
    result: NumberType

    def __call__(self, w: Writer, *operands: Thing) -> Thing:
        if self.name == "power" and is_simple_exponent(operands[1]):
            return self._static_power(w, *operands)
        is_index = any(isinstance(x, DynamicNumber) and x.value.type is INDEX for x in operands)
        values = [
            Scalar(w.b, convert(w, x, dtype, INDEX if is_index and dtype == INT64 else None))
            for x, dtype in zip(operands, self.inputs, strict=True)
        ]
        return folded(self.rule(w, *values).value, self.result)

    def require_fits(self, w: Writer, operands: Sequence[Thing]) -> None:
        for operand, dtype in zip(operands, self.inputs, strict=True):
            require_fit(w, operand, dtype)

    def _static_power(self, w: Writer, base: Thing, exponent: Any) -> Thing:
        base = as_type(w, base, self.result)
        is_dynamic = isinstance(base, DynamicNumber)
        x = Scalar(w.b, base.value if is_dynamic else convert(w, base, self.result.dtype))
        if exponent == 0.5:
            return DynamicNumber(x.math("sqrt").value, self.result)
        power = x if exponent else x.lift(1)
        for bit in f"{abs(int(exponent)):b}"[1:]:
            power = power * power * x if bit == "1" else power * power
        return folded((1 / power if exponent < 0 else power).value, self.result)


def is_simple_exponent(exponent: Thing) -> bool:
    if not isinstance(exponent, STATIC_NUMBERS) or np.iscomplexobj(exponent):
        return False
    return bool(exponent == 0.5) or exponent in range(-2, _LARGEST_MULTIPLIED_OUT + 1)


def resolve(w: Writer, ufunc: np.ufunc, types: Sequence[NumberType]) -> UfuncLoop:
    name = ufunc.__name__
    if name in _MARGINS and PYTHON_INT in types and all(t.dtype.kind in "iu" for t in types):
        # NumPy compares exactly, also with an int that its own type cannot hold.
        types = [NumberType(INT64) if t.dtype.itemsize < 8 else t for t in types]
    kinds = [type(example_of(t)) if t.is_weak and t != PYTHON_BOOL else t.dtype for t in types]
    try:
        *inputs, result = ufunc.resolve_dtypes((*kinds, None))
        if name in _MARGINS and inputs[0] != inputs[1]:
            raise TypeError("int64 and uint64 cannot be compared; convert one with astype()")
        inputs = [INT64 if dtype.kind == "O" else dtype for dtype in inputs]
        element_of(result)
    except TypeError as error:
        raise w.error(str(error)) from None
    if (rule := ufuncs.RULES.get(name, {}).get(inputs[0].kind)) is None:
        raise w.error(f"{name}() is not supported on {inputs[0]}")
    if ufunc in (*_WRAPPING, np.left_shift) and result.kind in "biu" and result.itemsize < 4:
        w.note_quirk(f"{name}() computes in {result}")
    return UfuncLoop(name, rule, inputs, NumberType(result))


def apply_ufunc(w: Writer, ufunc: np.ufunc, *operands: Thing) -> Thing:
    loop = resolve(w, ufunc, list(map(number_type, operands)))
    if all(isinstance(x, STATIC_NUMBERS) for x in operands):
        with np.errstate(all="ignore"):
            try:
                return loop.result.dtype.type(ufunc(*operands))
            except (ArithmeticError, ValueError) as error:
                w.fail(type(error), str(error))
    if loop.name == "power" and loop.result.dtype.kind == "i":
        _require_natural_exponent(w, operands[1])
    loop.require_fits(w, operands)
    return loop(w, *operands)


def _require_natural_exponent(w: Writer, exponent: Thing) -> None:
    message = "an integer has a negative exponent; make the base a float"
    w.require_natural(as_index(w, exponent), ValueError, message)


def apply_operator(w: Writer, ufunc: np.ufunc, *operands: Thing) -> Thing:
    """As `apply_ufunc`, but Python's own numbers follow Python's rules and stay its own."""
    types = list(map(number_type, operands))
    name = ufunc.__name__
    if name in _MARGINS and all(type_.dtype == INT64 for type_ in types):
        return _compare_integers(w, ufunc, *operands)
    if not all(map(may_be_weak, types)):
        return apply_ufunc(w, ufunc, *operands)
    if (narrow := common_type(*types)).may_be_weak:
        return _apply_either_way(w, ufunc, narrow, operands)
    if any(type_.may_be_weak for type_ in types):
        return apply_ufunc(w, ufunc, *operands)
    if name.endswith("_shift"):
        w.require_natural(as_index(w, operands[1]), ValueError, "the count of a shift is negative")
    if not name.startswith("bitwise"):
        types = [PYTHON_INT if type_ == PYTHON_BOOL else type_ for type_ in types]
    if name == "power" and types == [PYTHON_INT] * 2:
        exponent = as_index(w, operands[1])
        if w.is_natural(-exponent) and not w.is_natural(exponent):
            types[0] = PYTHON_FLOAT
        else:
            _require_natural_exponent(w, operands[1])
    loop = resolve(w, ufunc, [NumberType(type_.dtype) for type_ in types])
    if loop.result.dtype == INT64:
        loop = loop._replace(rule=_ON_PYTHON_INTS.get(name, loop.rule))
    return loop._replace(result=NumberType(loop.result.dtype, is_weak=True))(w, *operands)


def _apply_either_way(
    w: Writer, ufunc: np.ufunc, narrow: NumberType, operands: Sequence[Thing]
) -> Thing:
    """Python's ints and NumPy's narrow ones agree for as long as the result fits."""
    if narrow.dtype.kind == "b" and ufunc in (np.add, np.invert):
        raise w.error("this may be a bool of Python's or of NumPy's; use int(), 'or' or 'not'")
    if narrow.dtype.kind == "b" or ufunc.__name__ in _MARGINS or ufunc is np.divide:
        return apply_ufunc(w, ufunc, *operands)
    wide = (as_type(w, x, PYTHON_INT) if isinstance(x, DynamicNumber) else x for x in operands)
    if number_type(result := apply_operator(w, ufunc, *wide)) != PYTHON_INT:
        return result
    require_fit(w, result, narrow.dtype, f"; it is {narrow.dtype} on another path, so use int()")
    return as_type(w, result, narrow)


def _compare_integers(w: Writer, ufunc: np.ufunc, left: Thing, right: Thing) -> Thing:
    """Notes what each outcome implies, so that a guarded subscript is known not to wrap."""
    is_weak = number_type(left).is_weak and number_type(right).is_weak
    type_ = NumberType(PYTHON_BOOL.dtype, is_weak)
    is_inverse = ufunc is np.not_equal
    margins = _MARGINS[ufunc.__name__](as_index(w, left) - as_index(w, right))
    undecided = [margin for margin in margins if not w.is_natural(margin)]
    if is_weak and (not undecided or any(w.is_natural(-margin - 1) for margin in undecided)):
        return bool(undecided) == is_inverse
    loop = resolve(w, ufunc, [NumberType(INT64)] * 2)
    result = loop._replace(result=type_)(w, left, right)
    if isinstance(result, DynamicNumber):
        otherwise: list[Index] = [-undecided[0] - 1] if len(undecided) == 1 else []
        w.facts.implied[result.value] = (margins, otherwise) if is_inverse else (otherwise, margins)
    return result


def as_float(w: Writer, number: Thing) -> Thing:
    """As `float` does, but as a number of NumPy's."""
    if isinstance(number, STATIC_NUMBERS) and not np.iscomplexobj(number):
        return FLOAT64.type(number)
    if isinstance(number, DynamicNumber | complex) and number_type(number).dtype.kind == "c":
        raise w.error("expected a real number; take .real or abs() of the complex one")
    return as_type(w, number, NumberType(FLOAT64))
