"""Spells Enzyme's ops on batches, its Jacobian and its atomics in the standard dialects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import inf, prod
from typing import Any

from pyopt.build.control import ForNest
from pyopt.build.values import filled_tensor, typed_sizes, zeros_like
from pyopt.dialects import affine, arith, cf, enzyme, func, linalg, memref, tensor
from pyopt.dialects.enzyme import atomics, batches
from pyopt.dialects.slices import Slice
from pyopt.ir import (
    Builder,
    Mixed,
    Operation,
    OpTable,
    Rewriter,
    Symbols,
    TensorType,
    Type,
    Value,
    element_type,
)
from pyopt.passes import CompileOptions, register_pass

_lowerings: OpTable[Callable[[Any, Rewriter], Sequence[Value]]] = OpTable()


def lower_auxiliary_ops(root: Operation, *classes: type[Operation]) -> None:
    """Those of `classes`; by default all."""
    for op in root.walk():
        if (lower := _lowerings.get(op)) and (not classes or isinstance(op, classes)):
            r = Rewriter.before(op)
            r.replace(op, lower(op, r))


@register_pass("enzyme-batch")
def lower_batches(root: Operation, options: CompileOptions) -> None:
    """Replace each enzyme.batch by loops that call its function."""
    lower_auxiliary_ops(root, batches.BatchOp)


@register_pass("enzyme-batch-to-tensor")
def lower_to_tensors(root: Operation, options: CompileOptions) -> None:
    """Replace enzyme.broadcast, enzyme.concat and enzyme.extract by ops on tensors."""
    lower_auxiliary_ops(root, batches.BroadcastOp, batches.ConcatOp, batches.ExtractOp)


@register_pass("lower-affine-atomic-rmw")
def lower_atomics(root: Operation, options: CompileOptions) -> None:
    """Replace Enzyme's atomic updates by memref.atomic_rmw."""
    lower_auxiliary_ops(root, atomics.AtomicUpdate)


def _sizes(b: Builder, value: Value) -> list[Mixed]:
    return typed_sizes(value, b) if isinstance(value.type, TensorType) else []


def _box(b: Builder, whole: Value, position: Sequence[Mixed], first: int) -> Slice:
    """What lies at `position` in the dimensions from `first` on."""
    sizes, last = _sizes(b, whole), first + len(position)
    offsets: list[Mixed] = [0] * len(sizes)
    offsets[first:last], sizes[first:last] = position, [1] * len(position)
    return Slice(offsets, sizes, [1] * len(sizes))


def _item(b: Builder, whole: Value, position: Sequence[Mixed], type_: Type) -> Value:
    if isinstance(type_, TensorType):
        return b.value(tensor.ExtractSliceOp(whole, _box(b, whole, position, 0), type_))
    return b.value(tensor.ExtractOp(whole, [arith.index_value(b, at) for at in position]))


def _with_item(
    b: Builder, whole: Value, position: Sequence[Mixed], item: Value, first: int = 0
) -> Value:
    if isinstance(item.type, TensorType):
        return b.value(tensor.InsertSliceOp(item, whole, _box(b, whole, position, first)))
    if not isinstance(whole.type, TensorType):
        return item
    return b.value(tensor.InsertOp(item, whole, [arith.index_value(b, at) for at in position]))


def _room(b: Builder, sizes: Sequence[Mixed], type_: Type) -> Value:
    if not isinstance(type_, TensorType):
        return arith.constant(b, type_, 0)
    return b.value(tensor.EmptyOp(sizes, type_.element))


@_lowerings(batches.ExtractOp)
def _extract(op: batches.ExtractOp, r: Rewriter) -> list[Value]:
    return [_item(r, op.input, [op.index], op.result.type)]


@_lowerings(batches.ConcatOp)
def _concat(op: batches.ConcatOp, r: Rewriter) -> list[Value]:
    whole = _room(r, [len(op.inputs), *_sizes(r, op.inputs[0])], op.result.type)
    for number, item in enumerate(op.inputs):
        whole = _with_item(r, whole, [number], item)
    return [whole]


@_lowerings(batches.BroadcastOp)
def _broadcast(op: batches.BroadcastOp, r: Rewriter) -> list[Value]:
    if not isinstance(op.input.type, TensorType):
        return [filled_tensor(r, op.shape, op.input)]
    room = _room(r, [*op.shape, *_sizes(r, op.input)], op.result.type)
    return [r.value(linalg.BroadcastOp(op.input, room, range(len(op.shape))))]


