"""Keeps a list that a loop appends to in an array, whose rows are its items."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyopt.analysis.index import ZERO, Index
from pyopt.frontend.arrays.elementwise import element_type, fill, operand, row_of
from pyopt.frontend.arrays.shapes import first_rows, same_size, shape_of
from pyopt.frontend.arrays.storage import MOST_IN_REGISTERS, NdArray, Sizes, uninitialized
from pyopt.frontend.facts import is_known_in
from pyopt.frontend.interface import DType
from pyopt.frontend.language.definitions import Loop, own_nodes
from pyopt.frontend.language.scopes import Scope, Series, parts_of
from pyopt.frontend.numbers.types import BOOL, as_index, from_index, is_number
from pyopt.frontend.writer import StaticNeededError, Thing, Writer

_UNLIKE = "the items of a list that a loop fills must be numbers, or arrays of one shape"


class GrowingList(NamedTuple):
    rows: NdArray
    length: Thing
    has_room: bool  # for all that the loop can append
    depth: int

    def as_list(self, w: Writer) -> NdArray:
        items = first_rows(self.rows, w.as_size(as_index(w, self.length)))
        return replace(items, list_depth=self.depth, is_writable=items.ndim == 1)


class _ItemType(NamedTuple):
    dtype: DType = BOOL
    shape: Sizes = ()
    depth: int = 1  # of the list that holds it


def _depth(thing: Thing) -> int:
    if isinstance(thing, tuple | list):
        return 1 + max(map(_depth, thing), default=0)
    return thing.list_depth if isinstance(thing, NdArray) else 0


class _ItemTypeError(Exception):
    """The rows must be made anew, for items of this type."""

    def __init__(self, variable: tuple[Scope, str], wanted: _ItemType) -> None:
        self.variable, self.wanted = variable, wanted


def appended_name(node: ast.AST) -> str | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [_], [])):
            return name
    return None


def appended_in(loop: Loop) -> list[str]:
    return list(filter(None, map(appended_name, own_nodes(loop.body))))


def stored_in(loop: Loop) -> Iterator[tuple[str, ast.expr]]:
    """The variables whose items it assigns to, each with the subscript."""
    for node in own_nodes(loop.body):
        match node:
            case ast.Subscript(ast.Name(name), key, ast.Store()):
                yield name, key


def owns(w: Writer, scope: Scope, name: str) -> bool:
    """Whether a variable has a list or dict that nothing else has, so a copy can replace it."""
    items = scope.variables.get(name)
    parts = parts_of(scope.variables)
    if not isinstance(items, NdArray):
        return w.is_made_since(items, scope.born) and sum(part is items for part in parts) == 1
    memories, depth = items.data.memories, items.list_depth
    lists = (part for part in parts if isinstance(part, NdArray) and part.list_depth == depth)
    is_made_here = depth > 0 and all(memory.born > scope.born for memory in memories)
    return is_made_here and sum(bool(other.data.memories & memories) for other in lists) == 1


def _with_room(rows: Any, length: int) -> Any:
    if length == len(rows):
        longer = np.empty((2 * length + 16, *rows.shape[1:]), rows.dtype)
        longer[:length] = rows
        return longer
    return rows


def append(w: Writer, scope: Scope, name: str, item: Thing) -> None:
    rows, length, has_room, depth = scope.variables.pop(name)
    if not (is_number(item) or isinstance(item, NdArray | tuple | list)):
        raise StaticNeededError(w.b.loc, _UNLIKE)
    for array in (part for part in parts_of(item) if isinstance(part, NdArray)):
        w.expect_listed(array.data.memories)
    source = operand(w, item)
    dtype, shape = np.promote_types(rows.dtype, element_type(source).dtype), shape_of(source)
    if (dtype, len(shape), _depth([item])) != (rows.dtype, rows.ndim - 1, depth):
        raise _ItemTypeError((scope, name), _ItemType(dtype, shape, _depth([item])))
    for sizes in zip(shape, rows.shape[1:], strict=True):
        same_size(w, *sizes, _UNLIKE)
    rows = rows if has_room else w.call(_with_room, rows, length)
    fill(w, row_of(rows, place := as_index(w, length)), source)
    rows.data.note_change(w, is_mutation=False)
    scope.variables[name] = GrowingList(rows, from_index(w, place + 1), has_room, depth)


class ListFiller:
    """The lists that one loop appends to or writes, and that nothing but their variables holds."""

    def __init__(self, w: Writer, scope: Scope, loop: Loop, series: Series | None) -> None:
        self._w, self._scope, self._series = w, scope, series
        self._appends = appended_in(loop)
        self._items = {
            name: scope.variables[name] for name in self._appends if owns(w, scope, name)
        }
        self._types: dict[str, _ItemType] = {}
        nodes = list(own_nodes(loop.body))
        containers = set()
        for name, key in stored_in(loop):
            if isinstance(items := scope.variables.get(name), list | dict) and owns(w, scope, name):
                containers.add(name)
                is_varying = isinstance(items, list) and not isinstance(
                    key, ast.Constant | ast.UnaryOp
                )
                if is_varying and len(items) > MOST_IN_REGISTERS and all(map(is_number, items)):
                    scope.variables[name] = replace(operand(w, items), list_depth=1)
        inner = [name for node in nodes if isinstance(node, Loop) for name in appended_in(node)]
        self._bounded = {name for name in self._items if series and name not in inner}
        # These grow by one item on each trip, so their lengths need not be carried.
        leaves = any(isinstance(node, ast.Break | ast.Continue | ast.Return) for node in nodes)
        always = () if leaves else list(map(appended_name, loop.body))
        self._steady = [n for n in self._bounded if n in always and self._appends.count(n) == 1]
        self._lengths: dict[str, Index] = {}
        self.carried = set(self._appends).intersection(scope.variables).difference(self._steady)
        self.carried |= containers

    def around(self, write_loop: Callable[[], None]) -> None:
        w, scope, before = self._w, self._scope, self._scope.variables
        start = w.mark()
        while True:
            scope.variables = before | {name: self._opened(name) for name in self._items}
            try:
                write_loop()
                break
            except _ItemTypeError as error:
                owner, name = error.variable
                if owner is not scope or name not in self._items:
                    raise
                _, shape, depth = error.wanted
                is_known = all(is_known_in(w.b.block, size) for size in shape)
                first = self._types.setdefault(name, error.wanted)
                if not is_known or (len(first.shape), first.depth) != (len(shape), depth):
                    raise StaticNeededError(w.b.loc, _UNLIKE) from None
                self._types[name] = error.wanted
                w.erase_since(start)
        if self._series:
            self.begin_trip(self._series.first + self._trips)
        for name in self._items.keys() & scope.variables.keys():
            if isinstance(items := scope.variables[name], GrowingList):
                scope.variables[name] = items.as_list(w)

    @property
    def _trips(self) -> Index:
        return self._w.as_size(self._series.end - self._series.first) if self._series else ZERO

    def _opened(self, name: str) -> GrowingList:
        w, items = self._w, self._items[name]
        old = operand(w, items) if isinstance(items, NdArray) or items else None
        if old:
            self._types.setdefault(name, _ItemType(old.dtype, old.shape[1:], _depth(items)))
        dtype, shape, depth = self._types.get(name, _ItemType())
        self._lengths[name] = length = old.shape[0] if old else ZERO
        more = self._trips * self._appends.count(name) if name in self._bounded else ZERO
        rows = uninitialized(w, (length + more, *shape), dtype)
        if old:
            for array in (part for part in parts_of(items) if isinstance(part, NdArray)):
                w.expect_listed(array.data.memories if array is not items else frozenset())
            fill(w, first_rows(rows, length), old)
        return GrowingList(rows, from_index(w, length), name in self._bounded, depth)

    def begin_trip(self, counter: Index) -> None:
        variables = self._scope.variables
        for name in self._steady:
            if self._series and name in variables:
                length = self._lengths[name] + counter - self._series.first
                variables[name] = variables[name]._replace(length=from_index(self._w, length))
