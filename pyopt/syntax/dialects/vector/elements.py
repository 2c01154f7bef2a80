"""Custom syntax of the vector ops that make vectors and move their elements."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.ir import (
    INDEX,
    Mixed,
    Operation,
    Type,
    split_mixed,
)
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    print_cast,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.vector.operands import expect_vector

_MOST_RESULTS = 2**20

shape("CAST_OP", vector.Conversion, vector.ExtractStridedSliceOp)(print_cast)


@rule
def vector_extract_op(
    r: Reader, _: type, source: Token, position: list[Mixed], attrs: Attrs, part: Type, whole: Type
) -> Operation:
    static, dynamic = split_mixed(position)
    op = vector.ExtractOp.build(
        source=r.use(source, whole), dynamic_position=dynamic, static_position=static, result=part
    )
    return with_attrs(op, attrs)


@shape("VECTOR_EXTRACT_OP", vector.ExtractOp)
def print_extract(op: vector.ExtractOp, p: Printer) -> str:
    head = f" {p.value(op.source)}[{p.mixed(op.position)}]{p.attrs(op, 'static_position')}"
    return f"{head} : {p.type_of(op.result)} from {p.type_of(op.source)}"


@rule
def vector_insert_op(
    r: Reader,
    _: type,
    value: Token,
    dest: Token,
    position: list[Mixed],
    attrs: Attrs,
    part: Type,
    whole: Type,
) -> Operation:
    return with_attrs(vector.InsertOp(r.use(value, part), r.use(dest, whole), position), attrs)


@shape("VECTOR_INSERT_OP", vector.InsertOp)
def print_insert(op: vector.InsertOp, p: Printer) -> str:
    head = f" {p.values(op.operands[:2])} [{p.mixed(op.position)}]{p.attrs(op, 'static_position')}"
    return f"{head} : {p.type_of(op.value_to_store)} into {p.type_of(op.dest)}"


@rule
def vector_insert_slice_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    dest: Token,
    attrs: Attrs,
    part: Type,
    whole: Type,
) -> Operation:
    return cls.create(r.uses([value, dest], [part, whole]), [whole], attrs)


@shape("VECTOR_INSERT_SLICE_OP", vector.InsertStridedSliceOp)
def print_insert_slice(op: vector.InsertStridedSliceOp, p: Printer) -> str:
    head = f" {p.values(op.operands)}{p.attrs(op)}"
    return f"{head} : {p.type_of(op.value_to_store)} into {p.type_of(op.dest)}"


@rule
def vector_from_elements_op(
    r: Reader, cls: type[Operation], elements: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(elements, expect_vector(type_).element), [type_], attrs)


@rule
def vector_from_indices_op(
    r: Reader, cls: type[Operation], bounds: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(bounds, INDEX), [type_], attrs)


@shape("VECTOR_FROM_ELEMENTS_OP", vector.FromElementsOp)
@shape("VECTOR_FROM_INDICES_OP", vector.CreateMaskOp, vector.StepOp)
def print_from_scalars(op: Operation, p: Printer) -> str:
    operands = f" {p.values(op.operands)}" if op.operands else ""
    return f"{operands}{p.attrs(op)} : {p.type_of(op.result)}"


@rule
def vector_to_elements_op(
    r: Reader, _: type, source: Token, attrs: Attrs, type_: Type
) -> Operation:
    if expect_vector(type_).num_elements > _MOST_RESULTS:
        raise ValueError(f"cannot split a vector of more than {_MOST_RESULTS} elements")
    return with_attrs(vector.ToElementsOp(r.use(source, type_)), attrs)


@shape("VECTOR_TO_ELEMENTS_OP", vector.ToElementsOp)
def print_to_elements(op: vector.ToElementsOp, p: Printer) -> str:
    return f" {p.value(op.source)}{p.attrs(op)} : {p.type_of(op.source)}"


@rule
def vector_shuffle_op(
    r: Reader,
    _: type,
    v1: Token,
    v2: Token,
    mask: list[int],
    attrs: Attrs,
    first: Type,
    second: Type,
) -> Operation:
    if not mask:
        raise ValueError("'vector.shuffle' op invalid mask length")
    return with_attrs(
        vector.ShuffleOp(r.use(v1, expect_vector(first)), r.use(v2, second), mask), attrs
    )


@shape("VECTOR_SHUFFLE_OP", vector.ShuffleOp)
def print_shuffle(op: vector.ShuffleOp, p: Printer) -> str:
    head = f" {p.values(op.operands)} [{p.mixed(op.mask)}]{p.attrs(op, 'mask')}"
    return f"{head} : {p.types_of(op.operands)}"


@rule
def vector_transpose_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    order: list[int],
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    return with_attrs(
        cls.build(vector=r.use(value, source), permutation=order, result=target), attrs
    )


@shape("VECTOR_TRANSPOSE_OP", vector.TransposeOp)
def print_transpose(op: vector.TransposeOp, p: Printer) -> str:
    head = f" {p.value(op.vector)}, [{p.mixed(op.permutation)}]{p.attrs(op, 'permutation')}"
    return f"{head} : {p.type_of(op.vector)} to {p.type_of(op.result)}"


@rule
def vector_constant_mask_op(
    r: Reader, _: type, sizes: list[int], attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(vector.ConstantMaskOp(type_, sizes), attrs)


@shape("VECTOR_CONSTANT_MASK_OP", vector.ConstantMaskOp)
def print_constant_mask(op: vector.ConstantMaskOp, p: Printer) -> str:
    return (
        f" [{p.mixed(op.mask_dim_sizes)}]{p.attrs(op, 'mask_dim_sizes')} : {p.type_of(op.result)}"
    )