@_lowerings(batches.BatchOp)
def _batch(op: batches.BatchOp, r: Rewriter) -> Sequence[Value]:
    signature = func.find_function(op, op.fn, Symbols()).function_type

    def call(b: Builder, position: Sequence[Mixed]) -> Sequence[Value]:
        pairs = zip(op.inputs, signature.inputs, strict=True)
        items = [_item(b, whole, position, type_) for whole, type_ in pairs]
        return b.insert(func.CallOp(op.fn, items, signature.results)).results

    shapes: list[Sequence[Any]] = [batches.item_shape(type_) for type_ in signature.results]
    if is_dynamic := any(None in shape for shape in shapes):
        if not prod(op.batch_shape):
            raise op.error("has no item, from whose results it could take the dynamic sizes")
        shapes = [_sizes(r, result) for result in call(r, [0] * len(op.batch_shape))]
    pairs = zip(shapes, op.result_types, strict=True)
    rooms = [_room(r, [*op.batch_shape, *shape], type_) for shape, type_ in pairs]
    nest = ForNest(r, [(0, size, 1) for size in op.batch_shape], rooms)
    results = call(nest.b, nest.counters)
    for result, shape in zip(results, shapes, strict=True) if is_dynamic else ():
        for found, first in zip(_sizes(nest.b, result), shape, strict=True):
            if isinstance(found, Value):
                is_same = nest.b.value(arith.CmpIOp("eq", found, first))
                nest.b.insert(cf.AssertOp(is_same, "the items of a batch give unequal sizes"))
    updates = zip(nest.carried, results, strict=True)
    return nest.carry_on([_with_item(nest.b, whole, nest.counters, v) for whole, v in updates])


@_lowerings(atomics.AtomicUpdate)
def _atomic(op: atomics.AtomicUpdate, r: Rewriter) -> list[Value]:
    indices = affine.expand_map(r, op.position, op.indices)
    return [r.value(memref.AtomicRMWOp(op.kind, op.value, op.memref, indices))]


@_lowerings(enzyme.JacobianOp)
def _jacobian(op: enzyme.JacobianOp, r: Rewriter) -> list[Value]:
    """By rows in reverse mode, unless there are known to be fewer columns."""
    types = func.find_function(op, op.fn, Symbols()).function_type.results
    shapes: list[Any] = [batches.item_shape(type_) for type_ in types]
    values: Sequence[Value]  # of which only the sizes count
    if any(None in shape for shape in shapes):
        values = r.insert(func.CallOp(op.fn, op.inputs, types)).results
    else:
        values = [_room(r, *pair) for pair in zip(shapes, types, strict=True)]
    rows, columns = op.rows, op.columns
    sizes = {
        (i, j): [*_sizes(r, values[i]), *_sizes(r, op.inputs[j])] for i in rows for j in columns
    }
    blocks = {at: _room(r, sizes[at], t) for at, t in zip(sizes, op.result_types, strict=True)}
    is_forward = _count(op.inputs[j] for j in columns) < _count(values[i] for i in rows)
    for probed in columns if is_forward else rows:
        like = op.inputs[probed] if is_forward else values[probed]
        keys = [(i, probed) for i in rows] if is_forward else [(probed, j) for j in columns]
        nest = ForNest(r, [(0, size, 1) for size in _sizes(r, like)], [blocks[at] for at in keys])
        one = arith.constant(nest.b, element_type(like.type), 1)
        unit = _with_item(nest.b, zeros_like(nest.b, like), nest.counters, one)
        slopes = nest.b.insert(_probe(op, probed, unit, types, is_forward)).results
        filled = [
            _with_item(nest.b, block, nest.counters, slope, is_forward * len(_sizes(nest.b, slope)))
            for block, slope in zip(nest.carried, slopes, strict=True)
        ]
        blocks.update(zip(keys, nest.carry_on(filled), strict=True))
    return list(blocks.values())


def _count(values: Iterable[Value]) -> float:
    shapes = (batches.item_shape(value.type) for value in values)
    return sum(inf if None in shape else prod(size or 0 for size in shape) for shape in shapes)


def _probe(
    op: enzyme.JacobianOp, probed: int, unit: Value, types: Sequence[Type], is_forward: bool
) -> Operation:
    """The derivative that gives a column for one argument, or a row for one result."""

    def kinds(count: int, chosen: Sequence[int], kind: str, otherwise: str) -> list[str]:
        return [f"enzyme_{kind if number in chosen else otherwise}" for number in range(count)]

    arity, shared = len(op.inputs), {"fn": op.fn, "strong_zero": op.strong_zero}
    if is_forward:
        return enzyme.ForwardDiffOp.build(
            inputs=[*op.inputs[: probed + 1], unit, *op.inputs[probed + 1 :]],
            activity=kinds(arity, [probed], "dup", "const"),
            ret_activity=kinds(len(types), op.rows, "dupnoneed", "constnoneed"),
            outputs=[types[i] for i in op.rows],
            **shared,
        )
    return enzyme.AutoDiffOp.build(
        inputs=[*op.inputs, unit],
        activity=kinds(arity, op.columns, "active", "const"),
        ret_activity=kinds(len(types), [probed], "activenoneed", "constnoneed"),
        outputs=[op.inputs[j].type for j in op.columns],
        **shared,
    )
