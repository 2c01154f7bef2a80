"""What Python's operators, subscripts, tests and loops do with each kind of thing."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from numbers import Number
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np

from pyopt.analysis.index import ZERO, Index, product
from pyopt.frontend.arrays import subscripts
from pyopt.frontend.arrays.elementwise import as_array, assign, item_of, ufunc_of
from pyopt.frontend.arrays.shapes import filled, shape_of
from pyopt.frontend.arrays.storage import MOST_IN_REGISTERS, NdArray
from pyopt.frontend.interface import NumberType
from pyopt.frontend.language.control import Truth
from pyopt.frontend.language.scopes import Conflict, Generator, Maybe, Series, parts_of
from pyopt.frontend.numbers.arithmetic import apply_operator
from pyopt.frontend.numbers.types import (
    BOOL,
    PYTHON_BOOL,
    DynamicNumber,
    as_index,
    as_type,
    common_type,
    describe,
    from_index,
    is_integer,
    is_number,
    number_type,
)
from pyopt.frontend.writer import Dynamic, StaticNeededError, Thing, Writer
from pyopt.ir import constant_int

Operator = tuple[Callable[..., Any], Any]
OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: (operator.add, np.add),
    ast.Sub: (operator.sub, np.subtract),
    ast.Mult: (operator.mul, np.multiply),
    ast.MatMult: (operator.matmul, np.matmul),
    ast.Div: (operator.truediv, np.divide),
    ast.FloorDiv: (operator.floordiv, np.floor_divide),
    ast.Mod: (operator.mod, np.remainder),
    ast.Pow: (operator.pow, np.power),
    ast.LShift: (operator.lshift, np.left_shift),
    ast.RShift: (operator.rshift, np.right_shift),
    ast.BitAnd: (operator.and_, np.bitwise_and),
    ast.BitOr: (operator.or_, np.bitwise_or),
    ast.BitXor: (operator.xor, np.bitwise_xor),
    ast.USub: (operator.neg, np.negative),
    ast.UAdd: (operator.pos, np.positive),
    ast.Invert: (operator.invert, np.invert),
    ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal),
    ast.Lt: (operator.lt, np.less),
    ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater),
    ast.GtE: (operator.ge, np.greater_equal),
}
_REFLECTED = {"ne": "eq", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
MOST_UNROLLED = 512
# What an operator says of these is the same in each call. A change of a list or dict is noticed.
_UNCHANGING = (Number, np.generic, np.dtype, Enum, str, bytes, range, slice, tuple, list, dict)


def is_static(thing: Thing) -> bool:
    if isinstance(thing, tuple | list):
        return all(map(is_static, thing))
    if isinstance(thing, slice):
        return is_static((thing.start, thing.stop, thing.step))
    return (
        is_static(list(thing.values()))
        if isinstance(thing, dict)
        else not isinstance(thing, Dynamic)
    )


def _refuse_own_methods(w: Writer, things: Sequence[Thing], *methods: str) -> None:
    """They would run once, when compiling, and nothing would tell when their answer changes."""
    for thing in things:
        kind = type(thing)
        is_known = thing is None or issubclass(
            kind, (*_UNCHANGING, BuiltinFunctionType, MethodType)
        )
        for method in () if is_known or kind.__module__.startswith("pyopt.") else methods:
            if any(method in vars(base) for base in kind.__mro__[:-1]):
                advice = "use its attributes, or compute this outside and pass in the result"
                raise w.error(f"{method}() of {describe(thing)} is not supported; {advice}")


def is_sequence(thing: Thing) -> bool:
    return isinstance(thing, tuple | list) or (isinstance(thing, NdArray) and thing.list_depth > 0)


def present(w: Writer, thing: Thing, message: str = "a value is None") -> Thing:
    """For a use that None would not survive."""
    if isinstance(thing, Conflict):
        raise w.error(f"this value {thing.reason}")
    if isinstance(thing, Maybe):
        w.require(thing.is_present, TypeError, message)
        return thing.thing
    return thing


def operate(w: Writer, kind: type[ast.AST], *operands: Thing) -> Thing:
    function, ufunc = OPERATORS[kind]
    has_array = any(isinstance(x, NdArray) and not x.list_depth for x in operands)
    if not has_array and any(map(is_sequence, operands)):
        return _on_sequences(w, kind, *operands)
    if is_static(operands):
        stem = function.__name__.rstrip("_")
        methods = (stem, _REFLECTED.get(stem, f"r{stem}"))
        _refuse_own_methods(w, operands, *(f"__{method}__" for method in methods))
        try:
            with np.errstate(all="ignore"):
                return function(*operands)
        except (ArithmeticError, ValueError) as error:
            # Floats follow NumPy, and go on with an infinity or a NaN.
            if kind is not ast.Div and all(isinstance(x, int) for x in operands):
                if kind is not ast.Pow:
                    w.fail(type(error), str(error))
                operands = (float(operands[0]), *operands[1:])
        except TypeError as error:
            raise w.error(str(error)) from None
    elif kind in (ast.Eq, ast.NotEq) and any(x is None or isinstance(x, str) for x in operands):
        shape = max(map(shape_of, operands), key=len)
        return filled(w, shape, kind is ast.NotEq, BOOL) if shape else kind is ast.NotEq
    if kind is ast.MatMult:
        return w.call(ufunc, *operands)
    if all(map(is_number, operands)):
        return apply_operator(w, ufunc, *operands)
    return ufunc_of(w, ufunc, *operands)


def _on_sequences(w: Writer, kind: type[ast.AST], *operands: Thing) -> Thing:
    sequences = [x for x in operands if isinstance(x, tuple | list)]
    if kind in (ast.Eq, ast.NotEq) and len(sequences) == 2 and not is_static(operands):
        left, right = sequences
        is_equal: Thing = len(left) == len(right) and isinstance(left, list) == isinstance(
            right, list
        )
        for pair in zip(left, right, strict=True) if is_equal else ():
            is_equal = operate(w, ast.BitAnd, is_equal, w.call(bool, operate(w, ast.Eq, *pair)))
        return is_equal if kind is ast.Eq else operate(w, ast.BitXor, is_equal, True)
    is_rearranged = kind in (ast.Add, ast.Mult) and not any(
        isinstance(x, Dynamic) for x in operands
    )
    if is_static(operands) or is_rearranged:
        try:
            result = OPERATORS[kind][0](*operands)
        except TypeError as error:
            raise w.error(f"{error}; convert the list or tuple with np.array()") from None
        return w.own(result) if isinstance(result, list) else result
    if kind is ast.Add and all(isinstance(x, list | NdArray) for x in operands):
        for array in (part for part in parts_of(operands) if isinstance(part, NdArray)):
            if array.ndim > array.list_depth:
                w.expect_listed(array.data.memories)
        depth = max(getattr(x, "list_depth", 0) for x in operands)
        joined = w.call(np.concatenate, [x for x in operands if isinstance(x, NdArray) or x])
        return replace(joined, list_depth=depth, is_writable=joined.ndim == 1)
    counts = [x for x in operands if is_integer(x)]
    match sequences:
        case [list([item])] if kind is ast.Mult and counts and is_number(item):
            size = w.as_size(as_index(w, counts[0]))
            return replace(filled(w, [size], item, number_type(item).dtype), list_depth=1)
    raise StaticNeededError(
        w.b.loc, "this is not supported on a list or tuple; use an array, such as np.zeros(n)"
    )


def prepare_to_hold(w: Writer, container: Thing, things: Thing) -> None:
    """What a caller's list or dict holds is no longer the helper's alone, though it made it."""
    born = w.expect_changeable(container)
    for part in parts_of(things):
        w.date_back(part, born)
        for memory in part.data.memories if isinstance(part, NdArray) else ():
            memory.born = min(memory.born, born)


def operate_in_place(w: Writer, kind: type[ast.AST], target: Thing, other: Thing) -> Thing:
    if isinstance(target, list) or (isinstance(target, NdArray) and target.list_depth):
        other = w.call(list, other) if kind is ast.Add else other
        prepare_to_hold(w, target, other)
        if not isinstance(items := operate(w, kind, target, other), list):
            raise StaticNeededError(w.b.loc, "this list cannot grow so; bind a new one to the name")
        target[:] = items  # type: ignore[index]
    elif isinstance(target, NdArray):
        store_in(w, target, operate(w, kind, target, other))
    else:
        return operate(w, kind, target, other)
    return target


def store_in(w: Writer, target: Thing, result: Thing) -> Thing:
    """As NumPy's functions write to their `out`."""
    if not isinstance(target, NdArray) or target.list_depth:
        raise w.error(f"'out' must be an array, not {describe(target)}")
    dtype = result.dtype if isinstance(result, NdArray) else number_type(result).dtype
    if not np.can_cast(dtype, target.dtype, "same_kind"):
        raise w.error(f"cannot update an array of {target.dtype} with {dtype}; use astype()")
    if isinstance(result, NdArray) and result.ndim > target.ndim:
        w.fail(ValueError, "the result has more dimensions than the array that is to take it")
    assign(w, target, result)
    return target


