"""Names the memory that an access touches, and keeps facts about it while they hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from pyopt.analysis.index import Index, IndexReader
from pyopt.analysis.memory.aliasing import Aliases, must_alias, underlying
from pyopt.ir import Effect, LoadLike, MemRefType, StoreLike, Type, Value

Fact = TypeVar("Fact")
Offsets = tuple[int, ...]

# A write is compared with every buffer in a table, so a table forgets the oldest beyond these.
_MOST_BUFFERS = 64


class Family(NamedTuple):
    """The accesses to one buffer whose indices differ only by constants."""

    variable_parts: tuple[Index, ...]
    type: Type
    # Whether each is one element, which shares no memory with those at other indices.
    is_single: bool


class Cell(NamedTuple):
    """Equal cells are the same memory, wherever the values in their indices are the same."""

    buffer: Value
    family: Family
    offsets: Offsets


class Cells:
    """Gives each load and store its cell."""

    def __init__(self) -> None:
        self._reader = IndexReader()
        self._buffers: dict[Value, Value] = {}
        self._distinct_views: dict[Value, list[Value]] = {}
        self._cells: dict[tuple[object, ...], Cell] = {}

    def of(self, op: LoadLike | StoreLike) -> Cell:
        type_ = (op.stored_value if isinstance(op, StoreLike) else op.result).type
        map_, operands = op.access
        key = (op.accessed_memref, type_, map_, *operands)
        if key not in self._cells:
            forms = self._reader.apply(map_, operands)
            parts = tuple(form - form.constant for form in forms)
            buffer = self._buffer(op.accessed_memref)
            family = Family(parts, type_, _is_single(buffer.type_as(MemRefType), type_))
            self._cells[key] = Cell(buffer, family, tuple(form.constant for form in forms))
        return self._cells[key]

    def _buffer(self, memref: Value) -> Value:
        if memref not in self._buffers:
            views = self._distinct_views.setdefault(underlying(memref), [])
            same = next((view for view in views[-_MOST_BUFFERS:] if must_alias(view, memref)), None)
            if same is None:
                views.append(memref)
            self._buffers[memref] = same or memref
        return self._buffers[memref]


def _is_single(memref: MemRefType, accessed: Type) -> bool:
    layout = memref.strided_layout
    return accessed is memref.element and layout is not None and 0 not in layout.strides


class CellTable(Generic[Fact]):
    """A fact about each of some cells."""

    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._facts: dict[Value, dict[Family, dict[Offsets, Fact]]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._facts

    def copy(self) -> CellTable[Fact]:
        table: CellTable[Fact] = CellTable(self._aliases)
        for buffer, families in self._facts.items():
            table._facts[buffer] = {family: dict(facts) for family, facts in families.items()}
        return table

    def get(self, cell: Cell) -> Fact | None:
        return self._facts.get(cell.buffer, {}).get(cell.family, {}).get(cell.offsets)

    def set(self, cell: Cell, fact: Fact) -> None:
        families = self._facts[cell.buffer] = self._facts.pop(cell.buffer, {})
        families.setdefault(cell.family, {})[cell.offsets] = fact
        if len(self._facts) > _MOST_BUFFERS:
            del self._facts[next(iter(self._facts))]

    def clear(self) -> None:
        self._facts.clear()

    def forget_affected(self, effect: Effect) -> None:
        for buffer in [b for b in self._facts if self._aliases.may_affect(effect, b)]:
            del self._facts[buffer]

    def forget_overlapping(self, cell: Cell) -> None:
        for buffer, families in list(self._facts.items()):
            if buffer is cell.buffer:
                self._facts[buffer] = dict(_apart_from(cell, families))
            elif self._aliases.may_alias(buffer, cell.buffer):
                del self._facts[buffer]


def _apart_from(
    cell: Cell, families: dict[Family, dict[Offsets, Fact]]
) -> Iterator[tuple[Family, dict[Offsets, Fact]]]:
    """The facts about cells that have, in some dimension, an index that differs by a constant."""
    for family, facts in families.items():
        if not (family.is_single and cell.family.is_single):
            continue
        if family == cell.family:
            facts.pop(cell.offsets, None)
        else:
            pairs = zip(family.variable_parts, cell.family.variable_parts, strict=True)
            dims = [dim for dim, (ours, theirs) in enumerate(pairs) if ours == theirs]
            facts = {
                at: f for at, f in facts.items() if any(at[d] != cell.offsets[d] for d in dims)
            }
        if facts:
            yield family, facts
