"""The fold-memref-alias-ops pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pyopt.analysis.index import ZERO, Index, as_index, as_indices, product
from pyopt.build.indices import composed_value, emit_composed
from pyopt.dialects import affine, memref
from pyopt.dialects.arrays import cast_to, size_of
from pyopt.dialects.memref.folds import better_typed_source
from pyopt.dialects.memref.layouts import subview_type
from pyopt.dialects.slices import Slice, with_dims
from pyopt.dialects.vector.memory import has_contiguous_rows
from pyopt.dialects.vector.transfers import TransferOp
from pyopt.ir import Builder, MemRefType, Operation, Rewriter
from pyopt.memory.views import accesses
from pyopt.memory.views.accesses import AccessOp, Lanes
from pyopt.memory.views.algebra import Embedding, embedding_of
from pyopt.memory.views.editing import Editor, definitions_first
from pyopt.passes import CompileOptions, register_pass


@register_pass("fold-memref-alias-ops")
def fold_memref_alias_ops(
    root: Operation,
    options: CompileOptions,
    *,
    only_linear: Annotated[bool, "keep views that need a division or a product of values"] = False,
) -> None:
    """Make loads and stores through views access the memrefs behind them."""
    editor = Editor(root)
    for op in list(definitions_first(root)):
        if isinstance(op, memref.SubViewOp):
            _merge_subviews(op, editor.before(op))
        elif isinstance(op, AccessOp):
            seen = set()  # unreachable code may hold a cycle
            while (view := accesses.memref_of(op).defining_op) and view not in seen:
                seen.add(view)
                op = _fold_view(op, view, editor.before(op), only_linear) or op
    editor.sweep()


def _fold_view(op: AccessOp, view: Operation, b: Builder, only_linear: bool) -> AccessOp | None:
    """Gives the op that takes the place of `op`, if there is one."""
    if isinstance(view, memref.CollapseShapeOp):
        position = None if accesses.lanes_of(op) else _split_position(op, view, b, only_linear)
        if position is not None:
            accesses.retarget(op, b, view.src, position, ())
        return None
    if isinstance(view, memref.CastOp) and better_typed_source(view.result) is None:
        return None
    if (embedding := embedding_of(view)) is None:
        return None
    if only_linear and any(step.terms for _, step in embedding.axes):
        return None
    if (lanes := _lanes_in_source(op, view, embedding)) is not None:
        position = embedding.position(accesses.position_of(op))
        if only_linear and isinstance(op, affine.LoadOp | affine.StoreOp):
            # An affine access to a row that the data choose hides more than a plain one does.
            return accesses.redirect(op, b, view.operands[0], position, lanes)
        accesses.retarget(op, b, view.operands[0], position, lanes)
    return None


def _lanes_in_source(op: AccessOp, view: Operation, embedding: Embedding) -> Lanes | None:
    """None if a vector that runs through the view does not run through its source alike."""
    axes = [None if dim is None else embedding.axes[dim] for dim in accesses.lanes_of(op)]
    if accesses.may_overrun(op) and not isinstance(view, memref.CastOp | memref.TransposeOp):
        return None
    if any(axis and (axis.step != 1 or axis.source_dim is None) for axis in axes):
        return None
    lanes = [None if axis is None else axis.source_dim for axis in axes]
    moving = [dim for dim in lanes if dim is not None]
    if isinstance(op, TransferOp) or not lanes:
        return lanes if len(set(moving)) == len(moving) else None
    source = view.operands[0].type_as(MemRefType)
    is_alike = lanes == accesses.trailing(source.rank, len(lanes)) and has_contiguous_rows(source)
    return lanes if is_alike else None


def _split_position(
    op: AccessOp, view: memref.CollapseShapeOp, b: Builder, only_linear: bool
) -> list[Index] | None:
    shape = view.src.type_as(MemRefType).shape
    groups = [[dim for dim in group if shape[dim] != 1] for group in view.reassociation]
    if 0 in shape or (only_linear and any(len(group) > 1 for group in groups)):
        return None
    position: list[Index] = [ZERO] * len(shape)
    for group, index in zip(groups, accesses.position_of(op), strict=True):
        for dim, digit in zip(group, _digits(op, view, b, group, index), strict=False):
            position[dim] = digit
    return position


def _digits(
    op: AccessOp,
    view: memref.CollapseShapeOp,
    b: Builder,
    group: Sequence[int],
    index: Index,
) -> list[Index]:
    if len(group) <= 1:
        return [index]
    basis = [size_of(b, view.src, dim) for dim in group]
    if not isinstance(op, affine.AffineAccess):
        split = b.insert(affine.DelinearizeIndexOp(composed_value(b, index), basis))
        return as_indices(split.results)
    radices = as_indices(basis)
    quotients = [index // product(radices[at + 1 :]) for at in range(len(group))]
    return [quotients[0], *(q % radix for q, radix in zip(quotients[1:], radices[1:], strict=True))]


def _merge_subviews(op: memref.SubViewOp, b: Rewriter) -> None:
    inner = op.source.defined_by(memref.SubViewOp)
    if inner is None or (embedding := embedding_of(inner)) is None:
        return
    gone = inner.dropped_dims
    steps = [
        emit_composed(b, as_index(stride) * axis.step)
        for stride, axis in zip(op.mixed_strides, embedding.axes, strict=True)
    ]
    origin = embedding.position(as_indices(op.mixed_offsets))
    offsets = [emit_composed(b, offset) for offset in origin]
    slice_ = Slice(offsets, with_dims(op.mixed_sizes, gone, 1), with_dims(steps, gone, 1))
    source = inner.source.type_as(MemRefType)
    if any(isinstance(n, int) and n < 0 for n in offsets) or slice_.out_of_bounds(source.shape):
        return
    kept = [dim for dim in range(source.rank) if dim not in gone]
    dropped = sorted([*gone, *(kept[dim] for dim in op.dropped_dims)])
    if memref.are_cast_compatible(subview_type(source, slice_, dropped), op.result.type):
        merged = b.value(memref.SubViewOp(inner.source, *slice_, dropped))
        b.replace(op, cast_to(b, merged, op.result.type))
