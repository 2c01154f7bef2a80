"""Spares the writing of destinations that nobody reads, and the copying of constant ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice

from pyopt.build.values import filled_tensor
from pyopt.dialects import arith, linalg, tensor
from pyopt.dialects.linalg.patterns.fills import are_apart
from pyopt.dialects.tensor.sizes import empty_of, stated_sizes
from pyopt.fusion.generics import mapped_operands, may_rewrite, new_generic, sized_loops
from pyopt.fusion.patterns import spares_movement
from pyopt.ir import (
    Operation,
    Rewriter,
    TensorType,
    Value,
    constant_value,
    has_no_effect,
    splat_scalar,
    static_product,
)

_LOOK_BACK = 128  # insertions


@spares_movement(linalg.GenericOp)
def recognize_fill(op: linalg.GenericOp, r: Rewriter) -> bool:
    if op.body.first is not op.body.last or len(op.results) != 1 or not may_rewrite(op):
        return False
    (value,) = op.body.terminator.operands
    if value.block is op.body or not op.overwrites(op.num_inputs):
        return False
    r.replace(op, linalg.FillOp(value, op.outputs[0]))
    return True


@spares_movement(linalg.StructuredOp, tensor.InsertSliceOp)
def fill_for_splat(op: linalg.StructuredOp | tensor.InsertSliceOp, r: Rewriter) -> bool:
    """A constant cannot be updated in place, and a fill is cheaper than its copy."""
    for number in op.destination_indices:
        type_ = op.operands[number].type
        splat = splat_scalar(constant_value(op.operands[number]))
        if splat is not None and isinstance(type_, TensorType) and type_.encoding is None:
            filled = filled_tensor(r, type_.static_shape, r.value(arith.ConstantOp(splat)))
            with r.modifying(op):
                op.set_operand(number, filled)
            return True
    return False


@spares_movement(linalg.GenericOp)
def drop_unused_results(op: linalg.GenericOp, r: Rewriter) -> bool:
    """Such as the position that comes with each maximum."""
    return without_unused_results(op, r) is not None


def without_unused_results(op: linalg.GenericOp, r: Rewriter) -> linalg.GenericOp | None:
    used = [result.index for result in op.results if result.users]
    if len(used) in (0, len(op.results)) or not may_rewrite(op):
        return None
    yielded, arguments = op.body.terminator.operands, op.body.arguments[op.num_inputs :]
    needed = {yielded[number] for number in used}
    steps: list[Operation] = []
    for inner in reversed(op.body.ops[:-1]):
        if not has_no_effect(inner) or not needed.isdisjoint(inner.results):
            steps.insert(0, inner)
            needed.update(value for nested in inner.walk() for value in nested.operands)
    operands = mapped_operands(op)
    inputs, outputs = operands[: op.num_inputs], [operands[op.num_inputs + n] for n in used]
    if any(argument in needed for n, argument in enumerate(arguments) if n not in used):
        return None
    if len(sized_loops([*inputs, *outputs])) < op.num_loops:
        return None
    new = new_generic(r, inputs, outputs)
    kept = [*op.body.arguments[: op.num_inputs], *(arguments[number] for number in used)]
    inside, copies = r.at(new.body), dict[Value, Value](zip(kept, new.body.arguments, strict=True))
    for inner in steps:
        inside.clone(inner, copies)
    inside.insert(linalg.YieldOp(copies.get(yielded[n], yielded[n]) for n in used))
    results = dict(zip(used, new.results, strict=True))
    r.replace(op, [results.get(number, output) for number, output in enumerate(op.outputs)])
    return new


def _insertions_into(whole: Value) -> Iterator[tensor.InsertSliceOp]:
    """The latest first."""
    while insertion := whole.defined_by(tensor.InsertSliceOp):
        yield insertion
        whole = insertion.dest


@spares_movement(tensor.ExtractSliceOp)
def slice_of_fill(op: tensor.ExtractSliceOp, r: Rewriter) -> bool:
    """Also past insertions elsewhere, which is how the adjoints of slices add up."""
    whole = op.source
    for insertion in islice(_insertions_into(whole), _LOOK_BACK):
        if not are_apart(insertion.slice, op.slice):
            return False
        whole = insertion.dest
    fill = whole.defined_by(linalg.FillOp)
    if fill is None or not fill.output.defined_by(tensor.EmptyOp):
        return False
    empty = empty_of(r, op.result.type_as(TensorType), stated_sizes(op.result) or [])
    r.replace(op, linalg.FillOp(fill.value, empty))
    return True


@spares_movement(tensor.InsertSliceOp)
def drop_covered_fill(op: tensor.InsertSliceOp, r: Rewriter) -> bool:
    chain = list(islice(_insertions_into(op.result), _LOOK_BACK))
    fill = chain[-1].dest.defined_by(linalg.FillOp)
    if fill is None or not all(earlier.result.has_one_use for earlier in chain[1:]):
        return False
    counts = [static_product(insertion.static_sizes) for insertion in chain]
    total = static_product(op.result.type_as(TensorType).shape)
    if None in counts or sum(filter(None, counts)) != total:
        return False
    if not all(are_apart(a.slice, b.slice) for a, b in combinations(chain, 2)):
        return False
    if any(stride in (0, None) for insertion in chain for stride in insertion.static_strides):
        return False
    with r.modifying(chain[-1]):
        chain[-1].dest = fill.output
    return True
