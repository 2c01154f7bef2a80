"""Shorthands for the loops and buffers that derivatives are made of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.analysis.aliasing import is_memref
from pyopt.analysis.index import Index
from pyopt.autodiff.marks import ZEROED
from pyopt.build.indices import emit_value
from pyopt.build.values import filled_tensor
from pyopt.dialects import affine, arith, bufferization, memref, scf, tensor
from pyopt.dialects.memref.layouts import are_cast_compatible
from pyopt.ir import (
    ANY_MEMREF,
    UNIT,
    AffineMap,
    Block,
    Builder,
    CompileError,
    MemRefType,
    Mixed,
    Operation,
    ShapedType,
    TensorType,
    Type,
    Value,
    element_type,
)
from pyopt.ir.carried import append_operands

IndexLike = Index | Mixed


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)


def is_table(value: Value) -> bool:
    """Whether it is a memref of memrefs."""
    return is_memref(value) and isinstance(element_type(value.type), ANY_MEMREF)


def after_definition(value: Value) -> Builder:
    if value.defining_op is None:
        return Builder(value.block, value.block.first, value.loc)
    return Builder.after(value.defining_op)


def before_end(block: Block) -> Builder:
    assert block.parent_op is not None
    return Builder(block, block.terminator, block.parent_op.loc)


def ops_between(block: Block, first: Operation | None, last: Operation | None) -> list[Operation]:
    """Those after `first` and before `last`; None stands for an end of the block."""
    ops, op = [], first.next if first else block.first
    while op is not None and op is not last:
        ops.append(op)
        op = op.next
    return ops


def index(b: Builder, value: IndexLike) -> Value:
    return emit_value(b, Index.of(value))


def counted_loop(b: Builder, count: IndexLike, inits: Sequence[Value] = ()) -> affine.ForOp:
    """A loop from zero that hands its carried values on unchanged."""
    bound = affine.Bound(AffineMap.identity(1), [index(b, count)])
    loop = b.insert(affine.ForOp(0, bound, 1, inits))
    b.at(loop.body).insert(affine.YieldOp(loop.iter_args))
    return loop


def loop_nest(b: Builder, sizes: Iterable[IndexLike]) -> tuple[Builder, list[Value]]:
    """Loops over a box: a builder in the innermost, and the counters."""
    counters: list[Value] = []
    for size in sizes:
        loop = counted_loop(b, size)
        counters.append(loop.induction_var)
        b = before_end(loop.body)
    return b, counters


def if_then(b: Builder, condition: Value) -> Builder:
    """A builder in a new branch without results."""
    branch = b.insert(scf.IfOp(condition))
    b.at(branch.then_block).insert(scf.YieldOp())
    return before_end(branch.then_block)


def compare(b: Builder, predicate: str, lhs: IndexLike, rhs: IndexLike) -> Value:
    return b.value(arith.CmpIOp(predicate, index(b, lhs), index(b, rhs)))


def load(b: Builder, buffer: Value, *indices: IndexLike) -> Value:
    return b.value(affine.LoadOp(buffer, [index(b, entry) for entry in indices]))


def store(b: Builder, value: Value, buffer: Value, *indices: IndexLike) -> None:
    b.insert(affine.StoreOp(value, buffer, [index(b, entry) for entry in indices]))


def carry_through(loop: scf.WhileOp, init: Value) -> tuple[Value, Value, Value]:
    """Adds a value that both regions hand on: gives its two arguments and the result."""
    append_operands(loop, [init])
    before, after = (region.entry.add_argument(init.type) for region in loop.regions)
    append_operands(loop.condition_op, [before])
    append_operands(loop.yield_op, [after])
    return before, after, loop.add_result(init.type)


def sizes_of(value: Value, b: Builder | None = None) -> list[Mixed]:
    """The sizes of a memref or tensor, as static as its type; by default computed beside it."""
    b, cls = b or after_definition(value), tensor.DimOp if is_tensor(value) else memref.DimOp
    return [
        b.folded(cls(value, arith.index_value(b, dim))) if size is None else size
        for dim, size in enumerate(value.type_as(ShapedType).shape)
    ]


def zeros_like(b: Builder, value: Value) -> Value:
    if is_tensor(value):
        return filled_tensor(b, sizes_of(value), arith.constant(b, element_type(value.type), 0))
    return arith.constant(b, value.type, 0)


def allocate(b: Builder, sizes: Sequence[IndexLike], element: Type) -> Value:
    known = [Index.of(size).static for size in sizes]
    pairs = zip(known, sizes, strict=True)
    return memref.allocate(b, [index(b, size) if n is None else n for n, size in pairs], element)


def allocate_like(b: Builder, value: Value) -> Value:
    """A contiguous buffer with the sizes and elements of a memref or tensor."""
    return memref.allocate(b, sizes_of(value), element_type(value.type))


def cast_like(b: Builder, buffer: Value, model: Value) -> Value:
    """A contiguous buffer under the type of `model`, whose place it takes."""
    if buffer.type is not model.type and not are_cast_compatible(buffer.type, model.type):
        raise CompileError(
            model.loc, f"cannot make a stand-in for a '{model.type}'; make its layout dynamic"
        )
    return memref.cast_to(b, buffer, model.type)


def mark_zeroed(buffer: Value) -> Value:
    """Has a new allocation filled with zeros once it is in its final place."""
    assert buffer.defining_op is not None
    buffer.defining_op.attributes[ZEROED] = UNIT
    return buffer


def fill_with_zeros(b: Builder, buffer: Value) -> None:
    if not is_table(buffer):
        inner, counters = loop_nest(b, sizes_of(buffer))
        store(inner, arith.constant(inner, element_type(buffer.type), 0), buffer, *counters)


def copy_elements(
    b: Builder,
    sizes: Sequence[IndexLike],
    source: tuple[Value, *tuple[IndexLike, ...]],
    target: tuple[Value, *tuple[IndexLike, ...]],
) -> None:
    """Copies a box with loops. Each side is a buffer and the indices that lead up to the box."""
    inner, counters = loop_nest(b, sizes)
    store(inner, load(inner, *source, *counters), *target, *counters)


def copy_of(b: Builder, value: Value) -> Value:
    """A new buffer with the contents of a memref or tensor."""
    buffer = allocate_like(b, value)
    if is_tensor(value):
        b.insert(bufferization.MaterializeInDestinationOp(value, buffer))
    else:
        copy_elements(b, sizes_of(value), (value,), (buffer,))
    return buffer


def tensor_of(b: Builder, buffer: Value) -> Value:
    """The contents of `buffer` as a tensor, which outlives the buffer."""
    source = buffer.type_as(MemRefType)
    type_ = TensorType(source.shape, source.element)
    view = b.value(bufferization.ToTensorOp(buffer, type_, restrict=True))
    return b.value(bufferization.AllocTensorOp(type_, copy=view))


def box(b: Builder, value: Value) -> Value:
    """`value` in a form that memory can hold: a tensor becomes a buffer."""
    return copy_of(b, value) if is_tensor(value) else value


def unbox(b: Builder, boxed: Value, type_: Type) -> Value:
    """The inverse of `box`. It frees the buffer."""
    if not isinstance(type_, TensorType):
        return boxed
    value = tensor_of(b, boxed)
    b.insert(memref.DeallocOp(boxed))
    return value


def boxed_type(type_: Type) -> Type:
    return MemRefType(type_.shape, type_.element) if isinstance(type_, TensorType) else type_
