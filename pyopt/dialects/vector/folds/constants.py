"""Folds of vector ops whose result is a constant."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from pyopt.dialects import ub, vector
from pyopt.dialects.arith.folds.constants import bits_of, scalar_from_raw
from pyopt.dialects.vector import shape_of
from pyopt.dialects.vector.origins import Part, is_fixed, linearize, origins, positions
from pyopt.ir import (
    CHANGED_IN_PLACE,
    Attribute,
    DenseElementsAttr,
    FoldResult,
    Mixed,
    Operation,
    ScalarAttr,
    Type,
    Value,
    VectorType,
    as_static,
    bit_width,
    constant_int,
    constant_value,
    folds,
    number_attr,
    splat_scalar,
)

# A fold spells out at most this many elements more than its operands do.
_MOST_NEW_ELEMENTS = 256

_REARRANGING = (
    *(vector.ExtractOp, vector.InsertOp, vector.ExtractStridedSliceOp, vector.InsertStridedSliceOp),
    *(vector.TransposeOp, vector.BroadcastOp, vector.ShapeCastOp, vector.ShuffleOp),
    vector.FromElementsOp,
)


def data_operands(op: Operation) -> Sequence[Value]:
    """Those that hold elements, and not positions."""
    count = len(op.dynamic_position) if isinstance(op, vector.Positioned) else 0
    return op.operands[: len(op.operands) - count]


def _of_type(type_: Type, elements: Sequence[ScalarAttr]) -> Attribute:
    return DenseElementsAttr.of(type_, elements) if isinstance(type_, VectorType) else elements[0]


def _element(part: Part | None) -> ScalarAttr | None:
    constant = part and constant_value(part.value)
    if part and isinstance(constant, DenseElementsAttr):
        return constant.element_at(linearize(part.position, shape_of(part.value)))
    return splat_scalar(constant)


@folds(vector.Positioned)
def use_constant_indices(op: vector.Positioned) -> FoldResult:
    whole = op.operands[0] if isinstance(op, vector.ExtractOp) else op.result

    def static(index: Mixed, size: int) -> Mixed:
        known = constant_int(index)
        return known if known is not None and vector.POISON_INDEX <= known < size else index

    position = list(map(static, op.position, shape_of(whole)))
    if vector.POISON_INDEX in position:
        return ub.POISON
    if position == op.position:
        return None
    op.position = position
    return CHANGED_IN_PLACE


@folds(*_REARRANGING)
def rearrange_constants(op: Operation) -> FoldResult:
    constants, type_ = list(map(constant_value, data_operands(op))), op.result.type
    if isinstance(op, vector.ShuffleOp) or {*constants} == {ub.POISON}:
        constants = [constant for constant in constants if constant is not ub.POISON]
    if not constants:
        return ub.POISON
    if not all(isinstance(c, ScalarAttr | DenseElementsAttr) for c in constants):
        return None
    splat, *others = {splat_scalar(constant) for constant in constants}
    if splat is not None and not others:
        return _of_type(type_, [splat])
    spelled = sum(len(c.data) if isinstance(c, DenseElementsAttr) else 1 for c in constants)
    shape, origin = shape_of(op.result), origins.get(op)
    if prod(shape) > spelled + _MOST_NEW_ELEMENTS or not is_fixed(op.result):
        return None
    assert origin is not None
    found = [_element(origin(op, position)) for position in positions(shape)]
    if None in found and not isinstance(op, vector.ShuffleOp):
        return None
    filler = next(filter(None, found), None)  # any value will do for a poison element
    return ub.POISON if filler is None else _of_type(type_, [e or filler for e in found])


@folds(vector.BitCastOp)
def reinterpret_splat(op: vector.BitCastOp) -> FoldResult:
    splat, target = splat_scalar(constant_value(op.source)), vector.type_of(op.result)
    if splat is None or not splat.type.width or bit_width(target.element) % splat.type.width:
        return None
    shifts = range(0, bit_width(target.element), splat.type.width)
    repeated = sum(bits_of(splat) << shift for shift in shifts)
    return _of_type(target, [scalar_from_raw(target.element, repeated)])


@folds(vector.ConstantMaskOp)
def fold_uniform_mask(op: vector.ConstantMaskOp) -> FoldResult:
    is_full = op.mask_dim_sizes == (shape_of(op.result) or (1,))
    return number_attr(op.result.type, is_full) if is_full or 0 in op.mask_dim_sizes else None


def mask_bounds(mask: Value) -> list[Mixed] | None:
    """The bound of each dimension, if `mask` is made from such bounds."""
    match op := mask.defining_op:
        case vector.ConstantMaskOp():
            return list(op.mask_dim_sizes)
        case vector.CreateMaskOp():
            return list(map(as_static, op.bounds))
    return None


def uniform_truth(mask: Value) -> bool | None:
    """The value of every element of `mask`, if that is known."""
    if (bounds := mask_bounds(mask)) is None:
        known = constant_int(mask)
        return None if known is None else bool(known)
    if any(isinstance(bound, int) and bound <= 0 for bound in bounds):
        return False
    pairs = zip(bounds, shape_of(mask) or (1,), strict=True)
    is_full = all(isinstance(bound, int) and bound >= size for bound, size in pairs)
    return True if is_full and is_fixed(mask) else None
