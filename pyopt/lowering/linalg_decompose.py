"""Rewrites softmax, pack and unpack, which are not structured ops, as ops that are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pyopt.analysis.index import Index, index_of, sizes_of
from pyopt.build.buffers import allocate
from pyopt.build.indices import emit_all, emit_value
from pyopt.dialects import arith, linalg, math, memref, tensor
from pyopt.dialects.linalg.primitives import inverse_permutation
from pyopt.dialects.linalg.structured import element_of, shape_of
from pyopt.dialects.slices import without_dims
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    Builder,
    FloatType,
    Operation,
    Rewriter,
    TensorType,
    Value,
    constant_int,
)
from pyopt.passes import CompileOptions, register_pass

Number = TypeVar("Number", Index, AffineExpr)
MappedOperand = tuple[Value, AffineMap]


def _generic(
    b: Builder,
    inputs: Sequence[MappedOperand],
    output: MappedOperand,
    compute: Callable[..., Value],
) -> Value:
    """What holds the outcome: the result, or a memref output. Loops it lacks are reductions."""
    (*values, target), maps = zip(*inputs, output, strict=True)
    loops = map(AffineDim, range(maps[-1].num_dims))
    iterators = [linalg.PARALLEL if d in maps[-1].results else linalg.REDUCTION for d in loops]
    op = b.insert(linalg.GenericOp(values, [target], maps, iterators))
    inside = b.at(op.body)
    inside.insert(linalg.YieldOp([compute(inside, *op.body.arguments)]))
    return op.results[0] if op.results else output[0]


def _softmax(b: Builder, op: linalg.SoftmaxOp) -> list[Value]:
    """Subtracts the maximum first, so that no exponential overflows."""
    element, sizes = element_of(op.input), emit_all(b, sizes_of(op.output))
    if not isinstance(element, FloatType):
        raise op.error(f"needs floating-point elements to be compiled, not '{element}'")
    if type(op.input.type) is not type(op.output.type):
        raise op.error("needs two tensors or two memrefs to be compiled")
    each = AffineMap.identity(len(sizes))
    row = each.with_results(without_dims(each.results, [op.dimension]))

    def per_row(start: float) -> MappedOperand:
        shape = without_dims(sizes, [op.dimension])
        if op.results:
            array = b.value(tensor.EmptyOp(shape, element))
        else:
            array = allocate(b, shape, element)
        fill = b.insert(linalg.FillOp(arith.constant(b, element, start), array))
        return (fill.results[0] if op.results else array), row

    def shifted_exp(b: Builder, x: Value, top: Value, _: Value) -> Value:
        return b.value(math.ExpOp(b.value(arith.SubFOp(x, top))))

    def binary(cls: Callable[[Value, Value], Operation]) -> Callable[..., Value]:
        return lambda b, lhs, rhs, *_: b.value(cls(lhs, rhs))

    top = _generic(b, [(op.input, each)], per_row(float("-inf")), binary(arith.MaximumFOp))
    scratch = b.value(tensor.EmptyOp(sizes, element)) if op.results else op.output
    powers = _generic(b, [(op.input, each), (top, row)], (scratch, each), shifted_exp)
    total = _generic(b, [(powers, each)], per_row(0), binary(arith.AddFOp))
    result = _generic(b, [(powers, each), (total, row)], (op.output, each), binary(arith.DivFOp))
    if op.results:
        return [result]
    b.insert(memref.DeallocOp(top))
    b.insert(memref.DeallocOp(total))
    return []


def _padded_source(b: Builder, op: linalg.PackOp) -> Value:
    """The source, extended to whole tiles."""
    if op.padding_value is None:
        return op.source
    sizes, high = sizes_of(op.source), [Index(0)] * len(shape_of(op.source))
    counts = dict(zip(op.outer_order, sizes_of(op.dest), strict=False))
    for dim, tile in op.tile_of_dim.items():
        high[dim] = counts[dim] * index_of(tile) - sizes[dim]
    if all(amount == 0 for amount in high):
        return op.source
    pad = b.insert(tensor.PadOp(op.source, [0] * len(high), emit_all(b, high)))
    b.at(pad.body).insert(tensor.YieldOp(op.padding_value))
    return pad.result


def _source_position(
    op: linalg.RelayoutOp, point: Sequence[Number], tiles: Iterable[Number]
) -> list[Number]:
    """Where the element at `point` of the destination comes from."""
    tiled = list(zip(op.inner_dims_pos, tiles, strict=True))
    if isinstance(op, linalg.PackOp):
        position = [point[outer] for outer in inverse_permutation(op.outer_order)]
        for (dim, tile), inner in zip(tiled, point[len(position) :], strict=True):
            position[dim] = position[dim] * tile + inner
        return position
    position = list(point)
    for dim, tile in tiled:
        position[dim] = point[dim] // tile
    return [position[dim] for dim in op.outer_order] + [point[dim] % tile for dim, tile in tiled]


def _relayout(b: Builder, op: linalg.RelayoutOp) -> list[Value]:
    """Gathers each element of the destination."""
    if element_of(op.source) is not element_of(op.dest):
        raise op.error("needs the same element type in source and destination to be compiled")
    source = _padded_source(b, op) if isinstance(op, linalg.PackOp) else op.source
    each = AffineMap.identity(op.dest.type_as(TensorType).rank)
    static = [size for size in map(constant_int, op.tiles) if size is not None]
    if len(static) == len(op.tiles):
        read = each.with_results(_source_position(op, each.results, map(AffineConstant, static)))
        return [_generic(b, [(source, read)], (op.dest, each), lambda _, element, old: element)]

    # An indexing map cannot hold a tile size that is a value.
    def gather(b: Builder, _: Value) -> Value:
        point = [Index.of(b.value(linalg.IndexOp(dim))) for dim in range(each.num_dims)]
        position = _source_position(op, point, map(index_of, op.tiles))
        return b.value(tensor.ExtractOp(source, [emit_value(b, index) for index in position]))

    return [_generic(b, [], (op.dest, each), gather)]


def decompose(op: linalg.SoftmaxOp | linalg.RelayoutOp) -> None:
    """Replaces `op` by structured ops, and a `tensor.pad` for a pack that needs one."""
    b = Rewriter.before(op)
    b.replace(op, _softmax(b, op) if isinstance(op, linalg.SoftmaxOp) else _relayout(b, op))


@register_pass("linalg-decompose")
def decompose_all(root: Operation, options: CompileOptions) -> None:
    """Rewrite softmax, pack and unpack as `linalg.generic`."""
    for op in root.walk():
        if isinstance(op, linalg.SoftmaxOp | linalg.RelayoutOp):
            decompose(op)
