"""Custom syntax of the tensor dialect."""

from __future__ import annotations

from pyopt.dialects import tensor
from pyopt.dialects.slices import Slice
from pyopt.ir import (
    INDEX,
    FunctionType,
    Mixed,
    Operation,
    Region,
    TensorType,
    Type,
    Value,
    split_mixed,
)
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    print_cast,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.slices import print_dim, print_reshape_op, print_slice, print_slice_op
from pyopt.syntax.rules.core import print_typed_operands

_RESULT_NAMES: dict[type[Operation], str] = {
    tensor.CastOp: "cast",
    tensor.CollapseShapeOp: "collapsed",
    tensor.ConcatOp: "concat",
    tensor.DimOp: "dim",
    tensor.ExpandShapeOp: "expanded",
    tensor.ExtractOp: "extracted",
    tensor.ExtractSliceOp: "extracted_slice",
    tensor.FromElementsOp: "from_elements",
    tensor.GenerateOp: "generated",
    tensor.InsertOp: "inserted",
    tensor.InsertSliceOp: "inserted_slice",
    tensor.PadOp: "padded",
    tensor.RankOp: "rank",
    tensor.ReshapeOp: "reshape",
    tensor.SplatOp: "splat",
}

result_names(*_RESULT_NAMES)(lambda op: [_RESULT_NAMES[type(op)]])
shape("CAST_OP", tensor.CastOp, tensor.BitcastOp)(print_cast)
shape("SLICE_OP", tensor.ExtractSliceOp)(print_slice_op)
shape("DIM_OP", tensor.DimOp)(print_dim)
shape("RESHAPE_OP", tensor.ReshapeOp)(print_reshape_op)


def _element(type_: Type) -> Type:
    return expect_type(type_, TensorType, "a ranked tensor").element


def _result_tail(op: Operation, p: Printer) -> str:
    return f"{p.attrs(op)} : {p.type_of(op.result)}"


@rule
def tensor_empty_op(
    r: Reader, cls: type[Operation], sizes: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(sizes, INDEX), [type_], attrs)


@shape("TENSOR_EMPTY_OP", tensor.EmptyOp)
def print_empty(op: tensor.EmptyOp, p: Printer) -> str:
    return f"({p.values(op.dynamic_sizes)}){_result_tail(op, p)}"


@rule
def tensor_splat_op(
    r: Reader, cls: type[Operation], scalar: Token, sizes: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create([r.use(scalar, _element(type_)), *r.uses(sizes, INDEX)], [type_], attrs)


@shape("TENSOR_SPLAT_OP", tensor.SplatOp)
def print_splat(op: tensor.SplatOp, p: Printer) -> str:
    sizes = f"[{p.values(op.dynamic_sizes)}]" if op.dynamic_sizes else ""
    return f" {p.value(op.input)}{sizes}{_result_tail(op, p)}"


@rule
def tensor_from_elements_op(
    r: Reader, cls: type[Operation], elements: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(elements, _element(type_)), [type_], attrs)


@shape("TENSOR_FROM_ELEMENTS_OP", tensor.FromElementsOp)
def print_from_elements(op: tensor.FromElementsOp, p: Printer) -> str:
    return f" {p.values(op.elements)}{_result_tail(op, p)}"


@rule
def tensor_generate_op(
    r: Reader, cls: type[Operation], sizes: list[Token], body: Region, attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(sizes, INDEX), [type_], attrs, [body])


@shape("TENSOR_GENERATE_OP", tensor.GenerateOp)
def print_generate(op: tensor.GenerateOp, p: Printer) -> str:
    return f" {p.values(op.dynamic_sizes)} {p.region(op.region)}{_result_tail(op, p)}"


@rule
def tensor_unary_op(
    r: Reader, cls: type[tensor.YieldOp | tensor.RankOp], value: Token, attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(cls(r.use(value, type_)), attrs)


shape("TENSOR_UNARY_OP", tensor.YieldOp, tensor.RankOp)(print_typed_operands)


@rule
def tensor_extract_op(
    r: Reader, cls: type[Operation], source: Token, indices: list[Value], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create([r.use(source, type_), *indices], [_element(type_)], attrs)


@shape("TENSOR_EXTRACT_OP", tensor.ExtractOp)
def print_extract(op: tensor.ExtractOp, p: Printer) -> str:
    return f" {p.value(op.tensor)}[{p.values(op.indices)}]{p.attrs(op)} : {p.type_of(op.tensor)}"


@rule
def tensor_insert_op(
    r: Reader, _: type, scalar: Token, dest: Token, indices: list[Value], attrs: Attrs, type_: Type
) -> Operation:
    op = tensor.InsertOp(r.use(scalar, _element(type_)), r.use(dest, type_), indices)
    return with_attrs(op, attrs)


@shape("TENSOR_INSERT_OP", tensor.InsertOp)
def print_insert(op: tensor.InsertOp, p: Printer) -> str:
    place = f"{p.value(op.dest)}[{p.values(op.indices)}]"
    return f" {p.value(op.scalar)} into {place}{_result_tail(op, p)}"


@rule
def tensor_concat_op(
    r: Reader,
    cls: type[Operation],
    dim: int,
    inputs: list[Token],
    attrs: Attrs,
    type_: FunctionType,
) -> Operation:
    op = tensor.ConcatOp.create(r.uses(inputs, type_.inputs), type_.results)
    op.dim = dim
    return with_attrs(op, attrs)


@shape("TENSOR_CONCAT_OP", tensor.ConcatOp)
def print_concat(op: tensor.ConcatOp, p: Printer) -> str:
    return f" dim({op.dim}) {p.values(op.inputs)}{p.attrs(op, 'dim')} : {p.functional_type(op)}"


@rule
def tensor_insert_slice_op(
    r: Reader,
    cls: type[tensor.InsertSliceOp | tensor.ParallelInsertSliceOp],
    source: Token,
    dest: Token,
    slice_: Slice,
    attrs: Attrs,
    tile: Type,
    whole: Type,
) -> Operation:
    op = cls(r.use(source, tile), r.use(dest, whole), slice_)
    return with_attrs(op, attrs)


@shape("TENSOR_INSERT_SLICE_OP", tensor.SliceInsertion)
def print_insert_slice(op: tensor.SliceInsertion, p: Printer) -> str:
    types = f"{p.type_of(op.source)} into {p.type_of(op.dest)}"
    return f" {p.value(op.source)} into {p.value(op.dest)}{print_slice(op, p)} : {types}"


@rule
def tensor_pad_op(
    r: Reader,
    cls: type[Operation],
    source: Token,
    nofold: bool,
    mixed_low: list[Mixed],
    mixed_high: list[Mixed],
    body: Region,
    attrs: Attrs,
    source_type: Type,
    result: Type,
) -> Operation:
    (static_low, low), (static_high, high) = split_mixed(mixed_low), split_mixed(mixed_high)
    op = cls.build(
        source=r.use(source, source_type),
        low=low,
        high=high,
        static_low=static_low,
        static_high=static_high,
        nofold=nofold,
        region=body,
        result=result,
    )
    return with_attrs(op, attrs)


@shape("TENSOR_PAD_OP", tensor.PadOp)
def print_pad(op: tensor.PadOp, p: Printer) -> str:
    head = f" {p.value(op.source)}{' nofold' * op.nofold}"
    head += f" low[{p.mixed(op.mixed_low)}] high[{p.mixed(op.mixed_high)}] {p.region(op.region)}"
    attrs = p.attrs(op, *op.schema.inherent)
    return f"{head}{attrs} : {p.type_of(op.source)} to {p.type_of(op.result)}"