def only_element(w: Writer, array: NdArray, message: str) -> Thing:
    if product(array.shape).static != 1:
        raise w.error(message)
    return array.element(w, [ZERO] * array.ndim)


def truth_of(w: Writer, thing: Thing) -> Truth:
    if isinstance(thing, Maybe):
        inner = boolean(truth_of(w, thing.thing))
        thing = operate(w, ast.BitAnd, boolean(thing.is_present), inner)
    thing = present(w, thing)
    if isinstance(thing, Series | NdArray) and (is_sequence(thing) or isinstance(thing, Series)):
        thing = from_index(w, length_of(w, thing))
    if isinstance(thing, NdArray):
        thing = only_element(w, thing, "an array is neither true nor false; use any() or all()")
    if isinstance(thing, DynamicNumber) and thing.type.dtype != BOOL:
        thing = operate(w, ast.NotEq, thing, 0)
    if not isinstance(thing, DynamicNumber):
        _refuse_own_methods(w, [thing], "__bool__", "__len__")
        return bool(thing)
    return thing.value if (known := constant_int(thing.value)) is None else bool(known)


def boolean(truth: Truth) -> Thing:
    return truth if isinstance(truth, bool) else DynamicNumber(truth, PYTHON_BOOL)


# Sequences


def counting(w: Writer, start: Index, stop: Index, step: Index) -> Series:
    if step == 1:
        return Series(stop, lambda n: from_index(w, n), first=start, is_range=True)
    trips = subscripts.trip_count(w, stop - start, step)

    def at(ordinal: Index) -> Thing:
        if step.static is not None:  # that it has not reached the end is hard to prove
            left = stop - start - ordinal * step
            w.facts.assume_natural(w.b.block, [(left if step.constant > 0 else -left) - 1])
        return from_index(w, start + ordinal * step)

    return Series(trips, at, is_range=True)


