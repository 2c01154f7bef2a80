"""Rewrites other ops as `linalg.generic`: named linalg ops, and arithmetic on tensors."""

from __future__ import annotations

from pyopt.dialects import linalg
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.tensor.patterns.updates import Update, choose_only_what_changes
from pyopt.dialects.tensor.sizes import empty_of
from pyopt.ir import (
    ANY_TENSOR,
    AffineMap,
    Builder,
    Elementwise,
    Operation,
    Rewriter,
    TensorType,
    Type,
    Value,
    element_type,
)
from pyopt.passes import CompileOptions, register_pass


def generalize(op: linalg.StructuredOp) -> linalg.GenericOp:
    """Replaces `op` by the generic op that does the same."""
    if isinstance(op, linalg.GenericOp):
        return op
    generic = linalg.GenericOp(op.inputs, op.outputs, op.indexing_maps, op.iterator_types)
    generic.inherit_attributes(op)
    rewriter = Rewriter.before(op)
    rewriter.at(generic.body).splice(op.body, generic.body.arguments)
    rewriter.replace(op, generic)
    return generic


@register_pass("linalg-generalize-named-ops")
def generalize_named_ops(root: Operation, options: CompileOptions) -> None:
    """Rewrite each structured linalg op as `linalg.generic`."""
    for op in root.find(linalg.StructuredOp):
        generalize(op)


def _destination(b: Builder, type_: Type, arrays: list[Value]) -> Value:
    """An operand of that type, so that the op may work in place; else a new tensor."""
    if same := [array for array in arrays if array.type is type_]:
        return same[0]
    assert isinstance(type_, TensorType)
    return empty_of(b, type_, sizes_of(b, arrays[0]))


def convert_elementwise(op: Operation) -> linalg.GenericOp:
    rewriter = Rewriter.before(op)
    arrays = [value for value in op.operands if isinstance(value.type, TensorType)]
    outputs = [_destination(rewriter, type_, arrays) for type_ in op.result_types]
    rank = arrays[0].type_as(TensorType).rank
    maps = [
        AffineMap.projection(rank, range(rank) if isinstance(value.type, TensorType) else ())
        for value in (*op.operands, *outputs)
    ]
    generic = linalg.GenericOp(op.operands, outputs, maps, [linalg.PARALLEL] * rank)
    inside = rewriter.at(generic.body)
    elements = generic.body.arguments[: len(op.operands)]
    scalar = inside.insert(op.recreate(elements, map(element_type, op.result_types)))
    inside.insert(linalg.YieldOp(scalar.results))
    rewriter.replace(op, generic)
    return generic


@register_pass("convert-elementwise-to-linalg")
def convert_elementwise_to_linalg(root: Operation, options: CompileOptions) -> None:
    """Rewrite arith and math ops on ranked tensors as `linalg.generic`."""
    for update in reversed(root.walk()):
        if isinstance(update, Update):  # while a choice of whole tensors can still be seen
            choose_only_what_changes(update, Rewriter.before(update))
    for op in root.find(Elementwise):
        tensors = [t for t in (*op.operand_types, *op.result_types) if isinstance(t, ANY_TENSOR)]
        if tensors and all(isinstance(type_, TensorType) for type_ in tensors):
            convert_elementwise(op)
