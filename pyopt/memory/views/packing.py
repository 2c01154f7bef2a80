"""Carries an offset where only one value fits: in an element of a memref, or an unranked memref.

A packed view starts at its base, and has one more dimension in front, of stride 1. The view that it
stands for is its last slice, so the offset is that dimension's size less one.
"""

from __future__ import annotations

from pyopt.analysis.memory.spans import is_strided
from pyopt.dialects import arith, func, memref
from pyopt.dialects.memref.layouts import strides_of
from pyopt.ir import (
    ANY_MEMREF,
    Builder,
    FunctionType,
    LoadLike,
    MemRefType,
    Operation,
    StoreLike,
    StridedLayout,
    Type,
    UnrankedMemRefType,
    Value,
)
from pyopt.ir.nesting import defined_values
from pyopt.memory.views.algebra import Layout, reinterpret
from pyopt.memory.views.descriptors import has_offset
from pyopt.memory.views.editing import Editor
from pyopt.memory.views.places import Place, linked_groups, only_hands_on, sees_all_calls

# These mean the same for a view and for its packed form.
_BASE_USERS = memref.DeallocOp | memref.ExtractAlignedPointerAsIndexOp | memref.ReinterpretCastOp


def _packed_type(type_: MemRefType) -> MemRefType:
    layout = strides_of(type_)
    slices = None if layout.offset is None or layout.offset < 0 else layout.offset + 1
    return type_.replace(shape=(slices, *type_.shape), layout=StridedLayout((1, *layout.strides)))


def _base_and_layout(b: Builder, view: Value) -> tuple[Value, Layout]:
    metadata = b.insert(memref.ExtractStridedMetadataOp(view))
    layout = Layout(metadata.offset, metadata.sizes, metadata.strides)
    return metadata.base_buffer, layout.with_facts_of(view.type_as(MemRefType))


def _pack_operand(op: Operation, view: Value, editor: Editor) -> None:
    b = editor.before(op)
    base, layout = _base_and_layout(b, view)
    type_ = _packed_type(view.type_as(MemRefType))
    op.replace_operand(view, reinterpret(b, base, layout.packed(b), type_))


def _unpack_result(result: Value, editor: Editor) -> None:
    """Makes `result` the packed form, and gives its users the view."""
    b, type_, users = editor.after(result), result.type_as(MemRefType), set(result.users)
    result.type = _packed_type(type_)
    base, packed = _base_and_layout(b, result)
    view = reinterpret(b, base, packed.unpacked(b).with_facts_of(type_), type_)
    b.replace_uses(result, view, users.__contains__)


def pack_stored_views(root: Operation, editor: Editor) -> None:
    for op in root.walk():
        for value in defined_values(op):
            value.type = _with_packed_elements(value.type)
        if isinstance(op, func.FuncOp):
            op.function_type = _with_packed_signature(op.function_type)
        elif isinstance(op, memref.GlobalOp):
            op.type = op.type.replace(element=_stored_type(op.type.element))
    for op in root.walk():
        if isinstance(op, LoadLike) and _is_shifted(op.result):
            _unpack_result(op.result, editor)
        elif isinstance(op, StoreLike) and _is_shifted(op.stored_value):
            _pack_operand(op, op.stored_value, editor)


def _is_shifted(value: Value) -> bool:
    return isinstance(value.type, MemRefType) and has_offset(value.type)


def _stored_type(element: Type) -> Type:
    element = _with_packed_elements(element)
    if isinstance(element, MemRefType) and has_offset(element):
        return _packed_type(element)
    return element


def _with_packed_elements(type_: Type) -> Type:
    if isinstance(type_, FunctionType):
        return _with_packed_signature(type_)
    if isinstance(type_, ANY_MEMREF) and isinstance(type_.element, ANY_MEMREF):
        return type_.replace(element=_stored_type(type_.element))
    return type_


def _with_packed_signature(type_: FunctionType) -> FunctionType:
    sides = (tuple(map(_with_packed_elements, side)) for side in (type_.inputs, type_.results))
    return FunctionType(*sides)


def pack_unranked_views(root: Operation, editor: Editor) -> None:
    """Only where every op that makes or reads the unranked memref is in sight."""
    for group in list(linked_groups(root, lambda type_: isinstance(type_, UnrankedMemRefType))):
        values = [place for place in group if isinstance(place, Value)]
        is_needed = len(group) > 1 and any(map(_meets_offset, values))
        if is_needed and all(_can_be_packed(place, root) for place in group):
            for value in values:
                _pack_unranked(value, editor)


def _meets_offset(unranked: Value) -> bool:
    casts = (op for op in (unranked.defining_op, *unranked.users) if isinstance(op, memref.CastOp))
    return any(_is_shifted(cast.source) or _is_shifted(cast.result) for cast in casts)


def _can_be_packed(place: Place, root: Operation) -> bool:
    if not isinstance(place, Value):
        function = place[0]
        has_c_interface = "llvm.emit_c_interface" in function.attributes
        is_internal = not (function.is_public or function.is_declaration or has_c_interface)
        return is_internal and sees_all_calls(root, function)
    maker = place.defining_op or place.block.parent_op
    is_known = (
        is_strided(maker.source) if isinstance(maker, memref.CastOp) else only_hands_on(maker)
    )
    return is_known and all(map(_can_read_packed, place.users))


def _can_read_packed(user: Operation) -> bool:
    if isinstance(user, memref.CastOp):
        return is_strided(user.result)
    return isinstance(user, memref.DimOp | memref.RankOp | _BASE_USERS) or only_hands_on(user)


def _pack_unranked(unranked: Value, editor: Editor) -> None:
    if (cast := unranked.defined_by(memref.CastOp)) is not None:
        _pack_operand(cast, cast.source, editor)
    for user in list(unranked.users):
        b = editor.before(user)
        match user:
            case memref.CastOp():
                _unpack_result(user.result, editor)
            case memref.DimOp():
                user.index = b.folded(arith.AddIOp(user.index, arith.index_value(b, 1)))
            case memref.RankOp():
                rank = b.value(memref.RankOp(unranked))
                b.replace(user, b.value(arith.SubIOp(rank, arith.index_value(b, 1))))