def iterable(w: Writer, thing: Thing) -> Sequence[Thing] | Series:
    match thing:
        case tuple() | list():
            return thing
        case dict() | str():
            return list(thing)
        case range():
            return counting(w, Index(thing.start), Index(thing.stop), Index(thing.step))
        case Series():
            return thing
        case Generator():
            start, items = len(w.reads), thing.as_list()
            w.early_reads += w.reads[start:]
            return iterable(w, items)
        case NdArray() if thing.ndim:
            return Series(thing.shape[0], lambda n: item_of(w, thing, n), [thing])
    raise w.error(f"cannot iterate over {describe(thing)}")


def span_of(items: Sequence[Thing] | Series) -> Index:
    """Their number, or less if that is 0."""
    return items.end - items.first if isinstance(items, Series) else Index(len(items))


def length_of(w: Writer, thing: Thing) -> Index:
    return w.as_size(span_of(iterable(w, thing)))


def listed(w: Writer, thing: Thing) -> Sequence[Thing]:
    """Its items, whose number must be known."""
    if not isinstance(items := iterable(w, thing), Series):
        return items
    if (count := length_of(w, items).static) is None or count > MOST_UNROLLED:
        message = "the number of these items must be small and known when compiling"
        raise StaticNeededError(w.b.loc, f"{message}; loop over them, or use an array")
    return [items.item(Index(number)) for number in range(count)]


def unpacked(w: Writer, thing: Thing, count: int) -> Sequence[Thing]:
    items = iterable(w, thing)
    w.require_equal(length_of(w, items), Index(count), f"expected {count} values to unpack")
    return [items.item(Index(n)) for n in range(count)] if isinstance(items, Series) else items[:]


