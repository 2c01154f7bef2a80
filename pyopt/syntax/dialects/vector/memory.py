"""Custom syntax of vector reads and writes."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import vector
from pyopt.ir import (
    AffineMap,
    Operation,
    ShapedType,
    Type,
    Value,
)
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.vector.operands import expect_vector, optional_use


def _print_position(base: Value, indices: Sequence[Value], p: Printer) -> str:
    return f"{p.value(base)}[{p.values(indices)}]"


@rule
def vector_load_op(
    r: Reader, _: type, base: Token, indices: list[Value], attrs: Attrs, memref: Type, type_: Type
) -> Operation:
    return with_attrs(vector.LoadOp(type_, r.use(base, memref), indices), attrs)


@shape("VECTOR_LOAD_OP", vector.LoadOp)
def print_load(op: vector.LoadOp, p: Printer) -> str:
    head = f" {_print_position(op.base, op.indices, p)}{p.attrs(op)}"
    return f"{head} : {p.types_of([op.base, op.result])}"


@rule
def vector_store_op(
    r: Reader,
    _: type,
    value: Token,
    base: Token,
    indices: list[Value],
    attrs: Attrs,
    memref: Type,
    type_: Type,
) -> Operation:
    return with_attrs(vector.StoreOp(r.use(value, type_), r.use(base, memref), indices), attrs)


@shape("VECTOR_STORE_OP", vector.StoreOp)
def print_store(op: vector.StoreOp, p: Printer) -> str:
    head = f" {p.value(op.value_to_store)}, {_print_position(op.base, op.indices, p)}{p.attrs(op)}"
    return f"{head} : {p.types_of([op.base, op.value_to_store])}"


@rule
def vector_masked(
    r: Reader,
    base: Token,
    indices: list[Value],
    positions: Token | None,
    mask: Token,
    data: Token,
    attrs: Attrs,
    types: list[Type],
) -> tuple[list[Value], Attrs]:
    memory, *vectors = r.uses([name for name in (base, positions, mask, data) if name], types)
    return [memory, *indices, *vectors], attrs


@rule
def vector_masked_op(
    r: Reader, cls: type[Operation], parts: tuple[list[Value], Attrs], result: Type | None
) -> Operation:
    operands, attrs = parts
    return cls.create(operands, [result] if result else [], attrs)


@shape("VECTOR_MASKED_READ_OP", vector.MaskedLoadOp, vector.GatherOp)
@shape("VECTOR_MASKED_WRITE_OP", vector.MaskedStoreOp, vector.ScatterOp)
def print_masked(op: vector.Masked, p: Printer) -> str:
    base, *indices, mask, data = op.operands
    positions = [indices.pop()] if isinstance(op, vector.ScatteredAccess) else []
    head = _print_position(base, indices, p) + "".join(f" [{p.value(v)}]" for v in positions)
    text = f" {head}, {p.values([mask, data])}{p.attrs(op)}"
    text += f" : {p.types_of([base, *positions, mask, data])}"
    joint = "into" if isinstance(op, vector.Reading) else "->"
    return f"{text} {joint} {p.type_of(op.result)}" if op.results else text


def _finish_transfer(
    r: Reader, op: vector.TransferOp, mask: Token | None, attrs: Attrs
) -> Operation:
    """Applies the stated permutation, on which the mask's type and the default bounds depend."""
    if isinstance(permutation := attrs.get("permutation_map"), AffineMap):
        op.permutation_map, op.in_bounds = permutation, (False,) * len(permutation.results)
    op.mask = optional_use(r, mask, vector.transfer_mask_type(op.vector_type, op.permutation_map))
    return with_attrs(op, attrs)


def _print_transfer_tail(op: vector.TransferOp, p: Printer) -> str:
    elided = ["permutation_map"] * op.is_minor_identity + ["in_bounds"] * (not any(op.in_bounds))
    return ("" if op.mask is None else f", {p.value(op.mask)}") + p.attrs(op, *elided)


@rule
def vector_transfer_read_op(
    r: Reader,
    _: type,
    base: Token,
    indices: list[Value],
    padding: Token,
    mask: Token | None,
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    element = expect_type(source, ShapedType, "memref or ranked tensor type").element
    op = vector.TransferReadOp(
        expect_vector(target), r.use(base, source), indices, r.use(padding, element)
    )
    return _finish_transfer(r, op, mask, attrs)


@shape("VECTOR_TRANSFER_READ_OP", vector.TransferReadOp)
def print_transfer_read(op: vector.TransferReadOp, p: Printer) -> str:
    head = f" {_print_position(op.base, op.indices, p)}, {p.value(op.padding)}"
    return f"{head}{_print_transfer_tail(op, p)} : {p.types_of([op.base, op.result])}"


@rule
def vector_transfer_write_op(
    r: Reader,
    _: type,
    value: Token,
    base: Token,
    indices: list[Value],
    mask: Token | None,
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    expect_type(target, ShapedType, "memref or ranked tensor type")
    op = vector.TransferWriteOp(r.use(value, expect_vector(source)), r.use(base, target), indices)
    return _finish_transfer(r, op, mask, attrs)


@shape("VECTOR_TRANSFER_WRITE_OP", vector.TransferWriteOp)
def print_transfer_write(op: vector.TransferWriteOp, p: Printer) -> str:
    head = f" {p.value(op.value_to_store)}, {_print_position(op.base, op.indices, p)}"
    return f"{head}{_print_transfer_tail(op, p)} : {p.types_of(op.operands[:2])}"
