"""Arrays, which are views of buffers or of formulas that have not been stored yet.

A formula is computed inside the loop that reads it, which fuses the two. Where that would be wrong
or slow, the writer goes back to the place at which the array was made, and stores it there.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product as combinations
from typing import TypeAlias

from pyopt.analysis.index import ZERO, Index, Size
from pyopt.build.buffers import allocate
from pyopt.build.control import ForNest
from pyopt.build.indices import emit_mixed, emit_value
from pyopt.dialects import memref
from pyopt.frontend.interface import LARGEST_STATIC_SIZE, DType, NumberType, element_of
from pyopt.frontend.numbers.types import DynamicNumber, as_type, convert
from pyopt.frontend.writer import AliasClass, Bookmark, Dynamic, Thing, Writer
from pyopt.ir import Block, MemRefType, Operation, Value
from pyopt.memory.views.algebra import Embedding, ViewDimension

Sizes: TypeAlias = tuple[Index, ...]
Position: TypeAlias = Sequence[Index]
ElementAt: TypeAlias = Callable[[Position], Thing]

MOST_IN_REGISTERS = LARGEST_STATIC_SIZE**2  # elements of an array
# What a formula costs, counted in additions.
COSTLY = 10
_MOST_REPEATED = 2
_MOST_FUSED = 120


def static_count(shape: Iterable[Index | None]) -> float:
    return math.prod(math.inf if n is None or n.terms else max(n.constant, 1) for n in shape)


def is_small(shape: Iterable[Index | None]) -> bool:
    return static_count(shape) <= MOST_IN_REGISTERS


def positions(shape: Position) -> list[tuple[Index, ...]]:
    return list(combinations(*(map(Index, range(size.constant)) for size in shape)))


@dataclass(eq=False)
class Formula:
    at: ElementAt
    place: Bookmark
    reads: frozenset[AliasClass]
    cost: int
    elements: dict[tuple[Index, ...], Thing] | None = None  # all those of a small array
    evaluated: dict[tuple[Block, tuple[Index, ...]], Thing] = field(default_factory=dict)

    @property
    def evaluations(self) -> int:
        """Without those in loops that have been erased."""
        return sum(bool(op.parent) for block, _ in self.evaluated if (op := block.parent_op))


@dataclass(eq=False)
class ArrayData:
    dtype: DType
    shape: Sizes
    memories: frozenset[AliasClass]
    buffer: Value | None = None
    formula: Formula | None = None  # until there is a buffer
    is_contiguous: bool = True
    is_allocation: bool = True  # the buffer comes straight from an allocation of the function's
    is_flat_iterator: bool = False  # as `a.flat`, whose slices are copies
    name: str | None = None
    # The loads and stores that have this subscript in this dimension.
    accesses: dict[tuple[int, Index], list[Operation]] = field(default_factory=dict)

    @property
    def cost(self) -> int:
        return self.formula.cost if self.formula else 0

    def element(self, w: Writer, position: Position) -> Thing:
        formula, key = self.formula, tuple(position)
        w.reads += self.memories
        if formula and formula.place.loop is w.loop:
            if formula.elements is not None:
                if key in formula.elements:
                    return formula.elements[key]
            elif all(memory.changed < formula.place.time for memory in formula.reads):
                if (w.b.block, key) in formula.evaluated:
                    return formula.evaluated[w.b.block, key]
                if formula.cost <= _MOST_REPEATED or formula.evaluations < w.copies:
                    element = formula.evaluated[w.b.block, key] = formula.at(position)
                    return element
        load = memref.LoadOp(self.stored(w), [emit_value(w.b, index) for index in position])
        w.loads.append((self, list(position)))
        return DynamicNumber(self._access(w, load, position).result, NumberType(self.dtype))

    def store(self, w: Writer, position: Position, number: Thing) -> None:
        indices = [emit_value(w.b, index) for index in position]
        store = memref.StoreOp(convert(w, number, self.dtype), self.stored(w), indices)
        self._access(w, store, position)

    def _access(self, w: Writer, op: Operation, position: Position) -> Operation:
        for subscript in enumerate(position):
            self.accesses.setdefault(subscript, []).append(op)
        return w.b.insert(op)

    def stored(self, w: Writer) -> Value:
        self.materialize(w)
        assert self.buffer is not None
        return self.buffer

    def materialize(self, w: Writer) -> None:
        if formula := self.formula:
            self.formula = None
            with w.back_at(formula.place):
                self.buffer = allocate(w.b, self.shape, element_of(self.dtype))
                self.buffer.name = self.name
                for_each(w, self.shape, lambda at: self.store(w, at, formula.at(at)))

    def store_if_costly(self, w: Writer, most: int = _MOST_REPEATED) -> None:
        """For elements that are read more than once."""
        if self.cost > most:
            self.materialize(w)

    def note_change(self, w: Writer, is_mutation: bool = True) -> None:
        """Comes after the stores, whose values may be formulas on the old contents."""
        for memory in self.memories:
            memory.changed = w.now()
            memory.mutations += [memory.changed] * is_mutation


class IndirectData(ArrayData):
    """A view that no strides describe, such as a diagonal. It never gets a buffer."""

    def __init__(
        self,
        source: ArrayData,
        shape: Iterable[Index],
        dtype: DType,
        read: ElementAt,
        write: Callable[[Position, Thing], None],
    ) -> None:
        super().__init__(
            dtype, tuple(shape), source.memories, is_contiguous=False, is_allocation=False
        )
        self._source, self._read, self._write = source, read, write

    def element(self, w: Writer, position: Position) -> Thing:
        return self._read(position)

    def store(self, w: Writer, position: Position, number: Thing) -> None:
        self._write(position, number)

    def materialize(self, w: Writer) -> None:
        self._source.materialize(w)


@dataclass(frozen=True, eq=False)
class NdArray(Dynamic):
    data: ArrayData
    embedding: Embedding
    shape: Sizes
    is_writable: bool = True
    # How many of its dimensions stand for Python's lists, of lengths that may not be known.
    list_depth: int = 0

    @property
    def description(self) -> str:  # type: ignore[override]
        return "a list" if self.list_depth else f"a {self.ndim}-D array"

    @staticmethod
    def of(data: ArrayData) -> NdArray:
        rank = len(data.shape)
        return NdArray(
            data, Embedding([ZERO] * rank, list(map(ViewDimension, range(rank)))), data.shape
        )

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_whole(self) -> bool:
        return self.shape == self.data.shape and self.embedding == NdArray.of(self.data).embedding

    def viewed(
        self, start: Position, axes: Sequence[ViewDimension], shape: Iterable[Index]
    ) -> NdArray:
        """`start` and `axes` are in the dimensions of this array."""
        own = self.embedding.axes
        composed = [
            ViewDimension(None)
            if dim is None
            else ViewDimension(own[dim].source_dim, own[dim].step * step)
            for dim, step in axes
        ]
        embedding = Embedding(self.embedding.position(start), composed)
        return replace(self, embedding=embedding, shape=tuple(shape), list_depth=0)

    def with_dims(self, dims: Sequence[int | None], shape: Iterable[Index] = ()) -> NdArray:
        """Its dimensions in this order. None is a new one, along which elements repeat."""
        shape = tuple(shape) or [Index(1) if dim is None else self.shape[dim] for dim in dims]
        return self.viewed([ZERO] * self.ndim, list(map(ViewDimension, dims)), shape)

    def element(self, w: Writer, position: Position) -> Thing:
        return self.data.element(w, self.embedding.position(position))

    def store(self, w: Writer, position: Position, number: Thing) -> None:
        self.data.store(w, self.embedding.position(position), number)


def fold(
    w: Writer,
    shape: Position,
    inits: Sequence[Value],
    step: Callable[[Position, Sequence[Value]], Sequence[Value]],
) -> Sequence[Value]:
    """Loops over a box, with its short last dimensions unrolled."""
    looped = len(shape)
    while looped and static_count(shape[looped - 1 :]) <= LARGEST_STATIC_SIZE:
        looped -= 1
    looped = 0 if is_small(shape) else looped
    nest = ForNest(w.b, [(0, emit_mixed(w.b, size), 1) for size in shape[:looped]], inits)
    counters, carried = list(map(Index.of, nest.counters)), nest.carried
    unrolled, copies = positions(shape[looped:]), w.copies
    w.copies *= len(unrolled)
    with w.at(nest.b.block, nest.b.anchor):
        for rest in unrolled:
            carried = step([*counters, *rest], carried)
    w.copies = copies
    w.array_loops += nest.ops[:1]
    return nest.carry_on(carried)


def for_each(w: Writer, shape: Position, body: Callable[[Position], None]) -> None:
    def step(position: Position, carried: Sequence[Value]) -> Sequence[Value]:
        body(position)
        return carried

    fold(w, shape, (), step)


def computed(
    w: Writer,
    shape: Iterable[Index],
    dtype: DType,
    at: ElementAt,
    operands: Iterable[Thing] = (),
    cost: int = 1,
) -> NdArray:
    """A new array. `at` may read the arrays among `operands`, and must not fail or prove."""
    shape, type_ = tuple(shape), NumberType(dtype)
    sources = dict.fromkeys(x.data for x in operands if isinstance(x, NdArray))
    reads = frozenset[AliasClass]().union(
        *(data.memories for data in sources), *(d.formula.reads for d in sources if d.formula)
    )

    def typed(position: Position) -> Thing:
        return as_type(w, at(position), type_)

    if is_small(shape):
        elements = {position: typed(position) for position in positions(shape)}
        formula = Formula(lambda at: elements[tuple(at)], w.mark(), frozenset(), 0, elements)
    else:
        formula = Formula(typed, w.mark(), reads, cost + sum(data.cost for data in sources))
    data = ArrayData(dtype, shape, frozenset([AliasClass(w.now())]), formula=formula)
    data.store_if_costly(w, _MOST_FUSED)
    return NdArray.of(data)


def copied(w: Writer, array: NdArray, dtype: DType | None = None) -> NdArray:
    dtype = array.dtype if dtype is None else dtype
    return computed(w, array.shape, dtype, lambda at: array.element(w, at), [array], cost=0)


def uninitialized(w: Writer, shape: Iterable[Index], dtype: DType) -> NdArray:
    shape = tuple(shape)
    buffer = allocate(w.b, shape, element_of(dtype))
    return NdArray.of(ArrayData(dtype, shape, frozenset([AliasClass(w.now())]), buffer))


def of_memref(
    buffer: Value,
    dtype: DType,
    memories: Iterable[AliasClass],
    known: Sequence[Index | None] | None = None,
) -> NdArray:
    """`known` has those of its sizes that are equal to others."""
    type_ = buffer.type_as(MemRefType)
    own = [Index.of(Size(buffer, d) if n is None else n) for d, n in enumerate(type_.shape)]
    shape = tuple(size or other for size, other in zip(known or own, own, strict=True))
    data = ArrayData(dtype, shape, frozenset(memories), buffer, is_allocation=False)
    data.is_contiguous = type_.layout is None
    return NdArray.of(data)