def _static_key(w: Writer, key: Thing) -> Any:
    if not is_static(key):
        message = "this subscript must be known when compiling; use an array for the list or tuple"
        raise StaticNeededError(w.b.loc, message)
    return key


def _picks_a_number(holder: Thing, key: Thing) -> bool:
    is_sequence = isinstance(holder, tuple | list) and len(holder) > 0
    return is_sequence and isinstance(key, DynamicNumber) and all(map(is_number, holder))


def get_item(w: Writer, holder: Thing, key: Thing) -> Thing:
    if is_number(holder) and not number_type(holder).is_weak:
        holder = as_array(w, holder)
    if isinstance(holder, NdArray):
        if holder.list_depth and not (is_number(key) or isinstance(key, slice)):
            raise w.error("a list takes an integer or a slice; convert it with np.array()")
        return subscripts.get_item(w, holder, _as_subscript(w, key))
    if isinstance(holder, Series | range) and is_integer(key):
        series, size = iterable(w, holder), length_of(w, holder)
        subscripts.require_within(w, ordinal := subscripts.wrapped(w, as_index(w, key), size), size)
        assert isinstance(series, Series)
        return series.item(ordinal)
    if holder is np.r_ or holder is np.c_:
        return w.call(type(holder).__getitem__, holder, key if isinstance(key, tuple) else (key,))
    if not isinstance(holder, tuple | list | dict | str):
        raise w.error(f"{describe(holder)} takes no subscript")
    if _picks_a_number(holder, key):
        type_ = common_type(*map(number_type, holder))
        return as_type(w, subscripts.get_item(w, as_array(w, holder, type_.dtype), key), type_)
    try:
        item = holder[_static_key(w, key)]
    except IndexError as error:
        w.fail(IndexError, str(error))
    except (KeyError, TypeError) as error:
        raise w.error(f"{type(error).__name__}: {error}") from None
    return w.own(item) if isinstance(key, slice) and isinstance(item, list) else item


def _as_subscript(w: Writer, key: Thing) -> Thing:
    return tuple(present(w, item) for item in key) if isinstance(key, tuple) else key


def set_item(w: Writer, holder: Thing, key: Thing, thing: Thing) -> None:
    if isinstance(holder, NdArray) and not holder.list_depth:
        subscripts.set_item(w, holder, _as_subscript(w, key), present(w, thing))
    elif isinstance(holder, NdArray):
        _set_listed_number(w, holder, key, present(w, thing))
    elif isinstance(holder, list | dict):
        prepare_to_hold(w, holder, thing)
        if _picks_a_number(holder, key) and is_number(thing) and len(holder) <= MOST_IN_REGISTERS:
            type_ = common_type(*map(number_type, (*holder, thing)))
            subscripts.set_item(w, array := as_array(w, holder, type_.dtype), key, thing)
            numbers = [as_type(w, number, type_) for number in listed(w, array)]
            key, thing = slice(None), numbers
        try:
            holder[_static_key(w, key)] = listed(w, thing) if isinstance(key, slice) else thing
        except IndexError as error:
            w.fail(IndexError, str(error))
    else:
        raise w.error(f"cannot assign to an item of {describe(holder)}; use an array")


def _set_listed_number(w: Writer, items: NdArray, key: Thing, number: Thing) -> None:
    if not (items.is_writable and items.ndim == 1 and is_integer(key) and is_number(number)):
        raise StaticNeededError(w.b.loc, "this list cannot be changed so; use an array")
    if common_type(NumberType(items.dtype), number_type(number)).dtype != items.dtype:
        advice = "start it with numbers of the type that it is to hold, such as 0.0"
        raise StaticNeededError(w.b.loc, f"this list holds {items.dtype}; {advice}")
    subscripts.set_item(w, items, key, number)


def update_item(
    w: Writer, kind: type[ast.AST], holder: Thing, key: Thing, old: Thing, other: Thing
) -> None:
    """The end of `holder[key] += other`, where `old` is `holder[key]`."""
    new = operate_in_place(w, kind, old, other)
    is_view = isinstance(holder, NdArray) and getattr(old, "data", None) is holder.data
    if not (is_view or (new is old and isinstance(holder, list | dict))):
        set_item(w, holder, key, new)
