"""Gives Loop IR names to the values that a nest takes from around it."""

from __future__ import annotations

from collections import Counter

from pyopt.dialects import arith, memref
from pyopt.ir import (
    INDEX,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Operation,
    Type,
    Value,
    constant_int,
)
from pyopt.loops.ir import Affine, Array, Constant, Expr, Invariant, Position, Variable
from pyopt.loops.reading.indices import read_arithmetic, read_constant

_LOOK_BACK = 6  # how many ops deep a symbol's definition is followed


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
    def __init__(self) -> None:
        self._values: dict[Value, Expr] = {}
        self._arrays: dict[Value, Array] = {}
        self._sizes: dict[tuple[Value, int], Affine] = {}
        self._names: Counter[str] = Counter()

    def name(self, value: Value | None, default: str) -> str:
        """The value's name in the source, numbered if an array or symbol has it already."""
        name = value.name if value and value.name and value.name[0].isalpha() else default
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}.{self._names[name] - 1}"

    def value(self, value: Value, depth: int = _LOOK_BACK) -> Expr:
        if value not in self._values:
            if value.type is INDEX:
                self._values[value] = Position(self._index(value, depth))
            elif constant := value.defined_by(arith.ConstantOp):
                self._values[value] = Constant(constant.value)
            else:
                self._values[value] = Invariant(value)
        return self._values[value]

    def _index(self, value: Value, depth: int) -> Affine:
        op, found = value.defining_op, None
        if (number := constant_int(value)) is not None:
            found = read_constant(number)
        elif isinstance(op, memref.DimOp):
            found = self.dimension(op, value)
        elif op and depth and len(op.results) == 1 and set(op.operand_types) == {INDEX}:
            operands = [self.value(operand, depth - 1) for operand in op.operands]
            found = read_arithmetic(op, [e.affine for e in operands if isinstance(e, Position)])
        return found or Affine.of(Variable(self.name(value, "n"), "symbol", value))

    def dimension(self, op: memref.DimOp, named: Value | None = None) -> Affine | None:
        type_, dim = op.source.type, constant_int(op.index)
        if not isinstance(type_, MemRefType) or dim is None or not 0 <= dim < type_.rank:
            return None
        return self._size(op.source, dim, named)

    def _size(self, source: Value, dim: int, named: Value | None = None) -> Affine:
        if (size := source.type_as(MemRefType).shape[dim]) is not None:
            return Affine.of(size)
        if (source, dim) not in self._sizes:
            name = self.name(named, f"size{dim}_{source.name or 'array'}")
            self._sizes[source, dim] = Affine.of(Variable(name, "symbol", (source, dim)))
        return self._sizes[source, dim]

    def array(self, source: Value, user: Operation) -> Array:
        if source not in self._arrays:
            type_ = source.type_as(MemRefType)
            if not is_scalar(type_.element) or type_.strided_layout is None:
                raise UnsupportedError(user, "accesses a memref that is not strided, or of vectors")
            shape = tuple(self._size(source, dim) for dim in range(type_.rank))
            self._arrays[source] = Array(self.name(source, "array"), type_.element, shape, source)
        return self._arrays[source]
