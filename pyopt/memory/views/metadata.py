"""Answers questions about views from their descriptors; the expand-strided-metadata pass."""

from __future__ import annotations

from pyopt.analysis.memory.spans import is_strided
from pyopt.dialects import arith, memref
from pyopt.ir import Operation, Rewriter, Value
from pyopt.memory.views.descriptors import Descriptor, Descriptors
from pyopt.memory.views.editing import Editor, definitions_first
from pyopt.passes import CompileOptions, register_pass

Query = (
    memref.DimOp
    | memref.RankOp
    | memref.ExtractStridedMetadataOp
    | memref.ExtractAlignedPointerAsIndexOp
)
_EXTRACTIONS = (memref.ExtractStridedMetadataOp, memref.ExtractAlignedPointerAsIndexOp)
_EXPANDED = (memref.SubViewOp, memref.ExpandShapeOp, memref.CollapseShapeOp)


@register_pass("expand-strided-metadata")
def expand_strided_metadata(root: Operation, options: CompileOptions) -> None:
    """Rewrite subviews and reshapes as reinterpretations of the base, at computed offsets."""
    editor = Editor(root)
    descriptors = Descriptors(editor)
    for op in list(definitions_first(root)):
        if isinstance(op, _EXPANDED):
            descriptors.rebuild(op.result)
        elif isinstance(op, _EXTRACTIONS) and is_strided(op.source):
            answer(op, descriptors[op.source], editor.before(op))
    editor.sweep()


def answer(op: Query, described: Descriptor, b: Rewriter) -> None:
    offset, sizes, strides = described.layout
    match op:
        case memref.RankOp():
            b.replace(op, arith.index_value(b, len(sizes)))
        case memref.DimOp():
            b.replace(op, _select_size(op, described, b))
        case memref.ExtractAlignedPointerAsIndexOp():
            op.source = described.base
        case memref.ExtractStridedMetadataOp():
            numbers = [arith.index_value(b, entry) for entry in (offset, *sizes, *strides)]
            b.replace(op, [described.base, *numbers])


def _select_size(op: memref.DimOp, described: Descriptor, b: Rewriter) -> Value:
    sizes = [arith.index_value(b, size) for size in described.layout.sizes or [0]]
    chosen = sizes[0]
    for dim, size in enumerate(sizes[1:], start=1):
        is_asked = b.folded(arith.CmpIOp("eq", op.index, arith.index_value(b, dim)))
        chosen = b.folded(arith.SelectOp(is_asked, size, chosen))
    return chosen
