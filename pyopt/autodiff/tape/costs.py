"""Rough costs of computing and of taping, in units of one addition."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from pyopt.analysis.index import axes_of
from pyopt.analysis.index.operations import comparison_of, meaning_of
from pyopt.dialects import func, scf
from pyopt.ir import (
    Block,
    IntegerType,
    Operation,
    ShapedType,
    StoreLike,
    TensorType,
    Type,
)
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.nesting import path_to
from pyopt.target.costs import cost_of, element_bytes

# What a size or trip count is taken to be when it is not known.
_NOMINAL_EXTENT = 100
# A tape that is larger than every argument is unlikely to stay in the cache.
_PENALTY_FOR_LARGE_TAPE = 4
# One that has a dimension more than all that the program holds or writes may not fit in memory.
_PENALTY_FOR_OUTSIZE_TAPE = 256


def size_in_bytes(type_: Type) -> int:
    """Of a value itself; for a memref, that is room for its descriptor."""
    return nominal_bytes(type_) if isinstance(type_, TensorType) else element_bytes(type_)


def nominal_bytes(type_: ShapedType) -> int:
    """Of the elements."""
    return _nominal_count(type_) * element_bytes(type_.element)


def _nominal_count(type_: ShapedType) -> int:
    return prod(_NOMINAL_EXTENT if size is None else size for size in type_.shape)


class Costs:
    """For the code in one execution of `root`, which makes new versions by `stores`."""

    def __init__(
        self, root: Block, function: func.FuncOp, stores: Iterable[StoreLike] = ()
    ) -> None:
        self._root = root
        self._runs: dict[Block, int] = {}
        arrays = [t for t in function.function_type.inputs if isinstance(t, ShapedType)]
        self._cache = max([_NOMINAL_EXTENT * 8, *map(nominal_bytes, arrays)])
        self._outsize = max([self._cache, *map(self._written, stores)]) * _NOMINAL_EXTENT // 8

    def _written(self, store: StoreLike) -> int:
        """In bytes. The innermost loops that go on updating one element count for nothing."""
        path = path_to(store.block, self._root)
        while path and not any(map(path[-1].defines_inside, store.operands[1:])):
            path.pop()
        return prod(map(_nominal_trips, path)) * size_in_bytes(store.stored_value.type)

    def runs(self, block: Block) -> int:
        """How often `block` runs."""
        if block not in self._runs:
            self._runs[block] = prod(map(_nominal_trips, path_to(block, self._root)))
        return self._runs[block]

    def tape(self, block: Block, size: int) -> int:
        """Of writing `size` bytes each time `block` runs, and reading them back."""
        total = self.runs(block) * size
        if total > self._outsize:
            return total * _PENALTY_FOR_OUTSIZE_TAPE
        return total * _PENALTY_FOR_LARGE_TAPE if total > self._cache else total

    def work(self, op: Operation) -> int:
        """Of running `op` and all in it."""
        return sum(self.runs(nested.block) * op_cost(nested) for nested in op.walk())


def op_cost(op: Operation) -> int:
    type_ = op.results[0].type if op.results else None
    if isinstance(type_, IntegerType) and (meaning_of(op) or comparison_of(op)):
        return 0  # as on `index`, so that the type of a subscript does not decide what is taped
    return round(cost_of(op) * (_nominal_count(type_) if isinstance(type_, TensorType) else 1))


def _nominal_trips(op: Operation) -> int:
    if not is_counted(op):
        return _NOMINAL_EXTENT if isinstance(op, scf.WhileOp) else 1
    known = (axis.trips.static for axis in axes_of(op))
    return prod(_NOMINAL_EXTENT if trips is None else max(trips, 1) for trips in known)
