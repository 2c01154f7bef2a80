"""Loads, stores and prefetches at one position of a memref, whichever dialect spells them."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import UntranslatableError, alignment_of, row_length, storage_type
from pyopt.backend.llvm.values import Val, index, int32, vector_of
from pyopt.backend.runtime.arithmetic_checks import evaluate_for
from pyopt.backend.runtime.checks import check_access
from pyopt.backend.translation.translator import Translator
from pyopt.backend.translation.views import (
    View,
    from_storage,
    load_element,
    store_element,
    to_storage,
)
from pyopt.ir import IndexedAccess, IntegerAttr, Operation, Type, VectorType


def position_of(t: Translator, op: IndexedAccess) -> tuple[View, Parts]:
    map_, operands = op.access
    return t.view(op.accessed_memref), evaluate_for(t, op, map_, t.each(operands))


def element_address(t: Translator, op: IndexedAccess) -> Val:
    view, indices = position_of(t, op)
    check_access(t, op, view, indices)
    return view.address(t, indices, in_bounds=True)


def access_alignment(op: Operation, element: Type) -> int:
    stated = op.attributes.get("alignment")
    return stated.value if isinstance(stated, IntegerAttr) else alignment_of(element)


def translate_load(t: Translator, op: IndexedAccess) -> Parts:
    return load(t, op, *position_of(t, op))


def translate_store(t: Translator, op: IndexedAccess) -> None:
    store(t, op, *position_of(t, op))


def load(t: Translator, op: Operation, view: View, indices: Parts) -> Parts:
    """An element, or a vector of the elements that start there."""
    type_, element = op.result.type, view.type.element
    alignment = access_alignment(op, element)
    if type_ is element:
        check_access(t, op, view, indices)
        return load_element(t, element, view.address(t, indices, in_bounds=True), alignment)
    assert isinstance(type_, VectorType)
    row = vector_of(row_length(type_), storage_type(element))
    addresses = _row_addresses(t, op, view, indices, type_)
    return [from_storage(t, element, t.load(row, at, alignment)) for at in addresses]


def store(t: Translator, op: Operation, view: View, indices: Parts) -> None:
    """Of the op's first operand."""
    type_, element, parts = op.operands[0].type, view.type.element, t.values[op.operands[0]]
    alignment = access_alignment(op, element)
    if type_ is element:
        check_access(t, op, view, indices)
        store_element(t, element, parts, view.address(t, indices, in_bounds=True), alignment)
        return
    assert isinstance(type_, VectorType)
    for row, at in zip(parts, _row_addresses(t, op, view, indices, type_), strict=True):
        t.store(to_storage(t, element, row), at, alignment)


def _row_addresses(
    t: Translator, op: Operation, view: View, indices: Parts, vector: VectorType
) -> list[Val]:
    if vector.element is not view.type.element or vector.rank > max(view.type.rank, 1):
        raise UntranslatableError(f"cannot access '{view.type}' as '{vector}'")
    starts = [list(indices)]
    for dim, size in enumerate(vector.shape[:-1], len(indices) - vector.rank):
        starts = [
            [*start[:dim], t.add(start[dim], index(step)), *start[dim + 1 :]]
            for start in starts
            for step in range(size)
        ]
    for start in starts:
        check_access(t, op, view, start, row_length(vector))
    return [view.require_strides().address(t, start, in_bounds=True) for start in starts]


def prefetch(
    t: Translator, op: IndexedAccess, is_write: bool, locality: int, is_data: bool
) -> None:
    view, indices = position_of(t, op)
    if is_data:  # no target prefetches instructions from a data address
        hints = map(int32, (int(is_write), locality, 1))
        t.intrinsic("prefetch", view.address(t, indices), *hints, result="void")
