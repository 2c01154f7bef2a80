"""The normalize-memrefs pass, which moves layouts out of types and into accesses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.analysis.index import ZERO, Index, Variable, as_indices, evaluate, evaluate_map
from pyopt.build.indices import composed_value, emit_composed
from pyopt.dialects import arith, memref
from pyopt.dialects.arrays import size_of
from pyopt.dialects.memref.folds import stated_size
from pyopt.dialects.memref.layouts import layout_map
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    Builder,
    MemRefType,
    Mixed,
    Operation,
    Type,
    Value,
    join_mixed,
)
from pyopt.memory.views import accesses
from pyopt.memory.views.accesses import AccessOp
from pyopt.memory.views.algebra import Layout, reinterpret
from pyopt.memory.views.editing import Editor
from pyopt.memory.views.places import (
    Place,
    linked_groups,
    only_hands_on,
    retype_slot,
    sees_all_calls,
    type_at,
)
from pyopt.passes import CompileOptions, register_pass


@register_pass("normalize-memrefs")
def normalize_memrefs(root: Operation, options: CompileOptions) -> None:
    """Give memrefs the identity layout, by applying their layout maps to their indices."""
    apply_layout_maps(root, lambda type_: True)


def apply_layout_maps(root: Operation, is_chosen: Callable[[MemRefType], bool]) -> None:
    """Memrefs that are handed to one another change together, or else none of them does."""
    editor = Editor(root)
    for group in linked_groups(root, _has_layout):
        type_ = type_at(group[0])
        assert isinstance(type_, MemRefType)
        normal = _normal_type(type_) if is_chosen(type_) else None
        if normal is not None and all(_can_change(place, root) for place in group):
            for place in group:
                _change(place, type_, normal, editor)
    editor.sweep()


def bypass_layout_maps(root: Operation) -> None:
    """Where a type has to keep a layout that is not strided, its accesses go to a plain view."""
    editor = Editor(root)
    plain_views: dict[Value, Value] = {}
    for op in root.walk():
        if isinstance(op, AccessOp) and not accesses.lanes_of(op):
            mapped = accesses.memref_of(op)
            type_ = mapped.type_as(MemRefType)
            if type_.strided_layout is None and _normal_type(type_) is not None:
                if mapped not in plain_views:
                    plain_views[mapped] = _plain_view(mapped, editor.after(mapped))
                _apply_layout(op, type_, plain_views[mapped], editor)
    editor.sweep()


def _plain_view(mapped: Value, b: Builder) -> Value:
    type_ = mapped.type_as(MemRefType)
    shape = [size_of(b, mapped, dim) for dim in range(type_.rank)]
    sizes = _normal_sizes(type_, as_indices(shape))
    assert sizes is not None
    layout = Layout.contiguous(b, [emit_composed(b, size) for size in sizes])
    return reinterpret(b, mapped, layout)


def _apply_layout(op: AccessOp, type_: MemRefType, target: Value, editor: Editor) -> None:
    b = editor.before(op)
    accesses.redirect(op, b, target, evaluate_map(layout_map(type_), accesses.position_of(op)), ())


def _has_layout(type_: Type) -> bool:
    return isinstance(type_, MemRefType) and type_.layout is not None


def _bounds(expr: AffineExpr, sizes: Sequence[Index]) -> tuple[Index, Index] | None:
    """The least and the greatest value where each dimension runs from 0 to below its size.

    It goes by the map as written, which shows each remainder that a sum would mix with quotients.
    """
    match expr:
        case AffineConstant(value):
            return Index(value), Index(value)
        case AffineDim(position):
            return ZERO, sizes[position] - 1
        case AffineBinary("+", lhs, rhs):
            left, right = _bounds(lhs, sizes), _bounds(rhs, sizes)
            return (left[0] + right[0], left[1] + right[1]) if left and right else None
        case AffineBinary("mod", _, AffineConstant(by)) if by > 0:
            return ZERO, Index(by - 1)
        case AffineBinary(operator, lhs, AffineConstant(by) as rhs) if operator != "mod":
            if (inner := _bounds(lhs, sizes)) is not None and (by > 0 or operator == "*"):
                step = AffineBinary(operator, AffineDim(0), rhs)
                low, high = (evaluate(step, [bound]) for bound in inner)
                return (low, high) if by >= 0 else (high, low)
    return None


def _normal_sizes(type_: MemRefType, sizes: Sequence[Index]) -> list[Index] | None:
    normal = []
    for result in layout_map(type_).results:
        bounds = _bounds(result, sizes)
        if bounds is None or bounds[0].terms or bounds[0].constant < 0:
            return None
        normal.append(bounds[1] + 1)
    return normal


def _normal_type(type_: MemRefType) -> MemRefType | None:
    symbolic = [Index.of(Variable("size") if size is None else size) for size in type_.shape]
    if layout_map(type_).num_symbols or (sizes := _normal_sizes(type_, symbolic)) is None:
        return None
    shape = (None if size.terms else max(size.constant, 0) for size in sizes)
    return type_.replace(shape=tuple(shape), layout=None)


def _can_change(place: Place, root: Operation) -> bool:
    if not isinstance(place, Value):
        return sees_all_calls(root, place[0])
    maker = place.defining_op or place.block.parent_op
    if isinstance(maker, memref.ReinterpretCastOp):
        is_made_simply = maker.sliced_type.is_static
    else:
        is_made_simply = isinstance(maker, memref.AllocLikeOp) or only_hands_on(maker)
    return is_made_simply and all(_can_follow(user, place) for user in place.users)


def _can_follow(user: Operation, value: Value) -> bool:
    if isinstance(user, AccessOp):
        is_stored = user.operands.count(value) > 1 or accesses.memref_of(user) is not value
        return not is_stored and not accesses.lanes_of(user)
    if isinstance(user, memref.DimOp):
        return _asked_size(user) is not None
    return isinstance(user, memref.DeallocOp) or only_hands_on(user)


def _asked_size(op: memref.DimOp) -> Mixed | None:
    return None if op.dimension is None else stated_size(op.source, op.dimension)


def _change(place: Place, old: MemRefType, new: MemRefType, editor: Editor) -> None:
    if not isinstance(place, Value):
        retype_slot(place, new)
        return
    for user in list(place.users):
        b = editor.before(user)
        if isinstance(user, memref.DimOp):
            size = _asked_size(user)
            assert size is not None
            b.replace(user, arith.index_value(b, size))
        elif isinstance(user, AccessOp):
            _apply_layout(user, old, place, editor)
    place.type = new
    match maker := place.defining_op:
        case memref.AllocLikeOp():
            b = editor.before(maker)
            sizes = _normal_sizes(old, as_indices(join_mixed(old.shape, maker.dynamic_sizes)))
            assert sizes is not None
            maker.dynamic_sizes = [composed_value(b, sizes[dim]) for dim in new.dynamic_dims]
        case memref.ReinterpretCastOp():
            b = editor.before(maker)
            b.replace(maker, reinterpret(b, maker.source, Layout(0, new.static_shape, [1]), new))
