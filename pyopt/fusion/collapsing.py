"""Merges the loops of a structured op on memrefs that run through memory as one."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

from pyopt.dialects import linalg, memref
from pyopt.fusion.generics import is_marked, mapped_operands, rebuilt
from pyopt.ir import AffineDim, AffineMap, MemRefType, Operation, Rewriter, Type, Value
from pyopt.memory.bufferize.rules.tensor import groups_are_contiguous
from pyopt.passes import CompileOptions, register_pass


@register_pass("linalg-collapse-loops")
def collapse_loops(root: Operation, options: CompileOptions) -> None:
    """Merge neighbouring loops of static size that every memref of a linalg op has side by side."""
    for op in root.find(linalg.StructuredOp):
        if (
            op.outputs
            and not op.is_on_tensors
            and not is_marked(op)
            and (inner := _joined_loops(op))
        ):
            _collapse(op, inner)


def _joined_loops(op: linalg.StructuredOp) -> set[int]:
    """Those that go on where the loop before them ends."""
    counted = {index.dim for index in op.index_ops}
    sized = [
        bool(trips) and loop not in counted for loop, trips in enumerate(op.static_loop_ranges)
    ]
    operands = list(zip(op.operand_types, op.indexing_maps, strict=True))
    joined, first = set(), 0
    for inner in range(1, len(sized)):
        # The whole run is tested, since a dimension of size 1 is adjacent to any on both sides.
        run = tuple(map(AffineDim, range(first, inner + 1)))
        if sized[first] and sized[inner] and all(_are_adjacent(*each, run) for each in operands):
            joined.add(inner)
        else:
            first = inner
    return joined


@cache
def _are_adjacent(type_: Type, map_: AffineMap, loops: tuple[AffineDim, ...]) -> bool:
    dims = [dim for dim, index in enumerate(map_.results) if any(e in loops for e in index.walk())]
    if not dims:
        return True
    assert isinstance(type_, MemRefType)
    first, end = dims[0], dims[0] + len(loops)
    if len(dims) != len(loops) or map_.results[first:end] != loops:
        return False
    is_static = None not in type_.shape[first:end] and not isinstance(type_.layout, AffineMap)
    alone = [[dim] for dim in range(type_.rank)]
    return is_static and groups_are_contiguous(type_, [*alone[:first], dims, *alone[end:]])


def _collapse(op: linalg.StructuredOp, joined: set[int]) -> None:
    r, kept = Rewriter.before(op), [loop for loop in range(op.num_loops) if loop not in joined]
    counters = (AffineDim(kept.index(loop)) if loop in kept else 0 for loop in range(op.num_loops))
    to_loops = AffineMap.of(len(kept), 0, counters)

    @cache
    def view(value: Value, starts: tuple[int, ...]) -> Value:
        groups = [range(*ends) for ends in pairwise([*starts, value.type_as(MemRefType).rank])]
        return r.value(memref.CollapseShapeOp(value, list(map(list, groups))))

    operands, gone = [], set(map(AffineDim, joined))
    for value, map_ in mapped_operands(op):
        starts = tuple(dim for dim, index in enumerate(map_.results) if index not in gone)
        indices = map_.with_results(map_.results[dim] for dim in starts).compose(to_loops)
        operands.append(
            (view(value, starts) if len(starts) < len(map_.results) else value, indices)
        )
    rebuilt(r, op, operands, to_loops)
    r.erase(op)
