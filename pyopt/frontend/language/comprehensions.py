"""Turns a comprehension into a function of loops, and collects what such loops produce."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pyopt.analysis.index import ZERO, Index
from pyopt.frontend.arrays.elementwise import element_type, fill, operand, row_of
from pyopt.frontend.arrays.shapes import same_size, shape_of
from pyopt.frontend.arrays.storage import NdArray, uninitialized
from pyopt.frontend.facts import is_known_in
from pyopt.frontend.language.protocols import length_of, operate
from pyopt.frontend.language.scopes import Builtin, Closure, Generator, Series
from pyopt.frontend.numbers.types import FLOAT64, as_index
from pyopt.frontend.writer import StaticNeededError, Thing, Writer
from pyopt.memory.views.algebra import ViewDimension

Comprehension = ast.ListComp | ast.GeneratorExp
_FOLD = """
def comprehension(_items, _step, _total):
    _total = _step(_total, _item)
    return _total
"""
_SEARCH = """
def comprehension(_items, _wanted):
    if (not _item) != _wanted:
        return True
    return False
"""


@lru_cache(maxsize=1024)
def _as_function(node: Comprehension, template: str) -> ast.FunctionDef:
    """The first iterable is a parameter, since Python evaluates it at once."""
    function = ast.parse(template).body[0]
    assert isinstance(function, ast.FunctionDef)
    for part in ast.walk(function):
        ast.copy_location(part, node)
    name = ast.copy_location(ast.Name("_item", ast.Store()), node)
    inner: list[ast.stmt] = [
        ast.copy_location(ast.Assign([name], node.elt), node),
        function.body[0],
    ]
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            inner = [ast.copy_location(ast.If(test, inner, []), test)]
        first = ast.copy_location(ast.Name("_items", ast.Load()), clause.iter)
        items = first if clause is node.generators[0] else clause.iter
        inner = [ast.copy_location(ast.For(clause.target, items, inner, []), node)]
    function.body[:1] = inner
    return function


class Rows:
    """The array behind a list that a loop fills. It is made when the first item shows its type."""

    def __init__(self, w: Writer, capacity: Index) -> None:
        self._w, self._capacity, self._place = w, capacity, w.mark()
        self._array: NdArray | None = None

    def put(self, number: Index, item: Thing) -> None:
        w = self._w
        item = operand(w, item)
        dtype, shape = element_type(item).dtype, shape_of(item)
        if self._array is None or self._array.dtype != dtype or self._array.ndim != len(shape) + 1:
            if not all(is_known_in(self._place.marker.block, size) for size in shape):
                raise w.error("the items of this list must have one shape")
            with w.back_at(self._place):  # anew for each attempt at the loop's types
                self._array = uninitialized(w, (self._capacity, *shape), dtype)
        for pair in zip(shape, self._array.shape[1:], strict=True):
            same_size(w, *pair, "the items of this list must have one shape")
        fill(w, row_of(self._array, number), item)

    def first(self, count: Index) -> NdArray:
        array = self._array or uninitialized(self._w, (ZERO,), FLOAT64)
        axes = list(map(ViewDimension, range(array.ndim)))
        view = array.viewed([ZERO] * array.ndim, axes, (count, *array.shape[1:]))
        return replace(view, is_list=True)


def generator_of(
    w: Writer, node: Comprehension, close: Callable[[ast.FunctionDef], Closure], items: Thing
) -> Generator:
    def fold(step: Thing, total: Thing, items: Thing = items) -> Thing:
        return w.call(close(_as_function(node, _FOLD)), items, step, total)

    def search(wanted: bool) -> Thing:
        return w.call(close(_as_function(node, _SEARCH)), items, wanted)

    def as_list() -> Thing:
        start = w.mark()
        try:
            return fold(Builtin(_appended), w.own([]))
        except StaticNeededError:
            if not isinstance(items, Series) or len(node.generators) > 1:
                raise
            w.erase_since(start)
        rows, ordinals = Rows(w, capacity := length_of(w, items)), []

        def noted(counter: Index) -> Thing:
            ordinals.append(counter - items.first)
            return items.at(counter)

        def put(w: Writer, count: Thing, item: Thing) -> Thing:
            if not node.generators[0].ifs:
                return rows.put(ordinals[-1], item)
            rows.put(as_index(w, count), item)
            return operate(w, ast.Add, count, 1)

        count = fold(Builtin(put), 0 if node.generators[0].ifs else None, replace(items, at=noted))
        return rows.first(capacity if count is None else w.as_size(as_index(w, count)))

    return Generator(fold, search, as_list)


def _appended(w: Writer, items: list[Thing], item: Thing) -> list[Thing]:
    w.expect_changeable(items)
    items.append(item)
    return items
