"""Emits loads and stores of scalars and of vectors, by the cheapest means that fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Self

from pyopt.analysis.index import ONE, ZERO, Index, maximum, minimum
from pyopt.build.accesses import load_if
from pyopt.build.control import if_then
from pyopt.dialects import memref, scf, vector
from pyopt.ir import MemRefType, Value
from pyopt.loops.codegen.values import Values, lane_of, vector_type
from pyopt.loops.ir import Access, Array, Expr, Position, Rewrite

Evaluate = Callable[[Expr], Value]

_LINE_BYTES = 64
_PREFETCH_BYTES = 4096


class Memory:
    """Accesses under one mask, with the elements whose values are at hand."""

    def __init__(self, values: Values, buffers: dict[Array, Value]) -> None:
        self.values = values
        self.buffers = buffers  # of the nest's own arrays
        self.mask: Value | None = None
        self.is_full: dict[Value, Value] = {}  # for some masks, whether all lanes are active
        self._held: dict[Array, dict[Access, Value]] = {}
        self._prefetched: set[Access] = set()

    def nested(self, values: Values) -> Self:
        inner = type(self)(values, self.buffers)
        inner.mask, inner.is_full = self.mask, self.is_full
        inner._held = {array: dict(held) for array, held in self._held.items()}
        return inner

    def forget(self, arrays: Iterable[Array]) -> None:
        for array in arrays:
            self._held.pop(array, None)

    def _buffer(self, access: Access) -> Value:
        return access.array.source or self.buffers[access.array]

    def load(self, access: Access, evaluate: Evaluate) -> Value:
        if access.address_reads:
            return self._load(access, evaluate)
        held = self._held.setdefault(access.array, {})
        if access not in held:
            held[access] = self._load(access, evaluate)
        return held[access]

    def _load(self, access: Access, evaluate: Evaluate) -> Value:
        builder, buffer, lanes = self.values.builder, self._buffer(access), access.lanes
        if lanes == 1:
            return builder.value(memref.LoadOp(buffer, map(evaluate, access.operands)))
        type_, direction = vector_type(access.type, lanes), self._direction(access)
        if not direction:
            return builder.value(
                vector.FromElementsOp(type_, self._by_lane(access, evaluate, None))
            )
        start = self._position(access, 0 if direction > 0 else lanes - 1, evaluate)
        if self.mask:
            unused = self.values.number(type_, 0)
            return builder.value(vector.MaskedLoadOp(buffer, start, self.mask, unused))
        return self._oriented(builder.value(vector.LoadOp(type_, buffer, start)), direction, lanes)

    def store(self, access: Access, value: Value, evaluate: Evaluate) -> None:
        builder, buffer, lanes = self.values.builder, self._buffer(access), access.lanes
        value = self.values.widened(value, lanes)
        if lanes == 1:
            builder.insert(memref.StoreOp(value, buffer, map(evaluate, access.operands)))
        elif not (direction := self._direction(access)):
            self._by_lane(access, evaluate, value)
        else:
            start = self._position(access, 0 if direction > 0 else lanes - 1, evaluate)
            if self.mask:
                self._store_active(value, buffer, start, self.mask)
            else:
                builder.insert(
                    vector.StoreOp(self._oriented(value, direction, lanes), buffer, start)
                )
        held = self._held.get(access.array, {})
        self._held[access.array] = {a: v for a, v in held.items() if _are_apart(a, access)}
        if None not in access.indices and (lanes == 1 or self._direction(access)):
            self._held[access.array][access] = value

    def _store_active(self, value: Value, buffer: Value, start: list[Value], mask: Value) -> None:
        """A masked store is slow on some cores, even if all its lanes are active."""
        builder = self.values.builder
        if is_full := self.is_full.get(mask):
            branch = builder.insert(scf.IfOp(is_full, with_else=True))
            whole, builder = (
                builder.at_op(builder.at(arm.entry).insert(scf.YieldOp())) for arm in branch.regions
            )
            whole.insert(vector.StoreOp(value, buffer, start))
        builder.insert(vector.MaskedStoreOp(buffer, start, mask, value))

    def prefetch(self, accesses: Iterable[Access], evaluate: Evaluate) -> None:
        """Asks once for each cache line that lies a fixed distance beyond one of the vectors."""
        for access in accesses:
            lane = lane_of(access.variables)
            if lane and self._direction(access) == 1 and None not in access.indices:
                first = Rewrite({lane: ZERO}).access(access)
                width, column = access.array.element_bytes, first.indices[-1] or ZERO
                column += _lead(first) - column.constant % (_LINE_BYTES // width)
                for start in range(0, access.lanes, _LINE_BYTES // width):
                    self._prefetch(access.array[(*first.operands[:-1], column + start)], evaluate)

    def _prefetch(self, line: Access, evaluate: Evaluate) -> None:
        if line not in self._prefetched:
            self._prefetched.add(line)
            position = [*map(evaluate, line.operands)]
            self.values.builder.insert(memref.PrefetchOp(self._buffer(line), position))

    def _direction(self, access: Access) -> int:
        """1 or -1 if the lanes can be moved as one piece of memory, else 0."""
        lane = lane_of(access.variables)
        stride = access.stride(lane) if lane else None
        return stride if stride == 1 or (stride == -1 and not self.mask) else 0

    def _oriented(self, value: Value, direction: int, lanes: int) -> Value:
        if direction > 0:
            return value
        return self.values.shuffled(value, value, tuple(reversed(range(lanes))))

    def _position(self, access: Access, lane: int, evaluate: Evaluate) -> list[Value]:
        variable = lane_of(access.variables)
        fixed = Rewrite({variable: Index.of(lane)} if variable else {})
        return [
            evaluate(fixed(s)) if isinstance(s, Position) else self.values.lane(evaluate(s), lane)
            for s in access.operands
        ]

    def _by_lane(self, access: Access, evaluate: Evaluate, stored: Value | None) -> list[Value]:
        """Loads, or stores `stored`, one active lane after the other."""
        values, buffer = self.values, self._buffer(access)
        loaded: list[Value] = []
        for lane in range(access.lanes):
            position = self._position(access, lane, evaluate)
            is_active = self.mask and values.lane(self.mask, lane)
            if stored:
                store = memref.StoreOp(values.lane(stored, lane), buffer, position)
                (if_then(values.builder, is_active) if is_active else values.builder).insert(store)
            elif is_active:
                unused = values.number(buffer.type_as(MemRefType).element, 0)
                loaded.append(load_if(values.builder, is_active, buffer, position, unused))
            else:
                loaded.append(values.builder.value(memref.LoadOp(buffer, position)))
        return loaded


def _lead(access: Access) -> Index:
    """How far from `access` the elements lie that the loops reach soon.

    That is behind it if they take short rows from the last to the first, as they do a tape's.
    """
    distance = _PREFETCH_BYTES // access.array.element_bytes
    row = access.indices[-2] if len(access.indices) > 1 else None
    if row is None or all(
        (row.coefficient(v) or 0) >= 0 for v in row.variables if v.kind == "index"
    ):
        return Index.of(distance)
    is_short = minimum(maximum(-access.array.shape[-1] + distance, ZERO), ONE)
    return is_short * (-2 * distance) + distance


def _are_apart(first: Access, second: Access) -> bool:
    """Whether no lane of one is any lane of the other."""
    lanes = max(first.lanes, second.lanes)
    for mine, theirs in zip(first.indices, second.indices, strict=True):
        if mine and theirs and mine.terms == theirs.terms:
            lane = lane_of(mine.variables)
            slope = mine.coefficient(lane) if lane else 0
            if slope is not None and abs(mine.constant - theirs.constant) > abs(slope) * (
                lanes - 1
            ):
                return True
    return False
