"""Vector loads and stores: plain, masked and scattered."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import UntranslatableError
from pyopt.backend.llvm.values import Val, vector_literal
from pyopt.backend.runtime.checks import check_lanes
from pyopt.backend.translation.accesses import access_alignment, load, store
from pyopt.backend.translation.translator import Translator, translates
from pyopt.backend.translation.views import View, from_storage, to_storage
from pyopt.dialects import vector
from pyopt.ir import MemRefType

_MaskedOp = vector.MaskedLoadOp | vector.MaskedStoreOp | vector.GatherOp | vector.ScatterOp


@translates(vector.LoadOp)
def _load(t: Translator, op: vector.LoadOp) -> Parts:
    return load(t, op, t.view(op.base), t.each(op.indices))


@translates(vector.StoreOp)
def _store(t: Translator, op: vector.StoreOp) -> None:
    store(t, op, t.view(op.base), t.each(op.indices))


def _addressed(t: Translator, op: _MaskedOp) -> tuple[View, str]:
    """The memref, and the pointer argument: to the first lane, or to each."""
    if not isinstance(op.base.type, MemRefType):
        raise UntranslatableError("must be bufferized before it is compiled")
    view, mask = t.view(op.base).require_strides(), t[op.mask]
    if isinstance(op, vector.GatherOp | vector.ScatterOp):
        indices, distances = t.each(op.offsets), t.resize(t[op.indices], "i64")
        distances_apart = distances
        if view.strides and view.strides[-1].number != 1:
            distances_apart = t.binary("mul", distances, t.splat(view.strides[-1], mask.lanes))
        pointer = t.advance(view.address(t, indices), view.storage, distances_apart)
    else:
        indices, distances = t.each(op.indices), vector_literal("i64", range(mask.lanes))
        pointer = view.address(t, indices)
    check_lanes(t, op, view, indices, mask, distances)
    return view, f"{pointer.type} align {access_alignment(op, view.type.element)} {pointer.ref}"


@translates(vector.MaskedLoadOp, vector.GatherOp)
def _masked_read(t: Translator, op: vector.MaskedLoadOp | vector.GatherOp) -> Val:
    view, pointer = _addressed(t, op)
    name = "masked.gather" if isinstance(op, vector.GatherOp) else "masked.load"
    others = to_storage(t, view.type.element, t[op.pass_thru])
    stored = t.intrinsic(name, pointer, t[op.mask], others, result=others.type)
    if isinstance(op, vector.MaskedLoadOp):  # lest LLVM move it: see llvm/masked_loads.py
        stored = t.value(stored.type, f"freeze {stored}")
    return from_storage(t, view.type.element, stored)


@translates(vector.MaskedStoreOp, vector.ScatterOp)
def _masked_write(t: Translator, op: vector.MaskedStoreOp | vector.ScatterOp) -> None:
    view, pointer = _addressed(t, op)
    name = "masked.scatter" if isinstance(op, vector.ScatterOp) else "masked.store"
    stored = to_storage(t, view.type.element, t[op.value_to_store])
    t.intrinsic(name, stored, pointer, t[op.mask], result="void")
