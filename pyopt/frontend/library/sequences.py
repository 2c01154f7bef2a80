"""Python's functions of sequences and other objects: iterators, containers and folds."""

from __future__ import annotations

import ast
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
from pyopt.frontend.arrays.shapes import unraveled
from pyopt.frontend.arrays.storage import NdArray, copied
from pyopt.frontend.language import protocols
from pyopt.frontend.language.protocols import (
    is_static,
    iterable,
    length_of,
    listed,
    operate,
    span_of,
)
from pyopt.frontend.language.scopes import Builtin, Generator, PartialCall, Series, is_iterator
from pyopt.frontend.library.registry import implements, stands_for, static
from pyopt.frontend.library.scalars import number_from
from pyopt.frontend.numbers.arithmetic import apply_operator
from pyopt.frontend.numbers.types import (
    DynamicNumber,
    as_index,
    as_type,
    common_type,
    convert,
    describe,
    example_of,
    from_index,
    number_type,
)
from pyopt.frontend.writer import Dynamic, StaticNeededError, Thing, Writer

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
        span_of(items), lambda n: (from_index(w, first + n), _item(w, items, n)), held=[items]
    )


@implements(zip)
def _zip(w: Writer, *things: Thing, strict: bool = False) -> Thing:
    if len({id(thing) for thing in things if is_iterator(thing)}) < sum(map(is_iterator, things)):
        raise w.error("an iterator can be used once; list() it")
    sources = [iterable(w, thing) for thing in things]
    lengths = [length_of(w, source) for source in sources]
    for length in lengths[1:] if strict else ():
        w.require_equal(lengths[0], length, "the arguments of zip() differ in length")
    count = functools.reduce(w.least, lengths or [ZERO])

    return Series(count, lambda n: tuple(_item(w, source, n) for source in sources), sources)


@implements(reversed)
def _reversed(w: Writer, things: Thing) -> Thing:
    span = span_of(items := iterable(w, things))
    return Series(span, lambda n: _item(w, items, span - 1 - n), held=[items])


@implements(itertools.product)
def _product(w: Writer, *things: Thing, repeat: int = 1) -> Thing:
    sources = [iterable(w, thing) for thing in things] * static(w, repeat, "'repeat'")
    if any(isinstance(s, Series) and not s.is_range for s in sources):
        raise w.error("product() takes only ranges and tuples here; nest the loops")
    lengths = [length_of(w, source) for source in sources]

    def at(n: Index) -> Thing:
        return tuple(map(functools.partial(_item, w), sources, unraveled(n, lengths)))

    return Series(product(lengths), at, sources)


implements(np.ndindex)(
    lambda w, *shape: _product(
        w, *(_range(w, n) for n in (shape[0] if isinstance(shape[0], tuple) else shape))
    )
)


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
        return _generator(w, things).as_list()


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


def _each(things: Any) -> Any:
    return (thing for thing in things)


def _generator(w: Writer, things: Thing) -> Generator:
    return things if isinstance(things, Generator) else w.call(_each, things)


def _fold(w: Writer, things: Thing, step: Thing, total: Thing) -> Thing:
    return _generator(w, things).fold(step, total)


implements(sum)(lambda w, things, start=0: _fold(w, things, operator.add, start))
implements(math.prod)(lambda w, things, start=1: _fold(w, things, operator.mul, start))
implements(any)(lambda w, things: _generator(w, things).search(True))
implements(all)(lambda w, things: operate(w, ast.BitXor, _generator(w, things).search(False), True))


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
        result = apply_operator(w, ufunc, best, other)
        return as_type(w, result, type_) if type_.may_be_weak else result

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
def _sorted(things: Any, *, reverse: bool = False) -> Any:
    numbers = np.array(list(things))
    assert numbers.ndim == 1, "sorted() takes only numbers here; use np.argsort() of the keys"
    return list(np.sort(numbers)[:: -1 if reverse else 1])
