"""Keeps a nest from writing a buffer through one view while it uses another view of it.

The Loop IR takes its arrays to be separate, and such a nest would fail the run-time test of that.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations, pairwise

from pyopt.analysis.index import as_index, maximum
from pyopt.analysis.memory.spans import base_shift, buffer_of, is_strided, spans_meet
from pyopt.build.indices import emit_composed
from pyopt.ir import IndexedAccess, MemRefType, Operation, StoreLike, Value
from pyopt.ir.declarations.loops import PINNED, is_counted
from pyopt.memory.views import accesses
from pyopt.memory.views.algebra import Layout, reinterpret
from pyopt.memory.views.descriptors import Descriptors
from pyopt.memory.views.editing import Editor

_Views = dict[Value, bool]  # of one buffer, each with whether it is written


def _views_in(op: Operation) -> dict[Hashable, _Views]:
    found: dict[Hashable, _Views] = {}
    for access in op.walk():
        if isinstance(access, IndexedAccess):
            views = found.setdefault(buffer_of(view := access.accessed_memref), {})
            views[view] = views.get(view, False) or isinstance(access, StoreLike)
    return found


def _meetings(views: _Views) -> list[bool | None]:
    """For each pair of the views of which one is written, whether they meet."""
    return [spans_meet(a, b) for a, b in combinations(views, 2) if views[a] or views[b]]


def separated(ops: Sequence[Operation]) -> list[list[Operation]]:
    """Cuts a run so that only an op that stands alone may write one view and use another."""
    cuts = [0]
    last_places: dict[Hashable, dict[tuple[Value, bool], int]] = {}
    for place, op in enumerate(ops):
        for buffer, views in _views_in(op).items():
            earlier = last_places.setdefault(buffer, {})
            # What stands between two ops that clash, such as a fill, tends to prepare the later.
            for (a, writes_a), before in sorted(earlier.items(), key=lambda use: -use[1]):
                others = (b for b in views if b is not a and (writes_a or views[b]))
                if before >= cuts[-1] and any(spans_meet(a, b) is not False for b in others):
                    cuts.append(before + 1)
            if any(meet is not False for meet in _meetings(views)):
                cuts += (place, place + 1)
            earlier |= dict.fromkeys(views.items(), place)
    return [list(ops[start:end]) for start, end in pairwise(sorted({*cuts, len(ops)}))]


def unify_views(op: Operation) -> bool:
    """Makes a lone nest reach each buffer whose views meet in it through one flat view.

    False, with no change, if the loops inside `op` are better taken one by one, or no view fits.
    """
    groups = [views for views in _views_in(op).values() if any(_meetings(views))]
    if not groups or PINNED in op.attributes:  # a schedule names the arrays as they are
        return True
    loops = [nested for nested in op.walk() if is_counted(nested)]
    is_one_nest = all(outer.contains(inner) for outer, inner in pairwise(loops))
    if not loops or not is_one_nest or not all(_have_flat_view(op, views) for views in groups):
        return False
    for views in groups:
        _flatten(op, views)
    return True


def _have_flat_view(op: Operation, views: _Views) -> bool:
    types = [view.type_as(MemRefType) for view in views]
    shifts = set(map(base_shift, views))
    return (
        all(is_strided(view) and not op.defines_inside(view) for view in views)
        and len({(type_.element, type_.memory_space) for type_ in types}) == len(shifts) == 1
        and None not in shifts
    )


def _flatten(op: Operation, views: _Views) -> None:
    editor = Editor(op)
    descriptors = Descriptors(editor)
    described = {view: descriptors[view] for view in views}
    b = editor.before(op)
    size = maximum(*(as_index(descriptor.layout.extent(b)) for descriptor in described.values()))
    base = next(iter(described.values())).base
    flat = reinterpret(b, base, Layout(0, [emit_composed(b, size)], [1]))
    for access in op.walk():
        if not isinstance(access, accesses.AccessOp) or accesses.lanes_of(access):
            continue
        if (view := accesses.memref_of(access)) in views:
            b = editor.before(access)
            address = described[view].layout.address(accesses.position_of(access))
            accesses.redirect(access, b, flat, [address], ())
