"""Questions about a structured op, and a way to make it anew over other loops and operands."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects import affine, linalg
from pyopt.dialects.linalg.generic import MEMOIZED_MAPS
from pyopt.dialects.linalg.primitives import inverse_permutation
from pyopt.ir import AffineDim, AffineMap, Builder, Operation, TensorType, Value

# An operand, and the map from the loops to its indices.
MappedOperand = tuple[Value, AffineMap]


def mapped_operands(op: linalg.StructuredOp) -> list[MappedOperand]:
    return list(zip(op.operands, op.indexing_maps, strict=True))


def is_one_to_one(map_: AffineMap) -> bool:
    """Whether each point of the loops has an element to itself, and each element a point."""
    return map_.dim_positions is not None and len(map_.results) == map_.num_dims


def inverse(map_: AffineMap) -> AffineMap:
    """Of one that is one to one."""
    return AffineMap.projection(map_.num_dims, inverse_permutation(map_.dim_positions or ()))


def sized_loops(operands: Iterable[MappedOperand]) -> set[int]:
    return {e.position for _, map_ in operands for e in map_.results if isinstance(e, AffineDim)}


def is_marked(op: Operation) -> bool:
    return bool(op.discardable_attributes.keys() - {MEMOIZED_MAPS})


def may_rewrite(op: Operation | None) -> bool:
    """Whether it is a structured op on ordinary tensors, with no mark that would be lost."""
    if not isinstance(op, linalg.StructuredOp) or isinstance(op, linalg.FillOp) or not op.results:
        return False
    tensors = (type_ for type_ in op.operand_types if isinstance(type_, TensorType))
    return not is_marked(op) and all(t.encoding is None and 0 not in t.shape for t in tensors)


def is_one_pass(op: linalg.StructuredOp) -> bool:
    """Whether it does no more than pass over an operand, unlike a contraction or a window."""
    return any(map(is_one_to_one, op.indexing_maps))


def is_move(op: Operation | None) -> bool:
    """Whether it is a transpose or a broadcast of a tensor, however it is spelled."""
    if not isinstance(op, linalg.StructuredOp) or len(op.operands) != 2 or not may_rewrite(op):
        return False
    if op.body.first is not op.body.last or op.num_inputs != 1:
        return False
    source, result = op.indexing_maps
    is_copied = op.body.terminator.operands[0] is op.body.arguments[0]
    is_copied &= isinstance(op.operands[0].type, TensorType)
    return is_copied and source.dim_positions is not None and is_one_to_one(result)


def is_transpose(op: Operation | None) -> bool:
    if not isinstance(op, linalg.StructuredOp):
        return False
    return is_move(op) and is_one_to_one(op.indexing_maps[0])


def iterators_for(outputs: Sequence[MappedOperand]) -> list[str]:
    """A loop is parallel if it is an index of every output."""
    parallel = set.intersection(*(sized_loops([output]) for output in outputs))
    loops = range(outputs[0][1].num_dims)
    return [linalg.PARALLEL if loop in parallel else linalg.REDUCTION for loop in loops]


def new_generic(
    b: Builder, inputs: Sequence[MappedOperand], outputs: Sequence[MappedOperand]
) -> linalg.GenericOp:
    """With an empty body."""
    maps = [map_ for _, map_ in (*inputs, *outputs)]
    values = [value for value, _ in inputs], [value for value, _ in outputs]
    return b.insert(linalg.GenericOp(*values, maps, iterators_for(outputs)))


def copy_body(
    b: Builder, op: linalg.StructuredOp, elements: dict[Value, Value], to_loops: AffineMap | None
) -> list[Value]:
    """Gives what it yields. `to_loops` maps the loops around `b` to those of `op`."""
    for inner in op.body.ops[:-1]:
        if isinstance(inner, linalg.IndexOp) and to_loops is not None:
            counters = [b.value(linalg.IndexOp(dim)) for dim in range(to_loops.num_dims)]
            counter = to_loops.with_results([to_loops.results[inner.dim]])
            elements[inner.result] = b.folded(affine.ApplyOp(counter, counters))
        else:
            b.clone(inner, elements)
    return [elements.get(value, value) for value in op.body.terminator.operands]


def rebuilt(
    b: Builder,
    op: linalg.StructuredOp,
    operands: Sequence[MappedOperand],
    to_loops: AffineMap | None = None,
) -> linalg.GenericOp:
    """A generic op with the body of `op`."""
    new = new_generic(b, operands[: op.num_inputs], operands[op.num_inputs :])
    new.loc, inside = op.loc, b.at(new.body)
    elements = dict[Value, Value](zip(op.body.arguments, new.body.arguments, strict=True))
    inside.insert(linalg.YieldOp(copy_body(inside, op, elements, to_loops)))
    return new


def drop_unread_inputs(op: linalg.GenericOp) -> None:
    """But for those that give a loop its size."""
    operands = mapped_operands(op)
    for number in reversed(range(op.num_inputs)):
        others = [*operands[:number], *operands[number + 1 :]]
        if not op.reads(number) and len(sized_loops(others)) == op.num_loops:
            operands = others
            op.body.erase_arguments([number])
            op.ins = [value for value, _ in others[: op.num_inputs - 1]]
            op.stated_maps = tuple(map_ for _, map_ in others)
