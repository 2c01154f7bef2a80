"""Lays constant weights out at compile time, in the order in which their contraction reads them."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith, linalg
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.linalg.structured import element_of, shape_of
from pyopt.fusion.generics import (
    inverse,
    is_transpose,
    mapped_operands,
    may_rewrite,
    rebuilt,
    sized_loops,
)
from pyopt.fusion.patterns import spares_movement
from pyopt.fusion.reshapes import split_loops
from pyopt.ir import (
    AffineDim,
    AffineMap,
    DenseElementsAttr,
    DenseResourceAttr,
    Operation,
    Rewriter,
    TensorType,
    Value,
    constant_value,
)
from pyopt.ir.attributes.packed import FEWEST_PACKED, PackedElements, packing_code
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.dead_ops import erase_dead_ops
from pyopt.target.costs import element_bytes
from pyopt.target.selection import target_of
from pyopt.tiling.costs import is_contraction

_VECTORS_IN_A_PANEL = 2


def _bytes_of(value: Value) -> bytes | None:
    """Of a large constant of machine numbers."""
    constant = constant_value(value)
    if not isinstance(constant, DenseElementsAttr | DenseResourceAttr):
        return None
    is_splat = isinstance(constant, DenseElementsAttr) and constant.is_splat
    is_large = constant.type.num_elements >= FEWEST_PACKED and not is_splat
    return constant.to_bytes() if is_large and packing_code(constant.type.element) else None


def _permuted(value: Value, shape: Sequence[int], order: Sequence[int]) -> arith.ConstantOp:
    """The constant `value`, taken to have `shape`, with its dimensions in that order."""
    import numpy as np

    data, code = _bytes_of(value), packing_code(element_of(value))
    assert data is not None and code is not None
    array = np.frombuffer(data, code).reshape(shape).transpose(order)
    type_ = TensorType(array.shape, element_of(value))
    return arith.ConstantOp(DenseElementsAttr(type_, PackedElements(array.tobytes(), code)))


@spares_movement(linalg.StructuredOp)
def transpose_constant(op: linalg.StructuredOp, r: Rewriter) -> bool:
    if not is_transpose(op) or _bytes_of(source := op.operands[0]) is None:
        return False
    read, written = op.indexing_maps
    order = written.compose(inverse(read)).dim_positions or ()
    constant = r.value(_permuted(source, source.type_as(TensorType).static_shape, order))
    r.replace(op, cast_to(r, constant, op.result.type))
    return True


@register_pass("linalg-pack-weights")
def pack_weights(root: Operation, options: CompileOptions) -> None:
    """Store a contraction's constant operand in panels, which the scheduler then need not pack."""
    contractions = [op for op in root.find(linalg.StructuredOp) if is_contraction(op)]
    packed = [_pack(op, number, options) for op in contractions for number in _weight_of(op)]
    if any(packed):
        erase_dead_ops(root)


def _weight_of(op: linalg.StructuredOp) -> list[int]:
    """The number of a constant input, if it alone varies along the rows of the output."""
    maps = op.indexing_maps
    if not may_rewrite(op) or op.index_ops or not maps[-1].dim_positions:
        return []
    column = maps[-1].results[-1]
    along = [n for n in range(op.num_inputs) if any(column in e.walk() for e in maps[n].results)]
    is_plain = len(along) == 1 and maps[along[0]].dim_positions and op.outputs[0].defining_op
    return along if is_plain and _bytes_of(op.operands[along[0]]) is not None else []


def _pack(op: linalg.StructuredOp, number: int, options: CompileOptions) -> bool:
    weight, map_ = mapped_operands(op)[number]
    loops, column = map_.dim_positions or (), (op.indexing_maps[-1].dim_positions or ())[-1]
    shape, dim = list(weight.type_as(TensorType).static_shape), loops.index(column)
    lanes = target_of(options).vector_bytes // element_bytes(element_of(weight))
    panel = _VECTORS_IN_A_PANEL * lanes
    if shape[dim] % panel or shape[dim] != shape_of(op.outputs[0])[-1] or shape[dim] == panel:
        return False
    shape[dim : dim + 1] = parts = [shape[dim] // panel, panel]
    split = split_loops(Rewriter.before(op), op, {column: list(parts)})
    operands = mapped_operands(split)
    indices, kept = operands[number][1].results, sized_loops(operands[-1:])
    is_summed = [not (isinstance(e, AffineDim) and e.position in kept) for e in indices]
    order = sorted(range(len(shape)), key=lambda d: (d == dim + 1, is_summed[d]))
    r = Rewriter.before(split)
    read = AffineMap.of(split.num_loops, 0, (indices[d] for d in order))
    operands[number] = r.value(_permuted(weight, shape, order)), read
    r.replace(split, rebuilt(r, split, operands).results)
    return True
