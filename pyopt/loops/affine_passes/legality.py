"""Reads affine loops as Loop IR to find their dependences, and says why a pass leaves one alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.sets import TooComplexError
from pyopt.dialects import affine
from pyopt.ir import Operation, remark, warn
from pyopt.loops.analysis.dependences import Dependence, dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.codegen.overlap import doubts_about
from pyopt.loops.ir import Loop, Node
from pyopt.loops.reading.outside import UnsupportedError
from pyopt.loops.reading.reader import Nest, read_nest
from pyopt.passes import CompileOptions

NoOverlap = Annotated[bool, "take distinct memrefs to share no element, as mlir-opt does"]


class OverlapError(ScheduleError):
    """All that stands in the way is that memrefs may share elements."""


@contextmanager
def attempt(verb: str, loop: Operation, options: CompileOptions) -> Iterator[None]:
    """Turns a refusal into a diagnostic. The body must refuse before it changes anything."""
    try:
        yield
    except OverlapError as error:  # mlir-opt would go ahead, so silence would surprise
        warn(loop.loc, f"not {verb}: {error}; add llvm.noalias, or the option assume-no-overlap")
    except (ScheduleError, UnsupportedError, TooComplexError) as error:
        if options.remarks:
            remark(loop.loc, f"not {verb}: {str(error) or 'it is too complex to analyse'}")


class Analysis:
    """The Loop IR of sibling loops, within one iteration of those around them."""

    def __init__(self, loops: Sequence[affine.ForOp]) -> None:
        self._nest: Nest = read_nest(loops)

    def loop_of(self, op: affine.ForOp) -> Loop:
        for node in self._nest.root.body:
            if isinstance(node, Loop) and self._nest.origins[node.index] is op:
                return node
        raise ScheduleError("it does nothing")

    def check_no_overlap(self, is_assumed: bool) -> None:
        if not is_assumed and (doubts := doubts_about(self._nest.root, Aliases())):
            if doubts.pairs:
                raise OverlapError("{} and {} may overlap".format(*doubts.pairs[0]))
            raise OverlapError(f"the elements of {doubts.layouts[0]} may overlap")


def memory_dependences(node: Node) -> list[Dependence]:
    """Those through memrefs made outside. Carried values stay SSA values, which passes see."""
    return [dependence for dependence in dependences(node) if dependence.sink.access.array.source]


def outermost_loops(root: Operation) -> list[affine.ForOp]:
    return [loop for loop in root.find(affine.ForOp) if not loop.enclosing(affine.ForOp)]


def is_innermost(loop: affine.ForOp) -> bool:
    return len(loop.find(affine.ForOp)) == 1
