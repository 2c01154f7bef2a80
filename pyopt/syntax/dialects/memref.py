"""Custom syntax of the memref dialect."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pyopt.dialects import memref
from pyopt.ir import (
    UNIT,
    Attribute,
    MemRefType,
    Operation,
    Region,
    TensorType,
    Type,
    TypedAttr,
    quote,
)
from pyopt.syntax import (
    Attrs,
    Clause,
    Printer,
    Reader,
    Token,
    element_of,
    op_format,
    print_cast,
    print_yield,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.prefetching import HINTS
from pyopt.syntax.dialects.slices import RESHAPE, SLICE, SOURCE_TO_RESULT
from pyopt.syntax.rules.attributes import dense_attr, dense_resource_attr, sparse_attr
from pyopt.syntax.rules.core import TYPED_OPERANDS, UNARY
from pyopt.syntax.rules.regions import terminated

Initializer = Callable[[Type], Attribute]

shape("CAST_OP", memref.CastOp, memref.MemorySpaceCastOp)(print_cast)
shape("YIELD_OP", memref.AllocaScopeReturnOp)(print_yield)
op_format("UNARY_OP", (memref.AtomicYieldOp, memref.DeallocOp, memref.RankOp), UNARY)
op_format("TYPED_OPERANDS_OP", memref.DistinctObjectsOp, TYPED_OPERANDS)
op_format(
    "MEMREF_ALLOC_OP",
    memref.AllocLikeOp,
    "($dynamic_sizes){[$symbol_operands]}$attrs : type($memref)",
)
op_format(
    "MEMREF_REALLOC_OP", memref.ReallocOp, " $source{($dynamic_result_size)}" + SOURCE_TO_RESULT
)
op_format("MEMREF_GET_GLOBAL_OP", memref.GetGlobalOp, " $global_name : type($result)$attrs")
op_format(
    "MEMREF_EXTRACT_OP",
    (memref.ExtractStridedMetadataOp, memref.ExtractAlignedPointerAsIndexOp),
    " $source : type($source) -> type($results)$attrs",
)

op_format(
    "MEMREF_LOAD_OP",
    memref.LoadOp,
    " $memref[$indices]$attrs : type($memref)",
    result=element_of("memref"),
)
op_format(
    "MEMREF_STORE_OP",
    memref.StoreOp,
    " $value, $memref[$indices]$attrs : type($memref)",
    value=element_of("memref"),
)
op_format(
    "MEMREF_COPY_OP", memref.CopyOp, " $source, $target$attrs : type($source) to type($target)"
)
op_format(
    "MEMREF_PREFETCH_OP",
    memref.PrefetchOp,
    " $memref[$indices], $hints$attrs : type($memref)",
    hints=HINTS,
)
op_format(
    "MEMREF_ATOMIC_RMW_OP",
    memref.AtomicRMWOp,
    " $kind $value, $memref[$indices]$attrs : (type($value), type($memref)) -> type($result)",
)
op_format(
    "MEMREF_GENERIC_ATOMIC_RMW_OP",
    memref.GenericAtomicRMWOp,
    " $memref[$indices] : type($memref) $atomic_body$attrs",
    result=element_of("memref"),
)

op_format("SLICE_OP", memref.SubViewOp, " $source" + SLICE + SOURCE_TO_RESULT)
op_format("RESHAPE_OP", memref.ReshapeOp, RESHAPE)
op_format("MEMREF_VIEW_OP", memref.ViewOp, " $source[$byte_shift][$sizes]" + SOURCE_TO_RESULT)
op_format(
    "MEMREF_REINTERPRET_CAST_OP",
    memref.ReinterpretCastOp,
    " $source to offset: [mixed($offsets)], sizes: [mixed($sizes)], strides: [mixed($strides)]"
    + SOURCE_TO_RESULT,
)
op_format(
    "MEMREF_TRANSPOSE_OP",
    memref.TransposeOp,
    " $source $bare_map" + SOURCE_TO_RESULT,
    bare_map=Clause(
        ["permutation"], lambda _, map_: {"permutation": map_}, lambda op: op.permutation.body
    ),
)
op_format(
    "MEMREF_ASSUME_ALIGNMENT_OP",
    memref.AssumeAlignmentOp,
    " $memref, $alignment$attrs : type($memref)",
)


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


@rule
def memref_alloca_scope_op(
    r: Reader, cls: type[Operation], types: list[Type], body: Region, attrs: Attrs
) -> Operation:
    return cls.create((), types, attrs, [terminated(body, memref.AllocaScopeReturnOp)])


@shape("MEMREF_ALLOCA_SCOPE_OP", memref.AllocaScopeOp)
def print_alloca_scope(op: memref.AllocaScopeOp, p: Printer) -> str:
    types = f" -> ({p.types(op.result_types)})" if op.results else ""
    return f" {types} {p.region(op.body_region, terminators=bool(op.results))}{p.attrs(op)}"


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
def memref_assume_alignment_op(
    r: Reader, _: type, name: Token, alignment: int, attrs: Attrs, type_: Type
) -> Operation:
    if not 0 < alignment < 2**31:
        raise ValueError("alignment must be a positive 32-bit integer")
    return with_attrs(memref.AssumeAlignmentOp(r.use(name, type_), alignment), attrs)
