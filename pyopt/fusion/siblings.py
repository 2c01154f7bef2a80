"""Makes one op with several results of ops that pass over the same tensor."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.dialects import linalg, tensor
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.tensor.sizes import empty_of
from pyopt.fusion.destinations import without_unused_results
from pyopt.fusion.generics import (
    MappedOperand,
    copy_body,
    is_one_to_one,
    mapped_operands,
    may_rewrite,
    new_generic,
)
from pyopt.ir import FloatType, Operation, Rewriter, TensorType, Value, has_no_effect
from pyopt.passes import CompileOptions, register_pass
from pyopt.target.costs import element_bytes
from pyopt.tiling.interface import Refusal
from pyopt.tiling.motion import bring_together

_LOOK_BACK = 48  # ops
_MOST_OPERANDS = 12  # more streams outrun the prefetchers and the registers
_MOST_OPS = 160  # in a body


@register_pass("linalg-fuse-siblings")
def fuse_siblings(root: Operation, options: CompileOptions) -> None:
    """Merge linalg ops that read or write the same tensor element by element."""
    for op in root.find(linalg.StructuredOp):
        merged: linalg.StructuredOp | None = op if op.parent and _may_merge(op) else None
        while merged is not None:
            last = merged
            merged = next(filter(None, (_merged(first, last) for first in _partners(last))), None)


def _may_merge(op: linalg.StructuredOp) -> bool:
    """What gathers or transposes needs a schedule of its own."""
    if not may_rewrite(op) or not has_no_effect(op) or op.find(tensor.ExtractOp):
        return False
    positions = [map_.dim_positions for map_ in op.indexing_maps]
    return all(dims is not None and list(dims) == sorted(dims) for dims in positions)


def _streams(op: linalg.StructuredOp) -> set[Value]:
    """The tensors of which it reads or makes one element at each point."""
    maps = op.indexing_maps
    read = {v for n, v in enumerate(op.operands) if op.reads(n) and is_one_to_one(maps[n])}
    return read | {v for v in op.results if is_one_to_one(maps[op.num_inputs + v.index])}


def _widest(op: linalg.StructuredOp) -> int:
    """Which decides the number of lanes."""
    values = (*op.body.arguments, *(result for inner in op.body.ops for result in inner.results))
    return max((element_bytes(v.type) for v in values if isinstance(v.type, FloatType)), default=0)


def _partners(op: linalg.StructuredOp) -> Iterator[linalg.StructuredOp]:
    streams, other = _streams(op), op.prev
    for _ in range(_LOOK_BACK):
        if other is None:
            return
        is_related = not streams.isdisjoint((*other.operands, *other.results))
        if is_related and isinstance(other, linalg.StructuredOp) and _are_alike(other, op):
            yield other
        other = other.prev


def _are_alike(first: linalg.StructuredOp, second: linalg.StructuredOp) -> bool:
    if not _may_merge(first) or _widest(first) != _widest(second):
        return False
    ours, theirs = _streams(first), _streams(second)
    operands = {*first.inputs, *second.inputs, *first.results, *second.results}
    if ours.isdisjoint(theirs) or len(operands) > _MOST_OPERANDS:
        return False
    if len(first.body.ops) + len(second.body.ops) > _MOST_OPS:
        return False
    # A total is not ready before the end, and an element only at its own point.
    return all(
        value in ours and is_one_to_one(map_)
        for value, map_ in mapped_operands(second)
        if value.defining_op is first
    )


def _merged(first: linalg.StructuredOp, second: linalg.StructuredOp) -> linalg.GenericOp | None:
    try:
        bring_together(first, second)
    except Refusal:
        return None
    r = Rewriter.before(second)
    inputs: dict[MappedOperand, None] = {}
    outputs: list[MappedOperand] = []
    for op in (first, second):
        operands = mapped_operands(op)
        inputs |= {each: None for each in operands[: op.num_inputs] if each[0] not in first.results}
        for value, map_ in operands[op.num_inputs :]:
            if value in first.results:
                value = empty_of(r, value.type_as(TensorType), sizes_of(r, _start_of(first, value)))
            outputs.append((value, map_))
    new = new_generic(r, list(inputs), outputs)
    inside, arguments = r.at(new.body), iter(new.body.arguments)
    given = dict(zip(inputs, arguments, strict=False))
    made: dict[Value, Value] = {}
    for op in (first, second):
        elements: dict[Value, Value] = {}
        for argument, operand in zip(op.body.arguments, mapped_operands(op), strict=True):
            own = next(arguments) if argument.index >= op.num_inputs else given.get(operand)
            elements[argument] = made.get(operand[0]) or own or argument
        made |= zip(op.results, copy_body(inside, op, elements, None), strict=True)
    inside.insert(linalg.YieldOp(made.values()))
    r.replace(second, new.results[len(first.results) :])
    r.replace(first, new.results[: len(new.results) - len(second.results)])
    return without_unused_results(new, Rewriter.before(new)) or new


def _start_of(op: linalg.StructuredOp, result: Value) -> Value:
    return op.outputs[op.results.index(result)]
