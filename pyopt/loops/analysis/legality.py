"""The one test behind every schedule: no dependence may come to run backwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from pyopt.analysis.index import Index
from pyopt.analysis.sets import EQUAL, NEGATIVE, POSITIVE
from pyopt.loops.analysis.dependences import Dependence, dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Loop, Node, Path, band_of, constraints_of

# The signs that a dependence has under a new order of execution, most significant first.
NewSigns = Callable[[Dependence], Iterable[int]]


def check_order(node: Node, known: tuple[Index, ...], new_signs: NewSigns) -> None:
    """Raises ScheduleError, naming the dependence, if a sink may run before its source."""
    for dependence in dependences(node, known):
        if not dependence.is_reduction:
            for sign in new_signs(dependence):
                if sign & NEGATIVE:
                    raise ScheduleError(f"it would reverse {dependence}")
                if sign == POSITIVE:
                    break


def check_execution(node: Node, outer: Path) -> None:
    """Checks the loops that are marked to run in vectors, in lockstep or on threads."""
    check_order(node, constraints_of(outer), _signs_as_marked)


def check_arrangement(
    loop: Loop, outer: Path, band: Sequence[Loop], inner: Mapping[Loop, Loop] | None = None
) -> None:
    """Checks a perfect nest as it would be with the headers of `band`, in their order.

    `inner` gives new headers to loops further in. Nothing is built, so it is cheap to ask.
    """
    old = [header.index for header in band_of(loop)]
    order = [old.index(header.index) for header in band]

    def new_signs(dependence: Dependence) -> Iterable[int]:
        signs = (*(dependence.signs[level] for level in order), *dependence.signs[len(order) :])
        rest = ((inner or {}).get(header, header) for header in dependence.loops[len(order) :])
        return _signs_as_marked(dependence._replace(loops=(*band, *rest), signs=signs))

    check_order(loop, constraints_of(outer), new_signs)


def _signs_as_marked(dependence: Dependence) -> Iterable[int]:
    """Iterations of one block run statement by statement, copy by copy, and lanes at once."""
    in_block: list[tuple[Loop, int]] = []
    for loop, sign in zip(dependence.loops, dependence.signs, strict=True):
        if loop.is_threaded and sign != EQUAL:
            yield NEGATIVE
        elif loop.block_size > 1:
            in_block.append((loop, sign))
            yield sign | EQUAL
        else:
            yield sign
    source, sink = dependence.source, dependence.sink
    if source.position != sink.position:
        yield POSITIVE if source.position < sink.position else NEGATIVE
    yield from (sign for loop, sign in in_block if loop.lanes == 1)
    if source.is_write and any(loop.lanes > 1 and sign != EQUAL for loop, sign in in_block):
        yield NEGATIVE  # a vector statement reads all its lanes before it writes any


def carried_by(loop: Loop, outer: Path = ()) -> list[Dependence]:
    """The dependences between iterations of `loop`, reductions included."""
    return [d for d in dependences(loop, constraints_of(outer)) if d.carrier is loop]
