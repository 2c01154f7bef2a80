"""Lowers `vector.mask`: an access takes the mask itself, and a reduction gets neutral lanes."""

from __future__ import annotations

from pyopt.dialects import arith, vector
from pyopt.dialects.vector import shape_of
from pyopt.ir import Builder, Operation, Rewriter, Value, VectorType, element_type
from pyopt.lowering.vectors.reductions import product, promoted
from pyopt.lowering.vectors.rows import spread
from pyopt.passes import CompileOptions, register_pass


@register_pass("lower-vector-mask")
def lower_vector_mask(root: Operation, options: CompileOptions) -> None:
    """Move the mask of each `vector.mask` into the op inside it."""
    for op in root.find(vector.MaskOp):
        r, masked = Rewriter.before(op), op.masked_op
        results = r.inline_body(op.region.entry)
        if op.passthru is not None:
            results = [r.value(arith.SelectOp(op.mask, results[0], op.passthru))]
        mask = op.mask
        r.replace(op, results)
        if masked is not None:
            _apply(Rewriter.before(masked), masked, mask)


def neutral_outside(b: Builder, mask: Value, terms: Value, kind: str) -> Value:
    """`terms`, with what a reduction of this kind ignores wherever `mask` is false."""
    combiner = vector.combiner_of(kind, terms.type)
    identity = arith.identity_of(combiner, terms.type) if combiner else None
    assert identity is not None
    return b.value(arith.SelectOp(mask, terms, b.value(arith.ConstantOp(identity))))


def _apply(r: Rewriter, op: Operation, mask: Value) -> None:
    match op:
        case vector.TransferOp() | vector.GatherOp():
            op.mask = mask if op.mask is None else r.value(arith.AndIOp(op.mask, mask))
        case vector.ReductionOp() | vector.MultiDimReductionOp():
            op.check_kind()
            op.set_operands([neutral_outside(r, mask, op.operands[0], op.kind), *op.operands[1:]])
        case vector.OuterProductOp(acc=Value() as acc):
            r.replace(op, arith.SelectOp(mask, r.clone(op).result, acc))
        case vector.ContractionOp():
            r.replace(op, _as_reduction(r, op, mask))


def _as_reduction(b: Builder, op: vector.ContractionOp, mask: Value) -> Value:
    """Over all the iterators, of which those of the result come first."""
    *factors, kept = op.iterators
    order = [*kept, *(it for it in sorted(op.extents) if it not in kept)]
    shape = tuple(op.extents[it] for it in order)

    def everywhere(value: Value, iterators: tuple[int, ...]) -> Value:
        type_ = VectorType(shape, element_type(value.type))
        return spread(b, value, list(map(order.index, iterators)), type_)

    pairs = zip((op.lhs, op.rhs), factors, strict=True)
    terms = product(b, [everywhere(promoted(b, op, value), its) for value, its in pairs])
    mask = everywhere(mask, tuple(range(len(shape_of(mask)))))
    terms = neutral_outside(b, mask, terms, op.kind)
    return b.value(vector.MultiDimReductionOp(op.kind, terms, op.acc, range(len(kept), len(order))))
