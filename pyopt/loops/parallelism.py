"""Tells which loops of a nest may run their iterations at the same time."""

from __future__ import annotations

import enum

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.sets import TooComplexError
from pyopt.ir import Operation
from pyopt.ir.declarations.loops import is_counted
from pyopt.loops.analysis.legality import carried_by
from pyopt.loops.codegen.overlap import doubts_about
from pyopt.loops.ir import Loop, walk
from pyopt.loops.reading.outside import UnsupportedError
from pyopt.loops.reading.reader import read_nest


class Parallelism(enum.IntEnum):
    SEQUENTIAL = 0  # also where the analysis cannot tell
    REDUCTION = 1  # iterations share only sums, or the like, whose order is free
    PARALLEL = 2


def loop_parallelism(
    op: Operation, assume_no_overlap: bool = False
) -> dict[Operation, Parallelism]:
    """How the iterations of each counted loop in `op`, itself included, are related.

    The answer for a loop holds within one iteration of those around it. Distinct memrefs that may
    alias make it SEQUENTIAL, unless the caller rules that out with `assume_no_overlap`.
    """
    aliases = Aliases()
    found: dict[Operation, Parallelism] = {}
    for loop in op.walk():
        if is_counted(loop) and loop not in found:
            found[loop] = Parallelism.SEQUENTIAL
            try:
                found |= _classified(loop, aliases, assume_no_overlap)
            except (UnsupportedError, TooComplexError):
                continue
    return {loop: found[loop] for loop in op.walk() if loop in found}


def _classified(
    op: Operation, aliases: Aliases, assume_no_overlap: bool
) -> dict[Operation, Parallelism]:
    nest = read_nest([op])
    if not assume_no_overlap and doubts_about(nest.root, aliases):
        return {}
    # Even a carried value that nothing reads ties the iterations together.
    found: dict[Operation, Parallelism] = {
        loop: Parallelism.REDUCTION if loop.results else Parallelism.PARALLEL
        for loop in op.walk()
        if is_counted(loop)
    }
    around = {
        node: path[:depth]
        for _, path in walk(nest.root)
        for depth, node in enumerate(path)
        if isinstance(node, Loop)
    }
    for loop, outer in around.items():
        origin = nest.origins[loop.index]
        for dependence in carried_by(loop, outer):
            kind = Parallelism.REDUCTION if dependence.is_reduction else Parallelism.SEQUENTIAL
            found[origin] = min(found[origin], kind)
    return found
