"""Custom syntax of vector reads and writes."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import vector
from pyopt.ir import AffineMap, Operation, ShapedType, Type, Value
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    op_format,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.vector.operands import expect_vector, optional_use


def _print_position(base: Value, indices: Sequence[Value], p: Printer) -> str:
    return f"{p.value(base)}[{p.values(indices)}]"


op_format("VECTOR_LOAD_OP", vector.LoadOp, " $base[$indices]$attrs : type($base), type($result)")
op_format(
    "VECTOR_STORE_OP",
    vector.StoreOp,
    " $value_to_store, $base[$indices]$attrs : type($base), type($value_to_store)",
)
op_format(
    "VECTOR_MASKED_LOAD_OP",
    [vector.MaskedLoadOp, vector.ExpandLoadOp],
    " $base[$indices], $mask, $pass_thru$attrs"
    " : type($base), type($mask), type($pass_thru) into type($result)",
)
op_format(
    "VECTOR_MASKED_STORE_OP",
    [vector.MaskedStoreOp, vector.CompressStoreOp],
    " $base[$indices], $mask, $value_to_store$attrs"
    " : type($base), type($mask), type($value_to_store)",
)
op_format(
    "VECTOR_GATHER_OP",
    vector.GatherOp,
    " $base[$offsets] [$indices], $mask, $pass_thru$attrs"
    " : type($base), type($indices), type($mask), type($pass_thru) into type($result)",
)
op_format(
    "VECTOR_SCATTER_OP",
    vector.ScatterOp,
    " $base[$offsets] [$indices], $mask, $value_to_store$attrs"
    " : type($base), type($indices), type($mask), type($value_to_store){ -> type($updated)}",
)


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
