"""Steps that mark a loop for code generation. `check_execution` judges the marks together."""

from __future__ import annotations

from dataclasses import replace

from pyopt.ir import INDEX, FloatType, bit_width
from pyopt.loops.analysis.dependences import references_to
from pyopt.loops.analysis.legality import carried_by
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Apply, Array, Loop, Path, loops_of, reduction_of, subexpressions

_MOST_COPIES = 64


def vectorize(loop: Loop, outer: Path, lanes: int) -> Loop:
    """Runs `lanes` iterations at once in vectors, together with any loops inside.

    for j: for k: c[j] += b[k, j]  ->  for j step 4: for k: c[j : j + 4] += b[k, j : j + 4]
    """
    if not 1 <= lanes <= _MOST_COPIES:
        raise ScheduleError(f"a vector has from 1 to {_MOST_COPIES} lanes")
    if any(other.lanes > 1 for other in (*loops_of(outer), *loop.inner_loops)):
        raise ScheduleError("a loop around it or inside it is vectorized already")
    _check_no_threads_inside(loop)
    check_vectorizable(loop)
    return replace(loop, lanes=lanes)


def check_vectorizable(loop: Loop) -> None:
    """Refuses what vectors cannot express, whatever the dependences."""
    for expr in subexpressions(e for s in loop.statements for e in (s.target, s.value)):
        if isinstance(expr, Apply) and expr.operator.may_trap and not expr.operator.tests_subscript:
            raise ScheduleError(f"'{expr.operator.op.name}' may trap in an inactive lane")
        if isinstance(expr.type, FloatType) and bit_width(expr.type) not in (32, 64):
            raise ScheduleError(f"there are no vectors of {expr.type}")
    for statement in loop.statements:
        target = statement.target
        if target.array in loop.all_locals:
            continue
        is_one_each, is_one_element = any(target.slopes(loop.index)), target.stride(loop.index) == 0
        if not is_one_each and not (is_one_element and reduction_of(statement)):
            raise ScheduleError(f"two lanes may update one element of {target}")
    for inner in loop.inner_loops:
        if any(end.trend(loop.index) is None for end in (inner.lower, inner.upper)):
            raise ScheduleError(f"the range of {inner.index} is irregular in {loop.index}")


def widest_element(loop: Loop) -> int:
    """In bits. It decides how many iterations fit in a vector."""
    types = {access.type for s in loop.statements for access in (s.target, *s.reads)}
    return max((bit_width(type_) for type_ in types - {INDEX}), default=64)


def unroll(loop: Loop, outer: Path, copies: int) -> Loop:
    """Unrolls, and jams the copies of the loops inside. Of a vectorized loop, it copies vectors.

    for i: for k: S(i, k)  ->  for i step 2: for k: S(i, k); S(i + 1, k)
    """
    if not 1 <= copies <= _MOST_COPIES:
        raise ScheduleError(f"a loop is unrolled from 1 to {_MOST_COPIES} times")
    _check_no_threads_inside(loop)
    return replace(loop, unroll=copies)


def _check_no_threads_inside(loop: Loop) -> None:
    if any(inner.is_threaded for inner in loop.inner_loops):
        raise ScheduleError("a loop inside it is threaded")


def thread(loop: Loop, outer: Path) -> Loop:
    """Shares the iterations among threads, each of which reduces into a copy of its own."""
    if any(other.is_threaded for other in (*loops_of(outer), *loop.inner_loops)):
        raise ScheduleError("a loop around it or inside it is threaded already")
    if any(other.block_size > 1 for other in loops_of(outer)):
        raise ScheduleError("a loop around it is vectorized or unrolled")
    reduced_arrays(loop, outer)
    return replace(loop, is_threaded=True)


def prefetch(loop: Loop, outer: Path, array: str) -> Loop:
    """Asks for `array` some way ahead of each vector that the loop's own statements move."""
    if all(other.lanes == 1 for other in (*loops_of(outer), loop)):
        raise ScheduleError("it takes a vectorized loop")
    _check_has_array(loop, array)
    return replace(loop, prefetched=(*loop.prefetched, array))


def stage(loop: Loop, outer: Path, array: str) -> Loop:
    """Has the columns of `array` copied before the loop, if they are long and read often."""
    _check_has_array(loop, array)
    return replace(loop, staged=array)


def _check_has_array(loop: Loop, array: str) -> None:
    if not any(other.name == array and other.shape for other in loop.arrays):
        raise ScheduleError(f"loop {loop.index} has no array {array}")


def reduced_arrays(loop: Loop, outer: Path) -> list[Array]:
    """The arrays that different iterations accumulate into. Nothing else may tie them together."""
    arrays: dict[Array, None] = {}
    for dependence in carried_by(loop, outer):
        if not dependence.is_reduction:
            raise ScheduleError(f"it would break {dependence}")
        arrays[dependence.source.access.array] = None
    for array in arrays:
        if len({r.combiner for r in references_to(array, loop)}) > 1:
            raise ScheduleError(f"{array} is both accumulated into and used otherwise")
    return list(arrays)
