"""`--affine-loop-unroll` and `--affine-loop-unroll-jam`."""

from __future__ import annotations

from typing import Annotated

from pyopt.analysis.sets import NEGATIVE, POSITIVE
from pyopt.dialects import affine
from pyopt.ir import IndexedAccess, Operation
from pyopt.loops.affine_passes.bounds import unrollable_trips
from pyopt.loops.affine_passes.copies import unroll_by, unroll_fully
from pyopt.loops.affine_passes.legality import (
    Analysis,
    NoOverlap,
    attempt,
    is_innermost,
    memory_dependences,
    outermost_loops,
)
from pyopt.loops.analysis.dependences import Dependence
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.passes import CompileOptions, PipelineError, register_pass

_FULLY = -1


@register_pass("affine-loop-unroll")
def unroll_loops(
    root: Operation,
    options: CompileOptions,
    *,
    unroll_factor: Annotated[int, "how many copies; -1 unrolls fully"] = 4,
    unroll_up_to_factor: Annotated[bool, "fully unroll a loop that is shorter than that"] = False,
    unroll_full_threshold: Annotated[
        int | None, "with a factor of -1: unroll any loop, and only those, of at most this count"
    ] = None,
    unroll_num_reps: Annotated[int, "how often to unroll the loops that are then innermost"] = 1,
    cleanup_unroll: Annotated[bool, "fully unroll a remainder of constant count"] = False,
) -> None:
    """Unroll the innermost affine loops."""
    if unroll_factor < 1 and unroll_factor != _FULLY:
        raise PipelineError("pass 'affine-loop-unroll' takes a positive factor, or -1")

    def unroll(loop: affine.ForOp) -> None:
        count = unrollable_trips(loop)
        is_short = unroll_up_to_factor and count is not None and count < unroll_factor
        if unroll_factor in (_FULLY, count) or is_short:
            unroll_fully(loop)
        elif unroll_factor > 1:
            rest = unroll_by(loop, unroll_factor, jam=False)
            if rest and count is not None and (cleanup_unroll or count % unroll_factor == 1):
                unroll_fully(rest)

    def is_chosen(loop: affine.ForOp) -> bool:
        if unroll_factor != _FULLY or unroll_full_threshold is None:
            return is_innermost(loop)
        return (count := unrollable_trips(loop)) is not None and count <= unroll_full_threshold

    for _ in range(unroll_num_reps):
        for loop in [loop for loop in reversed(root.find(affine.ForOp)) if is_chosen(loop)]:
            with attempt("unrolled", loop, options):
                unroll(loop)


@register_pass("affine-loop-unroll-jam")
def unroll_and_jam_loops(
    root: Operation,
    options: CompileOptions,
    *,
    unroll_jam_factor: Annotated[int, "how many copies"] = 4,
    assume_no_overlap: NoOverlap = False,
) -> None:
    """Unroll the outermost affine loops, and merge the copies of the loops inside."""
    if unroll_jam_factor < 1:
        raise PipelineError("pass 'affine-loop-unroll-jam' takes a positive factor")
    for loop in outermost_loops(root) if unroll_jam_factor > 1 else ():
        with attempt("unrolled and jammed", loop, options):
            if inner := [op for op in loop.body.ops if isinstance(op, affine.ForOp)]:
                _check_carried_values(loop, inner[-1])
                analysis = Analysis([loop])
                for dependence in memory_dependences(analysis.loop_of(loop)):
                    _check_jammed(loop, dependence)
                analysis.check_no_overlap(assume_no_overlap)
            unroll_by(loop, unroll_jam_factor, jam=True)


def _check_carried_values(loop: affine.ForOp, last_inner: Operation) -> None:
    for user in (user for argument in loop.iter_args for user in argument.users):
        if not last_inner.is_before(loop.body.ancestor_of(user) or user):
            raise ScheduleError("an iteration needs the one before it ahead of its last inner loop")


def _check_jammed(loop: affine.ForOp, dependence: Dependence) -> None:
    """Copies keep their order within one innermost body, so only its loops can reverse it."""
    if dependence.signs[0] != POSITIVE:
        return
    array = dependence.sink.access.array.source
    homes = {
        access.enclosing(affine.ForOp)
        for access in loop.find(IndexedAccess)
        if access.accessed_memref is array
    }
    leading = (sign for sign in dependence.signs[1:] if sign & NEGATIVE or sign == POSITIVE)
    is_backwards = next(leading, POSITIVE) != POSITIVE
    if is_backwards or len(homes) > 1 or not all(home and is_innermost(home) for home in homes):
        raise ScheduleError(f"it could reverse {dependence}")
