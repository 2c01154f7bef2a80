"""Finds the runs of ops that the Loop IR can describe, and puts scheduled code in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import TypeVar

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.dialects import memref, scf
from pyopt.ir import (
    INDEX,
    UNIT,
    Block,
    Builder,
    IndexedAccess,
    LoadLike,
    LoopLike,
    MemRefType,
    NoEffect,
    Operation,
    StoreLike,
    Terminator,
    Value,
    static_product,
)
from pyopt.ir.declarations.loops import PINNED, is_counted
from pyopt.ir.declarations.structured import IfLike
from pyopt.loops.analysis.extremes import precautions_for
from pyopt.loops.codegen.clamping import clamping
from pyopt.loops.codegen.emitter import emit
from pyopt.loops.codegen.overlap import doubts_about, emit_test
from pyopt.loops.ir import Access, Node
from pyopt.loops.reading.outside import UnsupportedError
from pyopt.loops.reading.reader import Nest, is_private_buffer, read_nest
from pyopt.loops.shared_buffers import separated, unify_views
from pyopt.lowering.legalize_affine import legalize_affine

T = TypeVar("T")
Cut = Callable[[Sequence[Operation]], list[list[Operation]]]

_MOST_OPS = 2500  # in one run
_LEAST_REUSE = 4  # iterations of a contraction for each element of its arrays
_HARMLESS = (IfLike, LoadLike, StoreLike, NoEffect, memref.AllocLikeOp, memref.DeallocOp)


def find_nests(root: Operation) -> Iterator[tuple[list[Operation], Nest]]:
    """The longest runs with a loop in them, each with its Loop IR, which the caller may replace.

    Where a loop cannot be read, those inside it are tried. Ops without effects may be moved up.
    """
    return find_runs(root, read_run)


def nests_among(runs: list[list[Operation]]) -> Iterator[tuple[list[Operation], Nest]]:
    """As `find_nests`, for some runs of consecutive ops."""
    return _among(runs, read_run, None)


def read_run(ops: Sequence[Operation]) -> Nest:
    for loop in (loop for op in ops for loop in op.find(LoopLike)):
        if any(PINNED in inner.attributes for inner in loop.find(LoopLike) if inner is not loop):
            raise UnsupportedError(loop, "is around a loop that states its schedule")
    return read_nest(ops, may_assume=True)


def find_runs(
    root: Operation, read: Callable[[Sequence[Operation]], T], cut: Cut | None = None
) -> Iterator[tuple[list[Operation], T]]:
    """As `find_nests`, with what `read` makes of each run, which `cut` may make shorter."""
    if root.dialect != "gpu":
        for block in (block for region in scf.usual_regions(root) for block in region.blocks):
            yield from _among(_runs(block), read, cut)


def _among(
    runs: list[list[Operation]], read: Callable[[Sequence[Operation]], T], cut: Cut | None
) -> Iterator[tuple[list[Operation], T]]:
    pending = runs[::-1]
    while pending:
        ops = pending.pop()
        if len(ops) == 1 and not _may_be_read(ops[0]):
            yield from find_runs(ops[0], read, cut)
        elif not _has_loop(ops):
            continue
        elif len(parts := _parts_of(ops, cut)) > 1:
            pending += parts[::-1]
        elif len(ops) == 1 and not unify_views(ops[0]):
            yield from find_runs(ops[0], read, cut)
        elif ops := _gathered(ops):
            try:
                found = read(ops)
            except UnsupportedError as error:
                culprit = ops[0].block.ancestor_of(error.op)
                place = ops.index(culprit) if culprit in ops else 0
                # Alone it may be read, as what the ops before it compute is then a symbol.
                pending += (ops[place + 1 :], [ops[place]] if place else [], ops[:place])
                if not place:
                    yield from find_runs(ops[0], read, cut)
            else:
                yield ops, found


def _parts_of(ops: list[Operation], cut: Cut | None) -> list[list[Operation]]:
    if len(ops) == 1:
        return [ops]
    parts = cut(ops) if cut else [ops]
    return parts if len(parts) > 1 else separated(ops)


def around_contractions(ops: Sequence[Operation]) -> list[list[Operation]]:
    """Cuts a run so that each contraction of known size stands alone.

    It gains nothing from its neighbours, and is most of the work to compile. Alone, it is the same
    kernel wherever it stands, and so is the nest before it that sets its output.
    """
    loops = [op for op in ops if op.regions]
    alone = set(filter(_is_contraction, loops)) if len(loops) > 1 else set()
    pairs = [pair for pair in pairwise(loops) if pair[1] in alone]
    alone |= {start for start, after in pairs if _is_start_of(start, after)}
    return [list(run) for _, run in groupby(ops, lambda op: op in alone and op)]


def _is_start_of(start: Operation, contraction: Operation) -> bool:
    written = [{s.accessed_memref for s in op.find(StoreLike)} for op in (start, contraction)]
    return not start.find(LoadLike) or written[0] == written[1]


def _is_contraction(op: Operation) -> bool:
    """Whether it is one chain of loops with one store, which passes over its arrays many times."""
    loops = op.find(LoopLike)
    if len(loops) < 2 or op.results or len(op.find(StoreLike)) != 1:
        return False
    trips = static_product([loop.constant_trip_count for loop in loops])
    arrays = {access.accessed_memref for access in op.find(IndexedAccess)}
    return passes_often_over(arrays, trips) and all(loop.contains(loops[-1]) for loop in loops)


def passes_often_over(arrays: Iterable[Value], trips: int | None) -> bool:
    """Whether so many iterations are known to use each element many times."""
    sizes = [static_product(array.type_as(MemRefType).shape) for array in arrays]
    if trips is None or None in sizes:
        return False
    return trips >= _LEAST_REUSE * sum(filter(None, sizes))


def _has_loop(ops: Sequence[Operation]) -> bool:
    return any(is_counted(nested) for op in ops if op.regions for nested in op.walk())


def _may_be_read(op: Operation) -> bool:
    if not (is_counted(op) or isinstance(op, _HARMLESS)) or isinstance(op, Terminator):
        return False
    nested = op.walk()
    is_done = (scf.has_fallback(inner) or inner.dialect == "vector" for inner in nested)
    return len(nested) < _MOST_OPS and not any(is_done)


def _runs(block: Block) -> list[list[Operation]]:
    runs: list[list[Operation]] = []
    size = _MOST_OPS
    for op in block.ops:
        weight = len(op.walk()) if _may_be_read(op) else _MOST_OPS
        size += weight
        if size > _MOST_OPS:
            runs.append([])
            size = weight
        runs[-1].append(op)
    return runs


def _gathered(ops: Sequence[Operation]) -> list[Operation]:
    """Moves out of a run what need not be in it, so that symbols and buffers precede it."""
    inside = {nested for op in ops for nested in op.walk()}
    kept: list[Operation] = []
    released = []
    for op in ops:
        is_free = all(operand.defining_op not in inside for operand in op.operands)
        is_shared = isinstance(op, memref.AllocLikeOp) and not is_private_buffer(op, inside)
        is_pure = isinstance(op, NoEffect) and not op.regions
        is_first_read = isinstance(op, LoadLike) and not kept and op.result.type is INDEX
        if is_free and (is_shared or is_pure or is_first_read):
            inside.remove(op)
            if kept:
                op.move_before(kept[0])
        elif isinstance(op, memref.DeallocOp) and is_free:
            released.append(op)
        else:
            kept.append(op)
    for op in reversed(released if kept else ()):
        op.move_after(kept[-1])
    return kept


def replace_nest(ops: Sequence[Operation], nest: Nest, scheduled: Node, threads: int = 1) -> None:
    """Puts the code for `scheduled` in the place of `ops`, which stay for when its test fails."""
    replace_run(ops, nest, lambda builder, results: emit(builder, scheduled, results, threads))


def replace_run(
    ops: Sequence[Operation], nest: Nest, write: Callable[[Builder, list[Access]], list[Value]]
) -> None:
    """As `replace_nest`, with code from `write`, which gives the values of the nest's results."""
    builder, results = Builder.before(ops[0]), list(nest.results.values())
    clamped, tests = precautions_for(nest.root)
    doubts = doubts_about(nest.root, Aliases())._replace(assumptions=[*nest.assumptions, *tests])
    if not doubts:
        with clamping(builder, clamped):
            values = write(builder, results)
        for old, new in zip(nest.results, values, strict=True):
            old.replace_uses_with(new)
        for op in reversed(ops):
            op.erase()
        return
    types = [value.type for value in nest.results]
    choice = builder.insert(scf.IfOp(emit_test(builder, doubts), types, with_else=True))
    choice.attributes[scf.FALLBACK] = UNIT
    fast, plain = builder.at(choice.then_block), builder.at(choice.else_region.entry)
    with clamping(fast, clamped):
        fast.insert(scf.YieldOp(write(fast, results)))
    for op in ops:
        plain.insert(op.detach())
    for old, new in zip(nest.results, choice.results, strict=True):
        for user in [user for user in old.users if not choice.contains(user)]:
            user.replace_operand(old, new)
    plain.insert(scf.YieldOp(nest.results))
    legalize_affine(choice)  # what was a symbol among `ops` is none inside a branch
