"""The linearize-memrefs pass."""

from __future__ import annotations

from pyopt.analysis.index import as_indices, product
from pyopt.build.indices import emit_composed
from pyopt.dialects import memref
from pyopt.ir import MemRefType, Operation, Value
from pyopt.memory.views import accesses
from pyopt.memory.views.accesses import AccessOp
from pyopt.memory.views.algebra import Layout, reinterpret
from pyopt.memory.views.descriptors import ranked_origin
from pyopt.memory.views.flattening import Flattener, WholeAccess, access_elementwise
from pyopt.memory.views.layout_maps import apply_layout_maps, bypass_layout_maps
from pyopt.passes import CompileOptions, register_pass, run_pipeline


@register_pass("linearize-memrefs")
def linearize_memrefs(root: Operation, options: CompileOptions) -> None:
    """Make every access one to a contiguous buffer of rank 0 or 1, at a computed index."""
    for op in root.walk():
        if isinstance(op, WholeAccess) and any(map(_has_layout_map, op.operands)):
            access_elementwise(op)
    apply_layout_maps(root, lambda type_: type_.strided_layout is None)
    bypass_layout_maps(root)
    _Linearizer(root, _is_not_flat).run()
    if _first_unflattened(root):
        run_pipeline(root, "lower-vector-ops", options)
        _Linearizer(root, _is_not_flat).run()
    if (left := _first_unflattened(root)) is not None:
        types = ", ".join(map(str, _unflat_types(left)))
        raise left.error(f"cannot be linearized on '{types}'")


def _has_layout_map(value: Value) -> bool:
    type_ = ranked_origin(value).type
    return isinstance(type_, MemRefType) and type_.strided_layout is None


def _is_not_flat(type_: MemRefType) -> bool:
    return type_.rank > 1 or type_.layout is not None


def _unflat_types(op: Operation) -> list[MemRefType]:
    used = [accesses.memref_of(op)] if isinstance(op, AccessOp) else op.operands
    return [v.type for v in used if isinstance(v.type, MemRefType) and _is_not_flat(v.type)]


def _first_unflattened(root: Operation) -> Operation | None:
    touching = (op for op in root.walk() if isinstance(op, AccessOp | memref.CopyOp))
    return next(filter(_unflat_types, touching), None)


class _Linearizer(Flattener):
    def rewrite_whole_access(self, op: WholeAccess) -> None:
        is_plain = all(isinstance(t, MemRefType) and t.layout is None for t in op.operand_types)
        if not isinstance(op, memref.CopyOp) or not is_plain:
            super().rewrite_whole_access(op)
            return
        b = self.editor.before(op)
        rows = []
        for base, _, layout in map(self.describe, op.operands):
            length = emit_composed(b, product(as_indices(layout.sizes)))
            rows.append(reinterpret(b, base, Layout(0, [length], [1])))
        op.set_operands(rows)
