"""Writes loads and stores: at symbolic indices, or through the subscripts of Python."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import NoReturn

from pyopt.analysis.index import Index
from pyopt.build.control import for_each, if_else
from pyopt.build.indices import IndexLike, emit_all, emit_value
from pyopt.build.operators import Number
from pyopt.build.scalars import Scalar, as_value
from pyopt.dialects import affine, memref
from pyopt.ir import INDEX, Builder, MemRefType, Value

Subscripts = Scalar | int | tuple[Scalar | int, ...]


def load(b: Builder, buffer: Value, *indices: IndexLike) -> Value:
    """An affine one, as in `for_each`."""
    return b.value(affine.LoadOp(buffer, [emit_value(b, entry) for entry in indices]))


def store(b: Builder, value: Value, buffer: Value, *indices: IndexLike) -> None:
    b.insert(affine.StoreOp(value, buffer, [emit_value(b, entry) for entry in indices]))


def load_if(
    b: Builder, condition: Value | None, buffer: Value, indices: Sequence[Value], otherwise: Value
) -> Value:
    """Touches no memory unless `condition` holds, as None always does."""
    element = memref.LoadOp(buffer, indices)
    if condition is None:
        return b.value(element)
    return if_else(b, condition, lambda then: [then.value(element)], [otherwise])[0]


def copy_elements(
    b: Builder,
    sizes: Sequence[IndexLike],
    source: tuple[Value, *tuple[IndexLike, ...]],
    target: tuple[Value, *tuple[IndexLike, ...]],
    on_device: bool = False,
) -> None:
    """Copies a box with loops, or by the driver if it may be in a GPU's memory.

    Each side is a buffer and the indices that lead up to the box.
    """
    if on_device:
        from pyopt.dialects.gpu import MemcpyOp

        b.insert(MemcpyOp(_box_of(b, sizes, *target), _box_of(b, sizes, *source)))
        return
    box = for_each(b, sizes)
    store(box.b, load(box.b, *source, *box.counters), *target, *box.counters)


def _box_of(b: Builder, sizes: Sequence[IndexLike], buffer: Value, *leading: IndexLike) -> Value:
    if not leading:
        return buffer
    offsets = emit_all(b, map(Index.of, [*leading, *[0] * len(sizes)]))
    shape = emit_all(b, map(Index.of, [*[1] * len(leading), *sizes]))
    return b.value(memref.SubViewOp(buffer, offsets, shape, dropped=range(len(leading))))


class Buffer:
    """An array. Subscripts count from 0, and are not checked when the kernel runs."""

    def __init__(self, builder: Builder, value: Value, shape: tuple[Scalar, ...]) -> None:
        self._builder = builder
        self._memref = value
        self._type = value.type_as(MemRefType)
        self.shape = shape

    def __repr__(self) -> str:
        return f"<Buffer {self._memref.name}: {self._type}>"

    def __iter__(self) -> NoReturn:
        """Without this, Python would subscript for ever."""
        raise TypeError("a Buffer has no elements until the kernel runs; use loop()")

    def __getitem__(self, subscripts: Subscripts) -> Scalar:
        indices = self._indices(subscripts)
        cls = affine.LoadOp if all(map(affine.is_valid_dim, indices)) else memref.LoadOp
        return Scalar(self._builder, self._builder.value(cls(self._memref, indices)))

    def __setitem__(self, subscripts: Subscripts, number: Number) -> None:
        indices = self._indices(subscripts)
        cls = affine.StoreOp if all(map(affine.is_valid_dim, indices)) else memref.StoreOp
        value = as_value(self._builder, number, self._type.element)
        self._builder.insert(cls(value, self._memref, indices))

    def _indices(self, subscripts: Subscripts) -> list[Value]:
        subscripts = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        if len(subscripts) != self._type.rank:
            raise IndexError(f"{self} takes {self._type.rank} subscripts, not {len(subscripts)}")
        for subscript, size in zip(subscripts, self._type.shape, strict=True):
            if isinstance(subscript, int) and not 0 <= subscript < (inf if size is None else size):
                raise IndexError(f"subscript {subscript} is outside {self}")
        return [as_value(self._builder, subscript, INDEX) for subscript in subscripts]


class LocalVariable:
    """A number that loops and branches may change, by assigning to `value`."""

    __slots__ = ("_cell",)  # so that an assignment to a misspelt `value` raises

    def __init__(self, cell: Buffer) -> None:
        self._cell = cell

    @property
    def value(self) -> Scalar:
        return self._cell[()]

    @value.setter
    def value(self, number: Number) -> None:
        self._cell[()] = number
