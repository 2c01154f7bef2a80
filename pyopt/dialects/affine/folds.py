"""Folds of the affine dialect."""

from __future__ import annotations

from pyopt.dialects import affine, memref
from pyopt.dialects.affine.indices import MapOp
from pyopt.dialects.memref.folds import better_typed_source
from pyopt.dialects.slices import row_major_position
from pyopt.ir import (
    CHANGED_IN_PLACE,
    INDEX,
    AffineDim,
    DenseElementsAttr,
    FoldResult,
    IntegerAttr,
    Symbols,
    as_static,
    constant_int,
    folds,
    split_mixed,
)

BasisOp = affine.DelinearizeIndexOp | affine.LinearizeIndexOp


@folds(MapOp)
def fold_map(op: MapOp) -> FoldResult:
    if op.map.num_dims == 1 and op.map.is_identity:
        return op.operands[0]
    known = [constant_int(value) for value in op.operands]
    inputs = [AffineDim(index) if value is None else value for index, value in enumerate(known)]
    results = op.map.with_results(op.map.apply(inputs))
    if (values := results.constant_results) is not None:
        return IntegerAttr(INDEX, max(values) if isinstance(op, affine.MaxOp) else min(values))
    match results.results:
        case [AffineDim(position)]:
            return op.operands[position]
    return None


@folds(affine.AffineAccess)
def fold_cast_into_access(op: affine.AffineAccess) -> FoldResult:
    if (source := better_typed_source(op.memref)) is None:
        return None
    op.memref = source
    return CHANGED_IN_PLACE


@folds(affine.LoadOp)
def fold_load_of_constant(op: affine.LoadOp) -> FoldResult:
    source = op.memref.defined_by(memref.GetGlobalOp)
    definition = None if source is None else Symbols().lookup(source, source.global_name)
    if not isinstance(definition, memref.GlobalOp) or not definition.constant:
        return None
    data = definition.initial_value
    if not isinstance(data, DenseElementsAttr) or not data.is_numeric:
        return None
    if data.is_splat:
        return data.element_at(0)
    if (position := op.map.constant_results) is None:
        return None
    flat = row_major_position(position, data.type.shape)
    return None if flat is None else data.element_at(flat)


@folds(affine.DelinearizeIndexOp, affine.LinearizeIndexOp)
def fold_constant_basis(op: BasisOp) -> FoldResult:
    # A radix that is not positive may not be static, and is harmless where it is never run.
    basis = [radix if (constant_int(radix) or 0) <= 0 else as_static(radix) for radix in op.basis]
    if basis == op.basis:
        return None
    op.static_basis, op.dynamic_basis = split_mixed(basis)
    return CHANGED_IN_PLACE


@folds(affine.DelinearizeIndexOp)
def fold_delinearize(op: affine.DelinearizeIndexOp) -> FoldResult:
    if len(op.results) == 1:
        return op.linear_index
    rest, digits = constant_int(op.linear_index), []
    if rest is None or not op.results:
        return None
    for radix in reversed(op.effective_basis):
        if not isinstance(radix, int):
            return None
        rest, digit = divmod(rest, radix)
        digits.append(digit)
    return [IntegerAttr(INDEX, digit) for digit in (rest, *reversed(digits))]


@folds(affine.LinearizeIndexOp)
def fold_linearize(op: affine.LinearizeIndexOp) -> FoldResult:
    if len(op.multi_index) == 1:
        return op.multi_index[0]
    total = 0
    for digit, radix in zip(map(constant_int, op.multi_index), op.padded_basis, strict=True):
        if digit is None or (total and not isinstance(radix, int)):
            return None
        total = (total * radix if isinstance(radix, int) else 0) + digit
    return IntegerAttr(INDEX, total)
