"""Makes one nest of neighbours that pass over the same elements, so that they are fetched once."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from pyopt.loops.analysis.dependences import dependences, references
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Affine, Guard, Loop, Node, Rewrite, Variable, band_of, scope, stack
from pyopt.loops.transforms.fusion import set_aside
from pyopt.loops.transforms.marking import check_vectorizable, widest_element
from pyopt.loops.transforms.privatization import privatize

_MOST_ARRAYS = 10  # more streams than this outrun the prefetchers and the registers


def join_neighbours(root: Guard, kept: Collection[Variable] = ()) -> Guard:
    """Joins elementwise nests, but for those over `kept`. An array between two becomes a scalar.

    for i: t[i] = a[i] * b[i]
    for i: s += t[i] * a[i]    ->  for i: t = a[i] * b[i]; s += t * a[i]
    """
    body: list[Node] = []
    last: Loop | None = None
    for node in root.body:
        if isinstance(node, Loop) and node.index not in kept and _is_elementwise(node):
            with suppress(ScheduleError):
                if last:
                    between = body[body.index(last) :]
                    joined = _joined(last, node)
                    before, after = set_aside(scope([*between, node]), [last, node], ())
                    body[-len(between) :] = (*before, joined, *after)
                    last = joined
                    continue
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


def _joined(first: Loop, second: Loop) -> Loop:
    ours, theirs = band_of(first), band_of(second)
    if len(ours) != len(theirs) or widest_element(first) != widest_element(second):
        raise ScheduleError("they differ in depth, or in the width of their elements")
    rewrite = Rewrite({b.index: Affine.of(a.index) for a, b in zip(ours, theirs, strict=True)})
    theirs = band_of(second.rewritten(rewrite))
    if any((a.lower, a.upper) != (b.lower, b.upper) for a, b in zip(ours, theirs, strict=True)):
        raise ScheduleError("their ranges differ")
    arrays = [{array for array in loop.arrays if array.shape} for loop in (first, second)]
    if arrays[0].isdisjoint(arrays[1]) or len(arrays[0] | arrays[1]) > _MOST_ARRAYS:
        raise ScheduleError("they share too little")
    inner = (ours[-1], theirs[-1])
    joined = stack(ours, [n for o in inner for n in o.body], [a for o in inner for a in o.locals])
    assert isinstance(joined, Loop)
    for dependence in dependences(joined):
        if dependence.carrier and not dependence.is_reduction:
            raise ScheduleError(f"the iterations are tied by {dependence}")
    check_vectorizable(band_of(joined)[-1])
    return joined
