"""Writes the condition under which a test passes, in arithmetic that cannot overflow."""

from __future__ import annotations

from functools import reduce

from pyopt.analysis.index import Index, IndexReader, Leaf
from pyopt.build.indices import IndexEmitter, emit_value
from pyopt.dialects import arith
from pyopt.ir import I1, INDEX, Builder, IntegerType, Type, Value, constant_int
from pyopt.memory.bounds.hoisting import Cases
from pyopt.memory.bounds.levels import LARGEST_INDEX

_WIDE = IntegerType(128)


def emit_passes(b: Builder, cases: Cases, reader: IndexReader) -> Value:
    """Whether each case has a negative index."""
    match cases:
        case (below,), (beyond,) if (position := -below - 1).sole_term:
            limit = position - beyond
            if (
                _fits(position, reader)
                and _fits(limit, reader)
                and reader.proves(limit, 0, LARGEST_INDEX)
            ):
                return b.value(
                    arith.CmpIOp("ult", *map(_Emitter(b, INDEX).index, (position, limit)))
                )

    def joined(op: type[arith.IntegerBinaryOp], tests: list[Value], empty: bool) -> Value:
        return reduce(lambda x, y: b.value(op(x, y)), tests or [arith.constant(b, I1, empty)])

    ruled_out = [
        joined(arith.OrIOp, [_is_negative(b, index, reader) for index in case], False)
        for case in cases
    ]
    return joined(arith.AndIOp, ruled_out, True)


def _is_negative(b: Builder, index: Index, reader: IndexReader) -> Value:
    added = Index(0, {term: factor for term, factor in index.terms.items() if factor > 0})
    taken = added + index.constant - index
    for sides in ((added, taken - index.constant), (added + index.constant, taken)):
        if all(_fits(side, reader) for side in sides):
            return b.value(arith.CmpIOp("slt", *map(_Emitter(b, INDEX).index, sides)))
    return b.value(arith.CmpIOp("slt", *map(_Emitter(b, _WIDE).index, sides)))


def _fits(index: Index, reader: IndexReader) -> bool:
    """Whether it can be computed as an `index`. A sum may wrap on its way to one that fits."""
    terms = index.nonlinear_terms()
    if any(term.operator != "*" and not term.is_affine for term in terms):
        return False
    parts = (index, *(part for term in terms for part in term.operands))
    return all(reader.proves(part, -LARGEST_INDEX - 1, LARGEST_INDEX) for part in parts)


class _Emitter(IndexEmitter[Value]):
    def __init__(self, builder: Builder, type_: Type) -> None:
        self._builder = builder
        self._type = type_

    def index_constant(self, number: int) -> Value:
        return arith.constant(self._builder, self._type, number)

    def leaf(self, leaf: Leaf) -> Value:
        value = emit_value(self._builder, Index.of(leaf))
        is_ready = self._type is INDEX
        return value if is_ready else self._builder.value(arith.IndexCastOp(value, self._type))

    def binary(self, op: type[arith.IntegerBinaryOp], lhs: Value, rhs: Value) -> Value:
        b = self._builder
        if op is arith.FloorDivSIOp and not constant_int(rhs):
            # The program reports a division by zero, if it gets that far.
            is_zero = b.value(arith.CmpIOp("eq", rhs, self.index_constant(0)))
            rhs = b.value(arith.SelectOp(is_zero, self.index_constant(1), rhs))
        return b.value(op(lhs, rhs))
