"""At a width above one, the caller passes all lanes in one value; the rules take them apart."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.shadows import cast_like, is_table
from pyopt.build.accesses import copy_elements
from pyopt.build.buffers import allocate
from pyopt.build.values import typed_sizes
from pyopt.dialects import arith, bufferization, linalg, memref, tensor
from pyopt.dialects.enzyme import widened
from pyopt.dialects.slices import Slice
from pyopt.ir import (
    Builder,
    CompileError,
    IndexedAccess,
    MemRefType,
    Mixed,
    TensorType,
    Type,
    Value,
)

TAKE_ANY_LAYOUT = (
    IndexedAccess
    | linalg.StructuredOp
    | memref.DimOp
    | memref.CopyOp
    | bufferization.ToTensorOp
    | bufferization.MaterializeInDestinationOp
)


def lane_slice(lane: Mixed, sizes: Sequence[Mixed]) -> Slice:
    return Slice([lane, *[0] * len(sizes)], [1, *sizes], [1] * (len(sizes) + 1))


def lane_of(b: Builder, wide: Value, lane: Mixed, type_: Type) -> Value:
    """One of the derivatives of a `type_` that `wide` holds."""
    if not is_memref(wide) and not isinstance(type_, TensorType):
        return b.value(tensor.ExtractOp(wide, [arith.index_value(b, lane)]))
    slice_ = lane_slice(lane, typed_sizes(wide, b)[1:])
    if is_memref(wide):
        return b.value(memref.SubViewOp(wide, *slice_, dropped=[0]))
    return b.value(tensor.ExtractSliceOp(wide, slice_, type_))


def unpack(b: Builder, wide: Value, type_: Type, width: int) -> list[Value]:
    """The lanes of a tensor of tangents or seeds for a `type_`."""
    return [wide] if width == 1 else [lane_of(b, wide, n, type_) for n in range(width)]


def pack(b: Builder, lanes: Sequence[Value]) -> Value:
    first, width = lanes[0], len(lanes)
    if width == 1:
        return first
    if is_memref(first):
        raise CompileError(first.loc, "a memref result cannot have a width; pass it as an argument")
    if not isinstance(first.type, TensorType):
        return b.value(tensor.FromElementsOp(lanes, widened(first.type, width)))
    sizes = typed_sizes(first, b)
    wide = b.value(tensor.EmptyOp([width, *sizes], first.type.element))
    for number, lane in enumerate(lanes):
        wide = b.value(tensor.InsertSliceOp(lane, wide, lane_slice(number, sizes)))
    return wide


def shadow_lanes(
    start: Builder, end: Builder, wide: Value, primal: Value, width: int, on_device: bool
) -> list[Value]:
    """Rows of `wide`; or, where the type must be that of `primal`, copies that `end` puts back."""
    if width == 1:
        return [wide]
    if is_table(primal):
        raise CompileError(primal.loc, "a memref of memrefs cannot have a width")
    sizes = typed_sizes(wide, start)[1:]
    takes_any_layout = all(
        isinstance(user, TAKE_ANY_LAYOUT) and not any(map(is_table, user.operands))
        for user in primal.users
    )
    lanes = []
    for number in range(width):
        row = lane_of(start, wide, number, primal.type)
        if takes_any_layout:
            lanes.append(row)
            continue
        copy = allocate(start, sizes, primal.type_as(MemRefType).element)
        copy_elements(start, sizes, (row,), (copy,), on_device)
        lanes.append(cast_like(start, copy, primal))
        copy_elements(end, sizes, (copy,), (row,), on_device)
        end.insert(memref.DeallocOp(copy))
    return lanes
