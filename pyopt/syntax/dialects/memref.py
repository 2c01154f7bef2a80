"""Custom syntax of the memref dialect."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pyopt.dialects import arith, memref
from pyopt.ir import (
    INDEX,
    UNIT,
    AffineMap,
    Attribute,
    Block,
    FunctionType,
    MemRefType,
    Operation,
    Region,
    TensorType,
    Terminator,
    Type,
    TypedAttr,
    Value,
    did_you_mean,
    element_type,
    quote,
)
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    print_cast,
    print_yield,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.prefetching import Hints, print_hints
from pyopt.syntax.dialects.slices import SLICE_ATTRS, print_dim, print_reshape_op, print_slice_op
from pyopt.syntax.rules.attributes import dense_attr, dense_resource_attr, sparse_attr
from pyopt.syntax.rules.core import print_typed_operands

Initializer = Callable[[Type], Attribute]

shape("CAST_OP", memref.CastOp, memref.MemorySpaceCastOp)(print_cast)
shape("YIELD_OP", memref.AllocaScopeReturnOp)(print_yield)
shape("SLICE_OP", memref.SubViewOp)(print_slice_op)
shape("DIM_OP", memref.DimOp)(print_dim)
shape("RESHAPE_OP", memref.ReshapeOp)(print_reshape_op)


@result_names(
    memref.AllocLikeOp,
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.DimOp,
    memref.ExpandShapeOp,
    memref.ReinterpretCastOp,
    memref.ReshapeOp,
    memref.SubViewOp,
    memref.TransposeOp,
    memref.ViewOp,
)
def name_after_op(op: Operation) -> list[str]:
    return [op.name.removeprefix("memref.")]


result_names.add(memref.AssumeAlignmentOp, lambda op: ["assume_align"])
result_names.add(memref.MemorySpaceCastOp, lambda op: ["memspacecast"])
result_names.add(memref.ExtractAlignedPointerAsIndexOp, lambda op: ["intptr"])


@result_names(memref.ExtractStridedMetadataOp)
def name_metadata(op: memref.ExtractStridedMetadataOp) -> list[str]:
    return ["base_buffer", "offset", "sizes", *[""] * (len(op.sizes) - 1), "strides"]


def _ranked(r: Reader, name: Token, type_: Type) -> Value:
    return r.use(name, expect_type(type_, MemRefType, "a ranked memref"))


def _element(op: memref.ElementAccessOp, p: Printer) -> str:
    return f"{p.value(op.memref)}[{p.values(op.indices)}]"


def _source_to_result(op: Operation, p: Printer) -> str:
    return f" : {p.type_of(op.operands[0])} to {p.type_of(op.result)}"


@rule
def memref_alloc_op(
    r: Reader,
    cls: type[memref.AllocLikeOp],
    sizes: list[Token],
    symbols: list[Value] | None,
    attrs: Attrs,
    type_: Type,
) -> Operation:
    return with_attrs(cls(type_, r.uses(sizes, INDEX), symbols or ()), attrs)


@shape("MEMREF_ALLOC_OP", memref.AllocLikeOp)
def print_alloc(op: memref.AllocLikeOp, p: Printer) -> str:
    symbols = f"[{p.values(op.symbol_operands)}]" if op.symbol_operands else ""
    return f"({p.values(op.dynamic_sizes)}){symbols}{p.attrs(op)} : {p.type_of(op.memref)}"


@rule
def memref_realloc_op(
    r: Reader, _: type, name: Token, size: Token | None, attrs: Attrs, source: Type, result: Type
) -> Operation:
    dynamic_size = None if size is None else r.index(size)
    return with_attrs(memref.ReallocOp(r.use(name, source), result, dynamic_size), attrs)


@shape("MEMREF_REALLOC_OP", memref.ReallocOp)
def print_realloc(op: memref.ReallocOp, p: Printer) -> str:
    size = f"({p.value(op.dynamic_result_size)})" if op.dynamic_result_size else ""
    return f" {p.value(op.source)}{size}{p.attrs(op)}{_source_to_result(op, p)}"


@rule
def memref_alloca_scope_op(
    r: Reader, cls: type[Operation], types: list[Type], body: Region, attrs: Attrs
) -> Operation:
    block = body.blocks[-1] if body.blocks else body.add(Block())
    if not isinstance(block.last, Terminator):
        block.insert(memref.AllocaScopeReturnOp())
    return cls.create((), types, attrs, [body])


@shape("MEMREF_ALLOCA_SCOPE_OP", memref.AllocaScopeOp)
def print_alloca_scope(op: memref.AllocaScopeOp, p: Printer) -> str:
    types = f" -> ({p.types(op.result_types)})" if op.results else ""
    return f" {types} {p.region(op.body_region, terminators=bool(op.results))}{p.attrs(op)}"


@rule
def memref_get_global_op(r: Reader, _: type, name: str, type_: Type, attrs: Attrs) -> Operation:
    return with_attrs(memref.GetGlobalOp(name, type_), attrs)


@shape("MEMREF_GET_GLOBAL_OP", memref.GetGlobalOp)
def print_get_global(op: memref.GetGlobalOp, p: Printer) -> str:
    return f" {p.symbol(op.global_name)} : {p.type_of(op.result)}{p.attrs(op, 'name')}"


@rule
def memref_uninitialized(r: Reader) -> Attribute:
    return UNIT


@rule
def memref_dense_initializer(r: Reader, literal: Any) -> Initializer:
    return partial(dense_attr, r, literal)


@rule
def memref_sparse_initializer(r: Reader, indices: Any, values: Any) -> Initializer:
    return partial(sparse_attr, r, indices, values)


@rule
def memref_resource_initializer(r: Reader, key: str) -> Initializer:
    return partial(dense_resource_attr, r, key)


@rule
def memref_aliased_initializer(r: Reader, value: Attribute) -> Attribute:
    return value


@rule
def memref_global_op(
    r: Reader,
    cls: type[Operation],
    visibility: str | None,
    constant: bool,
    name: str,
    type_: Type,
    initializer: Initializer | Attribute | None,
    attrs: Attrs,
) -> Operation:
    if not isinstance(type_, MemRefType) or not type_.is_static:
        raise ValueError(f"type should be static shaped memref, but got '{type_}'")
    if initializer is None or isinstance(initializer, Attribute):
        value = initializer  # the elements need not be such as a tensor can hold
    else:
        value = initializer(TensorType(type_.shape, type_.element))
    op = cls.build(
        sym_name=name, sym_visibility=visibility, constant=constant, type=type_, initial_value=value
    )
    return with_attrs(op, attrs)


@shape("MEMREF_GLOBAL_OP", memref.GlobalOp)
def print_global(op: memref.GlobalOp, p: Printer) -> str:
    text = "" if op.sym_visibility is None else f" {quote(op.sym_visibility)}"
    text += f"{' constant' * op.constant} {p.symbol(op.sym_name)} : {p.type(op.type)}"
    if isinstance(value := op.initial_value, TypedAttr):
        text += f" = {p.attribute(value).removesuffix(f' : {p.type(value.type)}')}"
    elif value is UNIT:
        text += " = uninitialized"
    return text + p.attrs(op, "sym_visibility", "constant", "sym_name", "type", "initial_value")


@rule
def memref_typed_op(
    r: Reader, cls: type[Operation], names: list[Token], attrs: Attrs, types: list[Type]
) -> Operation:
    results: dict[type, list[Type]] = {memref.RankOp: [INDEX], memref.DistinctObjectsOp: types}
    return cls.create(r.uses(names, types), results.get(cls, ()), attrs)


shape(
    "MEMREF_TYPED_OP",
    memref.AtomicYieldOp,
    memref.DeallocOp,
    memref.DistinctObjectsOp,
    memref.RankOp,
)(print_typed_operands)


@rule
def memref_extract_op(
    r: Reader, cls: type[Operation], name: Token, source: Type, results: list[Type], attrs: Attrs
) -> Operation:
    return cls.create([r.use(name, source)], results, attrs)


@shape("MEMREF_EXTRACT_OP", memref.ExtractStridedMetadataOp, memref.ExtractAlignedPointerAsIndexOp)
def print_extract(op: Operation, p: Printer) -> str:
    return f" {p.typed_values(op.operands)} -> {p.types(op.result_types)}{p.attrs(op)}"


@rule
def memref_load_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    indices: list[Value],
    attrs: Attrs | None,
    type_: Type,
) -> Operation:
    return cls.create([_ranked(r, name, type_), *indices], [element_type(type_)], attrs)


@shape("MEMREF_LOAD_OP", memref.LoadOp)
def print_load(op: memref.LoadOp, p: Printer) -> str:
    return f" {_element(op, p)}{p.attrs(op)} : {p.type_of(op.memref)}"


@rule
def memref_store_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    name: Token,
    indices: list[Value],
    attrs: Attrs | None,
    type_: Type,
) -> Operation:
    target = _ranked(r, name, type_)
    return cls.create([r.use(value, element_type(type_)), target, *indices], (), attrs)


@shape("MEMREF_STORE_OP", memref.StoreOp)
def print_store(op: memref.StoreOp, p: Printer) -> str:
    return f" {p.value(op.value)}, {_element(op, p)}{p.attrs(op)} : {p.type_of(op.memref)}"


@rule
def memref_copy_op(
    r: Reader, _: type, source: Token, target: Token, attrs: Attrs, *types: Type
) -> Operation:
    return with_attrs(memref.CopyOp(*r.uses([source, target], types)), attrs)


@shape("MEMREF_COPY_OP", memref.CopyOp)
def print_copy(op: memref.CopyOp, p: Printer) -> str:
    operands = p.values(op.operands)
    return f" {operands}{p.attrs(op)} : {p.type_of(op.source)} to {p.type_of(op.target)}"


@rule
def memref_prefetch_op(
    r: Reader, _: type, name: Token, indices: list[Value], hints: Hints, attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(memref.PrefetchOp(_ranked(r, name, type_), indices, *hints), attrs)


@shape("MEMREF_PREFETCH_OP", memref.PrefetchOp)
def print_prefetch(op: memref.PrefetchOp, p: Printer) -> str:
    return f" {_element(op, p)}, {print_hints(op, p)} : {p.type_of(op.memref)}"


@rule
def memref_atomic_rmw_op(
    r: Reader,
    cls: type[Operation],
    kind: str,
    value: Token,
    name: Token,
    indices: list[Value],
    attrs: Attrs,
    type_: FunctionType,
) -> Operation:
    if kind not in arith.RMW_OPS:
        raise ValueError(f"unknown kind of update '{kind}'{did_you_mean(kind, arith.RMW_OPS)}")
    operands = [*r.uses([value, name], type_.inputs), *indices]
    return cls.create(operands, type_.results, attrs | {"kind": arith.RMW_KIND.encode(kind)})


@shape("MEMREF_ATOMIC_RMW_OP", memref.AtomicRMWOp)
def print_atomic_rmw(op: memref.AtomicRMWOp, p: Printer) -> str:
    text = f" {op.kind} {p.value(op.value)}, {_element(op, p)}{p.attrs(op, 'kind')}"
    return f"{text} : ({p.types_of(op.operands[:2])}) -> {p.type_of(op.result)}"


@rule
def memref_generic_atomic_rmw_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    indices: list[Value],
    type_: Type,
    body: Region,
    attrs: Attrs,
) -> Operation:
    return cls.create([_ranked(r, name, type_), *indices], [element_type(type_)], attrs, [body])


@shape("MEMREF_GENERIC_ATOMIC_RMW_OP", memref.GenericAtomicRMWOp)
def print_generic_atomic_rmw(op: memref.GenericAtomicRMWOp, p: Printer) -> str:
    return f" {_element(op, p)} : {p.type_of(op.memref)} {p.region(op.atomic_body)}{p.attrs(op)}"


@rule
def memref_assume_alignment_op(
    r: Reader, _: type, name: Token, alignment: int, attrs: Attrs, type_: Type
) -> Operation:
    if not 0 < alignment < 2**31:
        raise ValueError("alignment must be a positive 32-bit integer")
    return with_attrs(memref.AssumeAlignmentOp(r.use(name, type_), alignment), attrs)


@shape("MEMREF_ASSUME_ALIGNMENT_OP", memref.AssumeAlignmentOp)
def print_assume_alignment(op: memref.AssumeAlignmentOp, p: Printer) -> str:
    text = f" {p.value(op.memref)}, {op.alignment}"
    return f"{text}{p.attrs(op, 'alignment')} : {p.type_of(op.memref)}"


@shape("MEMREF_REINTERPRET_CAST_OP", memref.ReinterpretCastOp)
def print_reinterpret_cast(op: memref.ReinterpretCastOp, p: Printer) -> str:
    offset, sizes, strides = map(p.mixed, op.slice)
    text = f" {p.value(op.source)} to offset: [{offset}], sizes: [{sizes}], strides: [{strides}]"
    return f"{text}{p.attrs(op, *SLICE_ATTRS)}{_source_to_result(op, p)}"


@rule
def memref_transpose_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    permutation: AffineMap,
    attrs: Attrs,
    source: Type,
    result: Type,
) -> Operation:
    return cls.create([r.use(name, source)], [result], attrs | {"permutation": permutation})


@shape("MEMREF_TRANSPOSE_OP", memref.TransposeOp)
def print_transpose(op: memref.TransposeOp, p: Printer) -> str:
    text = f" {p.value(op.source)} {op.permutation.body}"
    return f"{text}{p.attrs(op, 'permutation')}{_source_to_result(op, p)}"


@rule
def memref_view_op(
    r: Reader,
    _: type,
    name: Token,
    shift: Token,
    sizes: list[Value],
    attrs: Attrs,
    source: Type,
    result: Type,
) -> Operation:
    return with_attrs(memref.ViewOp(r.use(name, source), r.index(shift), result, sizes), attrs)


@shape("MEMREF_VIEW_OP", memref.ViewOp)
def print_view(op: memref.ViewOp, p: Printer) -> str:
    text = f" {p.value(op.source)}[{p.value(op.byte_shift)}][{p.values(op.sizes)}]"
    return f"{text}{p.attrs(op)}{_source_to_result(op, p)}"
