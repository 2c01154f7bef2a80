"""Rewrites the users of chosen views so that they work on flat buffers and explicit indices."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.analysis.index import Index, as_index
from pyopt.analysis.memory.spans import is_strided
from pyopt.build.indices import composed_value
from pyopt.build.scalars import index_cast
from pyopt.dialects import affine, arith, linalg, memref, vector
from pyopt.dialects.vector.memory import ContiguousAccess, ScatteredAccess
from pyopt.ir import (
    INDEX,
    Builder,
    MemRefType,
    Mixed,
    Operation,
    Rewriter,
    Value,
    with_element_type,
)
from pyopt.lowering.linalg_decompose import decompose
from pyopt.lowering.linalg_to_loops import lower_to_loops
from pyopt.memory.views import accesses
from pyopt.memory.views.accesses import AccessOp
from pyopt.memory.views.algebra import Layout
from pyopt.memory.views.descriptors import Descriptor, Descriptors, ranked_origin
from pyopt.memory.views.editing import Editor, definitions_first
from pyopt.memory.views.metadata import Query, answer

WholeAccess = memref.CopyOp | linalg.StructuredOp


class Flattener:
    """`is_chosen` picks the strided types whose values are to lose their users."""

    def __init__(self, root: Operation, is_chosen: Callable[[MemRefType], bool]) -> None:
        self.root = root
        self.editor = Editor(root)
        self.descriptors = Descriptors(self.editor)
        self._is_chosen = is_chosen

    def is_chosen(self, value: Value) -> bool:
        origin = ranked_origin(value)
        return is_strided(origin) and self._is_chosen(origin.type_as(MemRefType))

    def describe(self, value: Value) -> Descriptor:
        return self.descriptors[ranked_origin(value)]

    def run(self) -> None:
        for softmax in self.root.find(linalg.SoftmaxOp):
            if any(map(self.is_chosen, softmax.operands)):
                decompose(softmax)
        for op in self.root.walk():
            if isinstance(op, WholeAccess) and any(map(self.is_chosen, op.operands)):
                self.rewrite_whole_access(op)
        # The descriptors so far may rest on queries that are about to be replaced.
        self.descriptors = Descriptors(self.editor)
        for op in list(definitions_first(self.root)):
            if isinstance(op, memref.AllocLikeOp) and self.is_chosen(op.memref):
                self.descriptors.flatten_allocation(op)
            elif any(map(self.is_chosen, op.operands)):
                self.rewrite_user(op)
        self.editor.sweep()

    def rewrite_user(self, op: Operation) -> None:
        if isinstance(op, AccessOp):
            if self.is_chosen(accesses.memref_of(op)):
                self.rewrite_access(op)
        elif isinstance(op, Query):
            answer(op, self.describe(op.operands[0]), self.editor.before(op))
        elif isinstance(op, memref.DeallocOp):
            base = self.describe(op.memref).base
            metadata = base.defined_by(memref.ExtractStridedMetadataOp)
            op.memref = metadata.source if metadata else base

    def rewrite_access(self, op: AccessOp) -> bool:
        """False if `op` moves a vector that is not one run of the flat buffer."""
        view, lanes = accesses.memref_of(op), accesses.lanes_of(op)
        _, flat, layout = self.describe(view)
        steps = [layout.strides[dim] for dim in lanes if dim is not None]
        b = self.editor.before(op)
        if len(steps) > 1 or accesses.may_overrun(op):
            return False
        if steps not in ([], [1]):
            if isinstance(op, ScatteredAccess):
                op.indices = _scaled(b, op.indices, steps[0])
            elif not isinstance(op, ContiguousAccess) or op.vector_type.num_elements > 1:
                return False
        position = accesses.position_of(op)
        if isinstance(op, affine.AffineAccess) or view.type_as(MemRefType).layout is not None:
            address = layout.address(position)
        else:
            address = _row_major_address(b, layout, position)
        flat_lanes = [None if dim is None else 0 for dim in lanes]
        accesses.redirect(op, b, flat, [address], flat_lanes)
        return True

    def rewrite_whole_access(self, op: WholeAccess) -> None:
        access_elementwise(op)


def access_elementwise(op: WholeAccess) -> None:
    """Rewrites `op` as loops over the elements, if the rank is known."""
    if not isinstance(op, memref.CopyOp):
        lower_to_loops(op, prefer_affine=True)
        return
    source, target = map(ranked_origin, op.operands)
    if isinstance(source.type, MemRefType) and isinstance(target.type, MemRefType):
        copy = linalg.CopyOp(source, target)
        Rewriter.before(op).replace(op, copy)
        lower_to_loops(copy, prefer_affine=True)


def _scaled(b: Builder, indices: Value, factor: Mixed) -> Value:
    type_ = with_element_type(indices.type, INDEX)
    wide = index_cast(b, indices, type_)
    factors = b.value(vector.BroadcastOp(arith.index_value(b, factor), type_))
    return b.value(arith.MulIOp(wide, factors))


def _row_major_address(b: Builder, layout: Layout, position: Sequence[Index]) -> Index:
    if len(position) < 2 or 0 in layout.sizes:
        return layout.address(position)
    digits = (composed_value(b, index) for index in position)
    joined = affine.LinearizeIndexOp(digits, layout.sizes, disjoint=True)
    return as_index(b.value(joined))
