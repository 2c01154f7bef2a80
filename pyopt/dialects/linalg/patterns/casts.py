"""Patterns that give linalg ops the most static types that are known for their operands."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import linalg, memref, tensor
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.linalg.structured import shape_of
from pyopt.dialects.memref.folds import better_typed_source
from pyopt.dialects.tensor.folds import before_cast
from pyopt.dialects.tensor.shapes import preserves_static_information
from pyopt.ir import (
    CompileError,
    DestinationStyle,
    Rewriter,
    Shape,
    TensorType,
    Type,
    Value,
    canonicalizes,
    split_mixed,
)
from pyopt.ir.verifier import verifiers_of

_ARRAY_OPS = (linalg.StructuredOp, linalg.RelayoutOp, linalg.SoftmaxOp)


def _copy_on(op: DestinationStyle, operands: Sequence[Value]) -> DestinationStyle:
    copy = linalg.with_operands(op, operands)
    if isinstance(copy, linalg.RelayoutOp):  # a tile size is static just where the type's is
        inner = shape_of(copy.packed)[len(copy.outer_order) :]
        tiles = (size or tile for size, tile in zip(inner, copy.tiles, strict=True))
        copy.static_inner_tiles, dynamic = split_mixed(tiles)
        copy.schema.operands[-1].assign(copy, dynamic)
    return copy


def _stays_valid(op: DestinationStyle, types: Sequence[Type]) -> bool:
    """Better types can break the rules of an op that wants equal shapes, or that never runs."""
    pairs = zip(op.operands, types, strict=True)
    copy = _copy_on(op, [old if old.type is type_ else Value(type_) for old, type_ in pairs])
    try:
        for check in verifiers_of(type(copy)):
            check(copy)
    except CompileError:
        return False
    finally:
        copy.erase()
    return True


def _retype(
    op: DestinationStyle, rewriter: Rewriter, operands: Sequence[Value], types: Sequence[Type]
) -> bool:
    """Runs `op` on `operands` cast to `types`. Its users see the types that they saw."""
    if tuple(types) == op.operand_types or not _stays_valid(op, types):
        return False
    operands = [cast_to(rewriter, *pair) for pair in zip(operands, types, strict=True)]
    new = rewriter.insert(_copy_on(op, operands))
    results = zip(new.results, op.result_types, strict=True)
    rewriter.replace(op, [cast_to(rewriter, *pair) for pair in results])
    return True


def _before_cast(value: Value) -> Value:
    if value.defined_by(memref.CastOp):
        return better_typed_source(value) or value
    return before_cast(value)


@canonicalizes(*_ARRAY_OPS)
def absorb_operand_casts(op: DestinationStyle, rewriter: Rewriter) -> bool:
    operands = list(map(_before_cast, op.operands))
    return _retype(op, rewriter, operands, [value.type for value in operands])


@canonicalizes(tensor.CastOp)
def absorb_result_cast(cast: tensor.CastOp, rewriter: Rewriter) -> bool:
    """A cast in another block may not run, and so says nothing about the result."""
    op, type_ = cast.source.defined_by(linalg.StructuredOp), cast.result.type
    if op is None or op.block is not cast.block:
        return False
    if not preserves_static_information(cast.source.type, type_):
        return False
    types = list(op.operand_types)
    types[op.num_inputs + list[Value](op.results).index(cast.source)] = type_
    return _retype(op, rewriter.at_op(op), op.operands, types)


def _with_shapes(op: DestinationStyle, rewriter: Rewriter, shapes: Sequence[Shape]) -> bool:
    """`shapes` are for the leading operands."""
    types = list(op.operand_types)
    for number, shape in enumerate(shapes):
        if isinstance(type_ := types[number], TensorType):
            types[number] = type_.replace(shape=shape)
    return _retype(op, rewriter, op.operands, types)


@canonicalizes(linalg.StructuredOp)
def share_static_sizes(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    if not op.results or all(None not in shape_of(value) for value in op.operands):
        return False
    positions = [map_.dim_positions for map_ in op.indexing_maps]
    if None in positions:
        return False
    ranges = op.static_loop_ranges
    shapes = [
        tuple(
            ranges[loop] if size is None else size
            for size, loop in zip(shape, loops or (), strict=True)
        )
        for shape, loops in zip(map(shape_of, op.operands), positions, strict=True)
    ]
    return _with_shapes(op, rewriter, shapes)


@canonicalizes(linalg.RelayoutOp)
def share_untiled_sizes(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    plain, packed = list(shape_of(op.plain)), list(shape_of(op.packed))
    for outer, dim in enumerate(op.outer_order):
        if dim not in op.inner_dims_pos and None in (plain[dim], packed[outer]):
            plain[dim] = packed[outer] = packed[outer] if plain[dim] is None else plain[dim]
    shapes = [tuple(plain), tuple(packed)]
    return _with_shapes(op, rewriter, shapes if isinstance(op, linalg.PackOp) else shapes[::-1])
