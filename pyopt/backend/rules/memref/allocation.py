"""Buffers on the heap, on the stack and in the data section."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyopt.backend.abi.unranked import Unranked
from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.types import alignment_of, size_of
from pyopt.backend.llvm.values import NULL, Val, index
from pyopt.backend.runtime import heap, quarantine, stack, workspaces
from pyopt.backend.runtime.checks import check_allocation, check_live, check_shape
from pyopt.backend.runtime.faults import recovers
from pyopt.backend.translation.affine_values import evaluate
from pyopt.backend.translation.lifetimes import may_escape
from pyopt.backend.translation.translator import Translator, translates
from pyopt.backend.translation.views import View, byte_count, irregular_layout, row_major
from pyopt.dialects import memref
from pyopt.ir import (
    AffineMap,
    MemRefType,
    Operation,
    StridedLayout,
    Value,
    join_mixed,
    static_product,
)

if TYPE_CHECKING:
    from pyopt.dialects import gpu

_CACHE_LINE = 64
_MOST_DEVICE_STACK_BYTES = 4096  # for one buffer; the driver reserves them for every thread
# The allocated pointer of a global, as upstream has it: callers test for it before they free.
_NOT_ALLOCATED = Val("ptr", f"inttoptr (i64 {0xDEADBEEF} to ptr)")


def _unplaced(code: Code, type_: MemRefType, sizes: Parts, symbols: Parts) -> View:
    """The layout of a new buffer, which has no address yet."""
    layout, offset, strides = type_.layout, index(0), row_major(code, sizes)
    if irregular_layout(type_):
        strides = [*symbols, *[index(0)] * (type_.rank - len(symbols))]
    elif isinstance(layout, StridedLayout):
        given = iter(symbols)
        offset, *strides = (
            next(given) if n is None else index(n) for n in (layout.offset, *layout.strides)
        )
    elif isinstance(layout, AffineMap):

        def position(unit: int | None) -> Val:
            point = [index(dim == unit) for dim in range(type_.rank)]
            return evaluate(code, layout, [*point, *symbols])[0]

        offset = position(None)
        strides = [code.subtract(position(dim), offset) for dim in range(type_.rank)]
    return View(type_, NULL, NULL, offset, sizes, strides)


def placed(code: Code, view: View, allocated: Val, base: Val) -> View:
    return view._replace(allocated=allocated, data=code.advance(base, view.storage, view.offset))


def new_buffer(t: Translator, op: memref.AllocLikeOp | gpu.AllocOp) -> View:
    type_ = op.result.type_as(MemRefType)
    sizes = t.each(join_mixed(type_.shape, op.dynamic_sizes))
    check_shape(t, op, sizes, type_.element)
    return _unplaced(t, type_, sizes, t.each(op.symbol_operands))


def _alignment(t: Translator, view: View, stated: int | None, size: Val) -> int:
    """Optimized code starts an array on a cache line, so that its vectors straddle none."""
    is_array = t.options.opt_level > 1 and (size.number is None or size.number >= _CACHE_LINE)
    return max(stated or 1, alignment_of(view.type.element), _CACHE_LINE if is_array else 1)


def _is_temporary(op: Operation) -> bool:
    return any(isinstance(u, memref.DeallocOp) and u.parent is op.parent for u in op.result.users)


def _allocate(t: Translator, op: Operation, view: View, stated: int | None) -> View:
    size = byte_count(t, view)
    needed = max(stated or 1, alignment_of(view.type.element))
    is_temporary = _is_temporary(op)
    alignment = _alignment(t, view, stated, size) if is_temporary else needed
    may_shift = is_temporary or t.unit.target.is_device  # which has no `aligned_alloc`
    allocated, base = heap.allocate(t, size, alignment, may_shift=may_shift)
    check_allocation(t, op, allocated, size)
    return placed(t, view, allocated, base)


@translates(memref.AllocOp)
def _alloc(t: Translator, op: memref.AllocOp) -> View:
    view = new_buffer(t, op)
    if _is_kept_workspace(t, op.result):
        return placed(t, view, *workspaces.take(t, byte_count(t, view)))
    if _is_on_device_stack(t, op.result):
        alignment = max(op.alignment or 1, alignment_of(view.type.element))
        base = t.stack_slot(f"[{view.type.num_elements} x {view.storage}]", alignment)
        return placed(t, view, base, base)
    return _allocate(t, op, view, op.alignment)


def _is_on_device_stack(t: Translator, buffer: Value) -> bool:
    """A device's heap is small and slow, and all its threads come to it at once."""
    op, type_ = buffer.defined_by(memref.AllocOp), buffer.type
    if not t.unit.target.is_device or op is None or not _is_temporary(op):
        return False
    assert isinstance(type_, MemRefType)
    is_plain = type_.is_static and type_.layout is None
    return is_plain and type_.num_elements * size_of(type_.element) <= _MOST_DEVICE_STACK_BYTES


