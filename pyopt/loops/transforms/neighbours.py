"""Makes one nest of neighbours that pass over the same elements, so that they are fetched once."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from pyopt.analysis.index import Index, Variable
from pyopt.loops.analysis.dependences import dependences, references
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Guard, Loop, Node, Path, Rewrite, band_of, loops_of, scope, stack
from pyopt.loops.transforms.fusion import set_aside
from pyopt.loops.transforms.marking import check_vectorizable, widest_element
from pyopt.loops.transforms.privatization import privatize

_MOST_ARRAYS = 10  # more streams than this outrun the prefetchers and the registers


def join(loop: Loop, outer: Path) -> Loop:
    """Says that the schedule is for `loop` together with the neighbours that it can take in.

    They are not part of its nest, so `join_neighbours` has done the work beforehand.
    """
    if loops_of(outer):
        raise ScheduleError("it is not an outermost loop")
    return loop


def join_neighbours(
    root: Guard, pinned: Collection[Variable] = (), joining: Collection[Variable] = ()
) -> Guard:
    """Joins elementwise nests. A `pinned` one stays alone, or takes in others if it is `joining`.

    for i: t[i] = a[i] * b[i]
    for i: s += t[i] * a[i]    ->  for i: t = a[i] * b[i]; s += t * a[i]
    """
    body: list[Node] = []
    last: Loop | None = None
    for node in root.body:
        if isinstance(node, Loop) and _is_elementwise(node):
            if last and node.index not in pinned and (joined := _joined(last, node)):
                between = body[body.index(last) :]
                with suppress(ScheduleError):
                    before, after = set_aside(scope([*between, node]), [last, node], ())
                    body[-len(between) :] = (*before, last := joined, *after)
                    continue
            if node.index not in pinned or node.index in joining:
                last = node
        body.append(node)
    if len(body) == len(root.body):
        return root
    return scope([privatize(root.with_body(body))])


def _is_elementwise(loop: Loop) -> bool:
    """Whether it is a perfect nest whose every iteration has elements of its own, along rows."""
    band = band_of(loop)
    indices = {header.index for header in band}
    accesses = (r.access for r in references(loop) if r.access.variables & indices)
    return not band[-1].inner_loops and all(
        indices <= access.variables and access.stride(band[-1].index) == 1 for access in accesses
    )


def _joined(first: Loop, second: Loop) -> Loop | None:
    """If they have one range and share an array, and all iterations stay independent."""
    ours, theirs = band_of(first), band_of(second)
    if len(ours) != len(theirs) or widest_element(first) != widest_element(second):
        return None
    rewrite = Rewrite({b.index: Index.of(a.index) for a, b in zip(ours, theirs, strict=True)})
    theirs = band_of(second.rewritten(rewrite))
    if any((a.lower, a.upper) != (b.lower, b.upper) for a, b in zip(ours, theirs, strict=True)):
        return None
    arrays = [{array for array in loop.arrays if array.shape} for loop in (first, second)]
    if arrays[0].isdisjoint(arrays[1]) or len(arrays[0] | arrays[1]) > _MOST_ARRAYS:
        return None
    inner = (ours[-1], theirs[-1])
    joined = stack(ours, [n for o in inner for n in o.body], [a for o in inner for a in o.locals])
    assert isinstance(joined, Loop)
    if any(found.carrier and not found.is_reduction for found in dependences(joined)):
        return None
    try:
        check_vectorizable(band_of(joined)[-1])
    except ScheduleError:
        return None
    return joined
