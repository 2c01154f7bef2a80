"""Puts a function's temporaries in one block, where those whose lives do not meet share bytes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyopt.analysis.index import ZERO, Index, Size, product, sizes_of
from pyopt.analysis.memory.aliasing import is_memref, viewed_value
from pyopt.build.indices import emit_value
from pyopt.dialects import func, memref
from pyopt.ir import (
    I8,
    UNIT,
    Block,
    Builder,
    FloatType,
    IndexedAccess,
    IndexType,
    IntegerType,
    MemRefType,
    Operation,
    Rewriter,
    Symbols,
    Value,
)
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import nested_ops
from pyopt.passes import CompileOptions, register_pass
from pyopt.target.costs import element_bytes

_LINE = 64  # bytes; each temporary starts on one
_LEAST_BYTES = 256  # LLVM may keep a smaller buffer in registers
_HARMLESS = (memref.DimOp, memref.CopyOp, memref.DeallocOp, memref.PrefetchOp)


class Temporary(NamedTuple):
    """A buffer of `units * scale` bytes, in use between two positions in the function."""

    allocation: memref.AllocOp
    release: memref.DeallocOp
    first: int
    last: int
    units: int
    scale: Index  # 1, or a size of an argument


@register_pass("plan-memory")
def plan_memory(root: Operation, options: CompileOptions) -> None:
    """Allocate one workspace for the temporaries of each function, and reuse its bytes."""
    symbols = Symbols()
    for function in root.find(func.FuncOp):
        if len(function.body.blocks) == 1 and not function.is_kernel:
            temporaries = _Lives(function, symbols).temporaries()
            if len(temporaries) > 1:
                _share_a_block(function.body.entry, temporaries)


class _Lives:
    def __init__(self, function: func.FuncOp, symbols: Symbols) -> None:
        self._body, self._symbols = function.body.entry, symbols
        self._starts: dict[Operation, int] = {}
        self._ends: dict[Operation, int] = {}
        self._allocations: list[memref.AllocOp] = []
        self._number(self._body.ops)

    def _number(self, ops: Sequence[Operation]) -> None:
        """What may not run, or may run beside itself, counts as one op and keeps its buffers."""
        for op in ops:
            self._starts[op] = len(self._starts)
            if isinstance(op, memref.AllocOp):
                self._allocations.append(op)
            elif is_sequential(op) and op.constant_trip_count:
                self._number(nested_ops(op))
            self._ends[op] = len(self._starts) - 1

    def temporaries(self) -> list[Temporary]:
        return list(filter(None, map(self._temporary, self._allocations)))

    def _temporary(self, op: memref.AllocOp) -> Temporary | None:
        releases = [user for user in op.result.users if isinstance(user, memref.DeallocOp)]
        if len(releases) != 1 or releases[0].block is not op.block:
            return None
        size, users = self._size(op), self._users(op.result)
        if size is None or not users or len(users) == 1:
            return None
        users.remove(releases[0])
        around = list(filter(None, map(op.block.ancestor_of, users)))
        first = min(map(self._starts.__getitem__, around))
        return Temporary(op, releases[0], first, max(map(self._ends.__getitem__, around)), *size)

    def _size(self, op: memref.AllocOp) -> tuple[int, Index] | None:
        type_ = op.result.type_as(MemRefType)
        is_plain = type_ is MemRefType(type_.shape, type_.element) and (op.alignment or 1) <= _LINE
        if not is_plain or not isinstance(type_.element, FloatType | IntegerType | IndexType):
            return None
        size = product(sizes_of(op.result)) * element_bytes(type_.element)
        if not size.terms:
            return (size.constant, Index(1)) if _LEAST_BYTES <= size.constant < 2**40 else None
        (term, units), *others = size.terms.items()
        # The size of an argument is known from the start, and is small enough not to overflow.
        is_given = isinstance(term, Size) and term.array in self._body.arguments
        is_given &= not others and not size.constant and 0 < units < 2**24
        return (units, Index.of(term)) if is_given else None

    def _users(self, buffer: Value) -> set[Operation] | None:
        """Those of all its views, if none can keep it or tell it from others by its address."""
        users, views = set(), [buffer]
        for view in views:  # grows as it goes
            for user in view.users:
                if len(user.results) == 1 and viewed_value(user.result) is view:
                    views.append(user.result)
                elif not self._only_touches(user, view) or (
                    isinstance(user, memref.DeallocOp) and view is not buffer
                ):
                    return None
                else:
                    users.add(user)
        return users

    def _only_touches(self, user: Operation, view: Value) -> bool:
        if isinstance(user, func.CallOp):
            callee = self._symbols.lookup(user, user.callee)
            return isinstance(callee, func.FuncOp) and callee.is_kernel
        if isinstance(user, IndexedAccess):
            return user.accessed_memref is view
        if user.dialect in ("vector", "linalg"):
            return not any(map(is_memref, user.results))
        return isinstance(user, _HARMLESS)


def _placed(temporaries: Sequence[Temporary]) -> Iterator[tuple[Temporary, int]]:
    """Each with its offset in units. It takes the smallest gap that it fits, or else the end."""
    gaps: dict[int, int] = {}  # from its start to its end, the latest last
    offsets: dict[Temporary, int] = {}
    top = 0
    events = [(each.first, False, each) for each in temporaries]
    events += [(each.last, True, each) for each in temporaries]
    for _, is_end, each in sorted(events, key=lambda event: event[:2]):
        if is_end:
            start, end = offsets[each], offsets[each] + each.units
            start = next((low for low, high in gaps.items() if high == start), start)
            gaps.pop(start, None)
            gaps[start] = gaps.pop(end, end)
            continue
        fitting = (low for low in reversed(gaps) if gaps[low] - low >= each.units)
        last = next((low for low, high in gaps.items() if high == top), top)
        start = offsets[each] = min(fitting, key=lambda low: gaps[low] - low, default=last)
        if (end := gaps.pop(start, start)) > start + each.units:
            gaps[start + each.units] = end
        top = max(top, start + each.units)
        yield each, start


def _share_a_block(body: Block, temporaries: Sequence[Temporary]) -> None:
    by_scale: dict[Index, list[Temporary]] = defaultdict(list)
    for each in temporaries:
        by_scale[each.scale].append(each)
    offsets: dict[Temporary, Index] = {}
    total = ZERO
    for scale, alike in by_scale.items():
        starts = dict(_placed(alike))
        # A line more for each start leaves room to round up, and staggers arrays in the cache.
        ranks = {start: rank for rank, start in enumerate(sorted(set(starts.values())))}
        for each, start in starts.items():
            offsets[each] = total + _in_lines(scale * start) + _LINE * ranks[start]
        end = max(start + each.units for each, start in starts.items())
        total += _in_lines(scale * end) + _LINE * len(ranks)
    inside = [op for each in temporaries for op in (each.allocation, each.release)]
    around = set(map(body.ancestor_of, inside))
    ordered = [op for op in body.ops if op in around]
    b = Builder.before(ordered[0])
    sizes = [emit_value(b, total)] if total.terms else []
    block = b.insert(memref.AllocOp(MemRefType((total.static,), I8), sizes, alignment=_LINE))
    block.attributes[block.WORKSPACE] = UNIT
    Builder.after(ordered[-1]).insert(memref.DeallocOp(block.result))
    for (op, release, *_), offset in offsets.items():
        release.erase()
        r = Rewriter.before(op)
        type_ = op.result.type_as(MemRefType)
        r.replace(op, memref.ViewOp(block.result, emit_value(r, offset), type_, op.dynamic_sizes))


def _in_lines(size: Index) -> Index:
    return size.ceildiv(_LINE) * _LINE
