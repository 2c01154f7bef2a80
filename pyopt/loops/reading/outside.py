"""Gives Loop IR names to the values that a nest takes from around it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from pyopt.analysis.index import Index, IndexReader, Leaf, Size, Variable
from pyopt.dialects import arith, memref
from pyopt.ir import INDEX, FloatType, IndexType, IntegerType, MemRefType, Operation, Type, Value
from pyopt.loops.ir import Array, Constant, Expr, Invariant, Position


class UnsupportedError(Exception):
    """`op` has no counterpart in the Loop IR."""

    def __init__(self, op: Operation, why: str) -> None:
        super().__init__(f"'{op.name}' {why}")
        self.op = op


def is_scalar(type_: Type) -> bool:
    if isinstance(type_, IntegerType):
        return not type_.sign and 0 < type_.width <= 64
    return isinstance(type_, FloatType | IndexType)


class Outside:
    def __init__(self, reader: IndexReader) -> None:
        self._reader = reader
        self._values: dict[Value, Expr] = {}
        self._arrays: dict[Value, Array] = {}
        self._symbols: dict[Leaf, Index] = {}
        self._names: Counter[str] = Counter()

    def name(self, value: Value | None, default: str) -> str:
        """The value's name in the source, numbered if an array or symbol has it already."""
        name = value.name if value and value.name and value.name[0].isalpha() else default
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}.{self._names[name] - 1}"

    def value(self, value: Value) -> Expr:
        if value not in self._values:
            if value.type is INDEX:
                self._values[value] = Position(self.in_symbols(self._reader.read(value)))
            elif constant := value.defined_by(arith.ConstantOp):
                self._values[value] = Constant(constant.value)
            else:
                self._values[value] = Invariant(value)
        return self._values[value]

    def in_symbols(self, index: Index, counters: Mapping[Leaf, Index] | None = None) -> Index:
        """`index` with a symbol for each leaf that is not one of `counters`."""
        known = counters or {}
        return index.substitute(
            {leaf: known.get(leaf) or self._symbol(leaf) for leaf in index.leaves()}
        )

    def _symbol(self, leaf: Leaf) -> Index:
        if leaf not in self._symbols:
            assert not isinstance(leaf, Variable)
            if isinstance(leaf, Size):
                queries = (op for op in leaf.array.users if isinstance(op, memref.DimOp))
                named = next((op.result for op in queries if op.dimension == leaf.dim), None)
                name = self.name(named, f"size{leaf.dim}_{leaf.array.name or 'array'}")
            else:
                name = self.name(leaf, "n")
            self._symbols[leaf] = Index.of(Variable(name, "symbol", leaf))
        return self._symbols[leaf]

    def array(self, source: Value, user: Operation) -> Array:
        if source not in self._arrays:
            type_ = source.type_as(MemRefType)
            if not is_scalar(type_.element) or type_.strided_layout is None:
                raise UnsupportedError(user, "accesses a memref that is not strided, or of vectors")
            shape = tuple(
                self.in_symbols(self._reader.size(source, dim)) for dim in range(type_.rank)
            )
            self._arrays[source] = Array(self.name(source, "array"), type_.element, shape, source)
        return self._arrays[source]
