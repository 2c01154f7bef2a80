"""Rules for the loads and stores of any dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from pyopt.analysis.index import Index
from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.primal_memory import summed_load
from pyopt.autodiff.marks import ATOMIC, TAKES_ADJOINT
from pyopt.autodiff.sweeps.forward import TangentLane, linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule, transpose_rule
from pyopt.autodiff.terms import add
from pyopt.build.control import if_else, if_then
from pyopt.build.indices import emit_value
from pyopt.build.parts import parts_view
from pyopt.build.values import zeros_like
from pyopt.dialects import affine, arith, memref, vector
from pyopt.dialects import complex as cx
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import (
    UNIT,
    Builder,
    IndexedAccess,
    LoadLike,
    StoreLike,
    Type,
    Value,
    VectorType,
    element_type,
)


def load_and_store(load: type[LoadLike], store: type[StoreLike]) -> None:
    """Registers a pair of ops that differ only in the stored value, which is the first operand."""
    tangent_rule(load)(linear_tangent)

    @tangent_rule(store)
    def store_tangent(op: StoreLike, lane: TangentLane) -> None:
        position = [lane.tangents[op.accessed_memref], *op.operands[2:]]
        lane.b.insert(op.recreate([lane.of(op.stored_value), *position]))

    @transpose_rule(load)
    def accumulate(op: LoadLike, lane: AdjointLane, d: Value) -> None:
        b, position = lane.b, [lane.shadows[op.accessed_memref], *op.operands[1:]]
        if ATOMIC in op.attributes:
            add_atomically(op, lane, d, mask=None)
            return
        total = add(b, b.value(op.recreate(position)), d, lane.sweep.flags)
        b.insert(store.create([total, *position], (), op.attributes))

    @adjoint_rule(store)
    def consume(op: StoreLike, lane: AdjointLane) -> None:
        b, value = lane.b, op.stored_value
        if is_memref(value):
            return
        position = [lane.shadows[op.accessed_memref], *op.operands[2:]]
        old = summed_load(op, lane.sweep.memory.aliases)
        if old is None and ATOMIC in op.attributes and holds_floats(value.type):
            lane.add(value, take_atomically(op, lane, value.type, mask=None))
            return
        d = b.value(load.create(position, [value.type], op.attributes))
        if old is None:
            b.insert(op.recreate([zeros_like(b, value), *position]))
            lane.add(value, d if holds_floats(value.type) else None)
            return
        # Clearing the shadow and adding its old value back would change nothing.
        sum_ = value.defining_op
        assert isinstance(sum_, arith.FloatBinaryOp | cx.BinaryOp)
        if isinstance(sum_, cx.SUBTRACTIONS):
            negate = cx.NegOp if isinstance(sum_, cx.SubOp) else arith.NegFOp
            d = b.value(negate(d, fastmath=arith.FastMathAttr(lane.context.flags(sum_))))
        lane.add(sum_.rhs if sum_.lhs is old.result else sum_.lhs, d)


def add_atomically(op: IndexedAccess, lane: AdjointLane, d: Value, mask: Value | None) -> None:
    """The adjoint of a load, one number at a time."""
    b, shadow = lane.b, lane.shadows[op.accessed_memref]
    if not isinstance(d.type, VectorType):
        add_number_atomically(b, d, shadow, affine.expand_map(b, *op.access))
        return
    for position, indices in _places(b, op, d.type):
        taken = b if mask is None else if_then(b, b.value(vector.ExtractOp(mask, position)))
        term = taken.value(vector.ExtractOp(d, position))
        taken.insert(memref.AtomicRMWOp("addf", term, shadow, indices))


def take_atomically(op: IndexedAccess, lane: AdjointLane, type_: Type, mask: Value | None) -> Value:
    """The adjoint of what a store has left, which other threads may have stored too."""
    b, shadow = lane.b, lane.shadows[op.accessed_memref]
    if not isinstance(type_, VectorType):
        return _take_number(shadow, affine.expand_map(b, *op.access), b)[0]
    numbers, zero = list[Value](), arith.constant(b, type_.element, 0)
    for position, indices in _places(b, op, type_):
        take = partial(_take_number, shadow, indices)
        is_on = mask and b.value(vector.ExtractOp(mask, position))
        numbers += if_else(b, is_on, take, [zero]) if is_on else take(b)
    return b.value(vector.FromElementsOp(type_, numbers))


def _take_number(buffer: Value, at: Sequence[Value], b: Builder) -> Sequence[Value]:
    if cx.COMPLEX.accepts(type_ := element_type(buffer.type)):
        parts = parts_view(b, buffer)
        real, imaginary = (
            _take_number(parts.floats, parts.indices(b, at, n), b)[0] for n in (0, 1)
        )
        return b.insert(cx.CreateOp(real, imaginary)).results
    taken = b.insert(memref.AtomicRMWOp("assign", arith.constant(b, type_, 0), buffer, at))
    taken.attributes[TAKES_ADJOINT] = UNIT
    return taken.results


def _places(
    b: Builder, op: IndexedAccess, type_: VectorType
) -> Iterator[tuple[Sequence[int], Sequence[Value]]]:
    """Of each element, in the vector and in the memref."""
    if type_.scalable_dims or isinstance(element_type(op.accessed_memref.type), VectorType):
        raise op.error("moves a vector, whose shadow 'atomic_add' cannot update; move scalars")
    start = affine.expand_map(b, *op.access)
    for position in product(*map(range, type_.shape)):
        offsets = zip(start, (*[0] * (len(start) - len(position)), *position), strict=True)
        yield position, [emit_value(b, Index.of(at) + n) for at, n in offsets]


def add_number_atomically(b: Builder, term: Value, buffer: Value, at: Sequence[Value]) -> None:
    """The parts of a complex sum are independent, so each takes an update of its own."""
    if not cx.COMPLEX.accepts(term.type):
        b.insert(memref.AtomicRMWOp("addf", term, buffer, at))
        return
    parts = parts_view(b, buffer)
    for number, cls in enumerate((cx.ReOp, cx.ImOp)):
        add_number_atomically(b, b.value(cls(term)), parts.floats, parts.indices(b, at, number))
