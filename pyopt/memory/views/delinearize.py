"""The delinearize-memrefs pass."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pyopt.analysis.index import ZERO, Index, minimum, sizes_of
from pyopt.analysis.index.assumptions import NestReader
from pyopt.analysis.index.delinearization import (
    Enclosure,
    FlatAccess,
    FlatLayout,
    box_around,
    delinearize,
)
from pyopt.analysis.index.limits import is_at_most
from pyopt.analysis.index.reader import is_readable
from pyopt.build.control import in_two_versions
from pyopt.build.indices import emit_all, emit_value
from pyopt.dialects import arith, memref, scf
from pyopt.dialects.memref.layouts import has_identity_layout
from pyopt.dialects.slices import static_part
from pyopt.ir import (
    Block,
    Builder,
    LoadLike,
    LoopLike,
    MemRefType,
    NoEffect,
    Operation,
    Rewriter,
    StoreLike,
    Symbol,
    Terminator,
    Value,
)
from pyopt.ir.declarations.loops import PINNED
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.passes import CompileOptions, register_pass, run_pipeline

# Shorter rows of a known length are records, which the scheduler takes as they are.
_LONGEST_RECORD = 8

ElementAccess = LoadLike | StoreLike


class _View(NamedTuple):
    """An array in a flat buffer, with the accesses that become its own."""

    buffer: Value
    layout: FlatLayout
    box: Enclosure
    subscripts: dict[ElementAccess, list[Index]]
    tests: list[Index]  # it serves where none of these is negative


@register_pass("delinearize-memrefs")
def delinearize_memrefs(root: Operation, options: CompileOptions) -> None:
    """Give flat buffers their dimensions back: `a[i * n + j]` becomes `a[i, j]`."""
    holders: set[Operation] = set()
    for op in filter(_has_compound_subscript, root.walk()):
        holders.update([op], op.ancestors())
    if _make_views(root, holders):
        legalize_affine(root)
        run_pipeline(root, "canonicalize,cse", options)


def _has_compound_subscript(op: Operation) -> bool:
    """Whether it is flat, and its subscript is more than a number or one counter."""
    if not isinstance(op, ElementAccess) or not _is_flat(op):
        return False
    map_, operands = op.access
    return bool(operands) and (
        map_.dim_positions is None or any(value.defining_op for value in operands)
    )


def _make_views(root: Operation, holders: set[Operation]) -> int:
    """Whole runs share their views, so that a buffer has one shape in neighbouring nests.

    Gives their number. Only `holders` have a subscript in them that could be taken apart.
    """
    if root not in holders or root.dialect == "gpu" or PINNED in root.attributes:
        return 0
    count = 0
    blocks = (block for region in scf.usual_regions(root) for block in region.blocks)
    for run in [run for block in blocks for run in _runs(block)]:
        if holders.isdisjoint(run):
            continue
        if any(map(_has_loop, run)) and (views := _find_views(run)):
            _apply(views, run)
            count += len(views)
        count += sum(_make_views(op, holders) for op in run if op.regions)
    return count


def _may_change(op: Operation) -> bool:
    """A pinned schedule names arrays, and a fall-back is flat for a reason."""
    return op.dialect != "gpu" and PINNED not in op.attributes and not scf.has_fallback(op)


def _has_loop(op: Operation) -> bool:
    return not isinstance(op, Symbol) and bool(op.find(LoopLike))


def _runs(block: Block) -> list[list[Operation]]:
    """Each ends where an integer becomes known that may be a stride.

    It starts with an allocation or a nest, so that a buffer can be made in its new shape.
    """
    runs: list[list[Operation]] = [[]]
    for op in block.ops:
        if isinstance(op, Terminator | Symbol) or not _may_change(op):
            runs += [[op], []]
        elif op.regions or runs[-1] or isinstance(op, memref.AllocLikeOp):
            runs[-1].append(op)
            if not isinstance(op, NoEffect) and any(map(is_readable, op.result_types)):
                runs.append([])
    return runs


def _find_views(run: Sequence[Operation]) -> list[_View]:
    ops = dict.fromkeys(nested for op in run for nested in op.walk())
    by_buffer: dict[Value, list[ElementAccess]] = {}
    for op in ops:
        if not _may_change(op):
            return []
        if isinstance(op, ElementAccess) and _is_flat(op):
            by_buffer.setdefault(op.accessed_memref, []).append(op)
    reader = _FlatReader(ops, may_assume=True)
    return [view for pair in by_buffer.items() for view in _views_of(*pair, reader)]


class _FlatReader(NestReader):
    def is_better_as_symbol(self, index: Index) -> bool:
        """A product is taken apart, since `h * w` may be the stride next to `w`."""
        return any(not (t.is_affine or t.operator == "*") for t in index.nonlinear_terms())


def _is_flat(op: ElementAccess) -> bool:
    type_ = op.accessed_memref.type_as(MemRefType)
    moved = op.stored_value if isinstance(op, StoreLike) else op.result
    return type_.rank == 1 and has_identity_layout(type_) and moved.type is type_.element


def _views_of(buffer: Value, ops: Sequence[ElementAccess], reader: NestReader) -> list[_View]:
    def varies(index: Index) -> bool:
        return any(map(reader.varies, index.leaves()))

    views = []
    with reader.collecting() as assumed:
        length = reader.size(buffer, 0)
        accesses = [
            FlatAccess(reader.apply(*op.access)[0], varies, partial(reader.upper_limit, op))
            for op in ops
        ]
        for layout, splits in delinearize(accesses) if not varies(length) else ():
            served = [(accesses[number], split) for number, split in splits.items()]
            if (box := box_around(length, layout, served)) is None:
                continue
            needs = (test for split in splits.values() for test in split.tests)
            tests = [*assumed, *needs, *box.sizes, *box.tests]
            tests = [test for test in tests if not is_at_most(-test, 0, reader.range)]
            subscripts = {ops[number]: split.subscripts for number, split in splits.items()}
            # Numbers as strides were affine all along, so they are worth no alias and little code.
            known = layout.strides[0].static
            if known == 2 and not any(varies(each[-1]) for each in subscripts.values()):
                continue  # pairs, such as complex numbers, are shuffled apart only if they are flat
            if not known or (len(splits) == len(ops) and (not tests or known > _LONGEST_RECORD)):
                views.append(_View(buffer, layout, box, subscripts, tests))
    return views


def _apply(views: Sequence[_View], run: Sequence[Operation]) -> None:
    if tests := [test for view in views for test in view.tests]:
        b = Builder.before(run[0])
        holds = arith.CmpIOp("sge", emit_value(b, minimum(*tests)), emit_value(b, ZERO))
        in_two_versions(run, b.value(holds))
    first = Builder.before(run[0])
    inside = {nested for op in run for nested in op.walk()}
    for view in views:
        is_inside = (view.buffer.defining_op or view.buffer.block.parent_op) in inside
        shaped = _shaped(view, Builder.after_definition(view.buffer) if is_inside else first)
        for op, subscripts in view.subscripts.items():
            r = Rewriter.before(op)
            indices = [emit_value(r, subscript) for subscript in subscripts]
            if isinstance(op, StoreLike):
                r.replace(op, memref.StoreOp(op.stored_value, shaped, indices))
            else:
                r.replace(op, memref.LoadOp(shaped, indices))


def _shaped(view: _View, b: Builder) -> Value:
    """A new allocation if nothing else sees the buffer, and else a view of its memory."""
    buffer, flat = view.buffer, view.buffer.type_as(MemRefType)
    sizes = emit_all(b, view.box.sizes)
    whole = MemRefType(static_part(sizes), flat.element, None, flat.memory_space)
    allocation = buffer.defined_by(memref.AllocLikeOp)
    others = [user for user in buffer.users if user not in view.subscripts]
    if view.box.is_whole and allocation and all(isinstance(op, memref.DeallocOp) for op in others):
        dynamic = [size for size in sizes if isinstance(size, Value)]
        shaped = b.value(type(allocation)(whole, dynamic, alignment=allocation.alignment))
        for free in others:
            free.set_operands([shaped])
        return shaped
    if view.box.is_whole and (source := _reshaped_from(buffer, view.box.sizes)):
        return source
    offset, *strides = emit_all(b, (view.layout.offset, *view.layout.strides))
    type_ = whole if view.box.is_whole else None
    return b.value(memref.ReinterpretCastOp(buffer, offset, sizes, strides, type_))


def _reshaped_from(buffer: Value, sizes: list[Index]) -> Value | None:
    """The array of those sizes of which `buffer` is the flat view."""
    view = buffer.defining_op
    if not isinstance(view, memref.CollapseShapeOp | memref.ReinterpretCastOp):
        return None
    source = view.view_source
    is_plain = isinstance(source.type, MemRefType) and has_identity_layout(source.type)
    return source if is_plain and sizes_of(source) == sizes else None
