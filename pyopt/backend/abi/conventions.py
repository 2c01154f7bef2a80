"""The fields in which each calling convention passes a value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import Val, element_of, index, vector_of
from pyopt.backend.translation.views import View, irregular_layout, row_major
from pyopt.ir import BF16, F16, ComplexType, IntegerType, MemRefType, Type, VectorType

C_INTERFACE_PREFIX = "_mlir_ciface_"

AbiName = Literal["mlir", "compact", "bare"]
# bf16 travels where f16 does, and LLVM would call a helper library merely to move a `bfloat`.
_HALVES: dict[Type, str] = {F16: "half", BF16: "half"}


class MemrefField(NamedTuple):
    """One field of a ranked memref. `part` is its position in `View.parts`."""

    role: Literal["allocated", "aligned", "data", "offset", "size", "stride"]
    part: int
    dim: int = 0


@cache
def memref_fields(abi: AbiName, type_: MemRefType) -> Sequence[MemrefField]:
    sizes = [MemrefField("size", 3 + dim, dim) for dim in range(type_.rank)]
    strides = [MemrefField("stride", 3 + type_.rank + dim, dim) for dim in range(type_.rank)]
    if abi == "mlir":
        return [
            MemrefField("allocated", 0),
            MemrefField("aligned", 1),
            MemrefField("offset", 2),
            *sizes,
            *strides,
        ]
    if abi == "bare":
        sizes = [size for size in sizes if type_.shape[size.dim] is None]
        if layout_map := irregular_layout(type_):
            strides = strides[: layout_map.num_symbols]
        elif type_.layout is not None and (layout := type_.strided_layout):
            strides = [stride for stride in strides if layout.strides[stride.dim] is None]
        else:
            strides = []
    return [MemrefField("data", 1), *sizes, *strides]


def is_signed_in_c(type_: IntegerType) -> bool:
    return type_.width > 1 and type_.sign != "u"


def field_types(abi: AbiName, type_: Type) -> list[str]:
    types = part_types(type_)
    if isinstance(type_, IntegerType) and 1 < type_.width < 64:
        return [f"i{max(8, 1 << (type_.width - 1).bit_length())}"]  # the type that C has for it
    if isinstance(type_, MemRefType):
        return [types[field.part] for field in memref_fields(abi, type_)]
    scalar = type_.element if isinstance(type_, VectorType | ComplexType) else type_
    if half := _HALVES.get(scalar):
        return [vector_of(Val(part, "").lanes, half) for part in types]
    return list(types)


def to_fields(code: Code, abi: AbiName, type_: Type, parts: Parts) -> Parts:
    if isinstance(type_, MemRefType):
        view = View.of(type_, parts)
        parts = view.descriptor(code) if abi == "mlir" else view.parts
        return [parts[field.part] for field in memref_fields(abi, type_)]
    return _converted(code, type_, parts, field_types(abi, type_))


def from_fields(code: Code, abi: AbiName, type_: Type, fields: Parts) -> Parts:
    if not isinstance(type_, MemRefType):
        return _converted(code, type_, fields, part_types(type_))
    if abi == "mlir":
        return View.from_descriptor(code, type_, fields).parts
    parts = [fields[0], fields[0], *[index(0)] * (1 + 2 * type_.rank)]
    for field, value in zip(memref_fields(abi, type_), fields, strict=True):
        parts[field.part] = value
    view = View.of(type_, parts)
    if abi == "bare" and type_.layout is None:
        view = view._replace(strides=row_major(code, view.sizes))
    return view.parts


def _converted(code: Code, type_: Type, values: Parts, types: Sequence[str]) -> Parts:
    if isinstance(type_, IntegerType):
        return [code.resize(values[0], types[0], is_signed_in_c(type_))]
    pairs = zip(values, types, strict=True)
    return [code.cast("bitcast", value, element_of(wanted)) for value, wanted in pairs]
