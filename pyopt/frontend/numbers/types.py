"""Numbers as things, and conversions between their types."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from pyopt.analysis.index import Index
from pyopt.build.scalars import Element, Scalar, as_value
from pyopt.dialects import arith
from pyopt.frontend.interface import DType, NumberType, element_of, type_of
from pyopt.frontend.writer import Dynamic, Thing, Writer
from pyopt.ir import I64, INDEX, Type, Value, constant_int

BOOL, INT64, FLOAT64, COMPLEX128 = map(np.dtype, (bool, np.int64, np.float64, np.complex128))
PYTHON_BOOL, PYTHON_INT, PYTHON_FLOAT = (NumberType(t, True) for t in (BOOL, INT64, FLOAT64))
STATIC_NUMBERS = (bool, int, float, complex, np.number, np.bool_)


@dataclass(frozen=True, eq=False)
class DynamicNumber(Dynamic):
    """An int64 may have the type `index`, which the analyses of subscripts read best."""

    value: Value
    type: NumberType

    description = "a number"


def is_number(thing: Thing) -> bool:
    return isinstance(thing, (DynamicNumber, *STATIC_NUMBERS))


def is_integer(thing: Thing) -> bool:
    return is_number(thing) and number_type(thing).dtype.kind in "iu"


def number_type(number: Thing) -> NumberType:
    type_ = number.type if isinstance(number, DynamicNumber) else type_of(number)
    assert isinstance(type_, NumberType)
    return replace(type_, is_natural=False) if type_.is_natural else type_


def example_of(type_: NumberType) -> Any:
    """A number of this type, with which to ask NumPy about promotion."""
    one = type_.dtype.type(1)
    return one.item() if type_.is_weak else one


def common_type(*types: NumberType) -> NumberType:
    dtype, is_weak = np.result_type(*map(example_of, types)), all(t.is_weak for t in types)
    is_narrow = dtype.kind in "biu" and dtype.itemsize < 8 and not is_weak
    return NumberType(dtype, is_weak, may_be_weak=is_narrow and any(map(may_be_weak, types)))


def may_be_weak(type_: NumberType) -> bool:
    return type_.is_weak or type_.may_be_weak


def register_type(type_: NumberType) -> Type:
    """That in which loops and branches pass it on."""
    return INDEX if type_ == PYTHON_INT else type_.ir


def describe(thing: Thing) -> str:
    if isinstance(thing, Dynamic):
        return thing.description
    if isinstance(thing, tuple | list | dict):
        return f"a {type(thing).__name__} of {len(thing)}"
    if thing is None:
        return "None"
    return "a number" if is_number(thing) else f"an object of type '{type(thing).__name__}'"


def convert(w: Writer, number: Thing, dtype: DType, register: Type | None = None) -> Value:
    """As `astype` does. The result has the type `register`, or that of an element."""
    register = register or element_of(dtype)
    if isinstance(number, STATIC_NUMBERS):
        return _constant(w, number, dtype, register)
    if not isinstance(number, DynamicNumber):
        raise w.error(f"expected a number, not {describe(number)}")
    x, source = Scalar(w.b, number.value), number.type.dtype
    if source.kind == "u" and dtype.kind != "b" and source != dtype:
        if source.itemsize < 8:
            x = x.cast(arith.ExtUIOp, I64)
        elif dtype.kind in "fc":
            x = x.cast(arith.UIToFPOp, element_of(FLOAT64))
    elif source.kind in "fc" and dtype.kind in "iu":
        x = _truncated(x.real, dtype)
    return x.to(cast(Element, str(register))).value


def require_fit(w: Writer, number: Thing, dtype: DType, hint: str = "") -> None:
    """NumPy wraps its own numbers to make integers of them, but refuses to wrap Python's."""
    if not (isinstance(number, DynamicNumber) and number.type.is_weak and dtype.kind in "iu"):
        return
    limits, message = np.iinfo(dtype), f"a number of Python's does not fit in {dtype}{hint}"
    if number.type == PYTHON_FLOAT:
        x = Scalar(w.b, number.value)
        w.require((x == x).value, ValueError, "cannot convert a NaN to an integer")
        w.require(((x > limits.min - 1.0) & (x < limits.max + 1.0)).value, OverflowError, message)
    elif number.type == PYTHON_INT and dtype != INT64:
        w.require_natural(as_index(w, number) - limits.min, OverflowError, message)
        if dtype.itemsize < 8:
            w.require_natural(-as_index(w, number) + limits.max, OverflowError, message)


def _truncated(x: Scalar, dtype: DType) -> Scalar:
    """A float that does not fit becomes the least integer, where `fptosi` would be undefined."""
    if dtype == np.uint64:
        return (x < 2.0**63).select(_truncated(x, INT64), _truncated(x - 2.0**63, INT64) ^ -(2**63))
    return (abs(x) < 2.0**63).select(x, -(2.0**63)).to("i64")


def _constant(w: Writer, number: Any, dtype: DType, register: Type) -> Value:
    try:
        with np.errstate(all="ignore"):
            exact = dtype.type(number if dtype.kind in "bc" else number.real).item()
    except (OverflowError, ValueError) as error:
        raise w.error(f"{number} does not fit in {dtype}") from error
    if dtype.kind == "u":
        exact = dtype.type(exact).astype(f"i{dtype.itemsize}").item()
    return as_value(w.b, exact, register)


def as_type(w: Writer, number: Thing, type_: NumberType) -> Thing:
    if is_number(number) and number_type(number) == type_:
        return number
    if isinstance(number, DynamicNumber) and number.type.dtype == type_.dtype:
        return DynamicNumber(number.value, type_)
    return DynamicNumber(convert(w, number, type_.dtype, register_type(type_)), type_)


def folded(value: Value, type_: NumberType) -> Thing:
    """A constant integer or boolean is known when translating, and so can be a size."""
    if type_.dtype.kind in "bi" and (number := constant_int(value)) is not None:
        exact = type_.dtype.type(number)
        return exact.item() if type_.is_weak else exact
    return DynamicNumber(value, type_)


def as_index(w: Writer, thing: Thing) -> Index:
    if not is_number(thing) or number_type(thing).dtype.kind not in "biu":
        found = f"a {number_type(thing).dtype}" if is_number(thing) else describe(thing)
        raise w.error(f"expected an integer, not {found}; int() converts a number")
    if isinstance(thing, DynamicNumber):
        return w.facts.read(convert(w, thing, INT64, INDEX))
    return Index(int(thing))


def from_index(w: Writer, index: Index) -> Thing:
    """A Python int."""
    return DynamicNumber(w.value_of(index), PYTHON_INT) if index.terms else index.constant