def _is_kept_workspace(t: Translator, buffer: Value) -> bool:
    """The mark is only a hint, so it counts only where the one `dealloc` is in sight."""
    op = buffer.defined_by(memref.AllocOp)
    if op is None or op.WORKSPACE not in op.attributes or op.alignment != _CACHE_LINE:
        return False
    count = static_product(buffer.type_as(MemRefType).shape)
    return _is_temporary(op) and workspaces.are_kept(t, count)


@translates(memref.AllocaOp)
def _alloca(t: Translator, op: memref.AllocaOp) -> View:
    view = new_buffer(t, op)
    size, escapes = byte_count(t, view), may_escape(op.result)
    alignment = _alignment(t, view, op.alignment, size)
    if size.number is None or escapes:
        base = t.grow_stack("i8", stack.with_room(t, op, size), alignment, escapes)
    elif recovers(t) and t.frame_bytes + size.number > stack.UNTESTED_BYTES:
        with t.at_entry():
            base = t.sized_alloca("i8", stack.with_room(t, op, size), alignment)
    else:
        t.frame_bytes += size.number
        base = t.stack_slot(
            f"[{size.number // size_of(view.type.element)} x {view.storage}]", alignment
        )
    return placed(t, view, base, base)


@translates(memref.AllocaScopeOp)
def _alloca_scope(t: Translator, op: memref.AllocaScopeOp) -> Parts:
    with t.stack_scope(always_ends=True):
        return t.inline(op.body)


@translates(memref.ReallocOp)
def _realloc(t: Translator, op: memref.ReallocOp) -> View:
    type_, old = op.result.type_as(MemRefType), t.view(op.source)
    sizes = t.each(join_mixed(type_.shape, op.operands[1:]))
    check_shape(t, op, sizes, type_.element)
    check_live(t, op, old.allocated)
    new = _allocate(t, op, _unplaced(t, type_, sizes, ()), op.alignment)
    t.copy_bytes(new.data, old.data, t.intrinsic("smin", byte_count(t, old), byte_count(t, new)))
    quarantine.release(t, old.allocated)
    return new


@translates(memref.DeallocOp)
def _dealloc(t: Translator, op: memref.DeallocOp) -> None:
    if _is_on_device_stack(t, op.memref):
        return
    if isinstance(op.memref.type, MemRefType):
        allocated = t.view(op.memref).allocated
    else:
        allocated, _, _ = Unranked.of(t, op.memref).header(t)
    check_live(t, op, allocated)
    release = workspaces.give_back if _is_kept_workspace(t, op.memref) else quarantine.release
    release(t, allocated)


@translates(memref.GetGlobalOp)
def _get_global(t: Translator, op: memref.GetGlobalOp) -> View:
    type_ = op.result.type_as(MemRefType)
    address = t.program.address(t.program.lookup(op, op.global_name))
    stated = [index(0)] * (1 + 2 * type_.rank)  # the type overrides them all
    return View.from_descriptor(t, type_, [_NOT_ALLOCATED, address, *stated])
