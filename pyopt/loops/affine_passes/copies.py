"""Runs several iterations of an affine loop in one, with or without jamming the loops inside."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from pyopt.dialects import affine
from pyopt.ir import Block, Builder, Operation, Rewriter, Value
from pyopt.loops.affine_passes.bounds import (
    check_step,
    derived,
    keep_span_in_range,
    offset_from,
    unrollable_trips,
)
from pyopt.loops.analysis.ranges import ScheduleError

_MOST_OPS = 200_000  # in the copies of one loop

Copy = dict[Value, Value]  # the values of one iteration


def unroll_fully(loop: affine.ForOp) -> None:
    if (count := unrollable_trips(loop)) is None:
        raise ScheduleError("its trip count is not constant")
    _check_size(loop, count)
    rewriter, carried = Rewriter.before(loop), list(loop.inits)
    for number in range(count):
        index = _shifted(rewriter, loop.lower_bound, number * loop.step)
        copy: Copy = dict(zip(loop.body.arguments, [index, *carried], strict=True))
        carried = rewriter.clone_body(loop.body, copy)
    rewriter.replace(loop, carried)


def unroll_by(loop: affine.ForOp, factor: int, jam: bool) -> affine.ForOp | None:
    """Puts a loop of `factor` copies before `loop`, which stays, and is given, if any are left.

    With `jam`, only what follows the last inner loop may use the carried values.
    """
    _check_size(loop, factor)
    check_step(loop, factor)
    count, stride = unrollable_trips(loop), loop.step * factor
    if count is not None and count < factor:
        raise ScheduleError(f"it has fewer than {factor} iterations")
    end, rest_start = _division(loop, factor, count)
    rewriter = Rewriter.before(loop)
    main = rewriter.insert(affine.ForOp(loop.lower_bound, end, stride, loop.inits))
    main.induction_var.name = loop.induction_var.name
    body, first = rewriter.at(main.body), main.induction_var
    later = [_shifted(body, offset_from(first, 0), n * loop.step) for n in range(1, factor)]
    copies: list[Copy] = [{loop.induction_var: index} for index in (first, *later)]
    rest = _jam(body, loop.body, copies) if jam else loop.body.ops[:-1]
    carried: Sequence[Value] = main.iter_args
    for copy in copies:
        copy.update(zip(loop.iter_args, carried, strict=True))
        _clone(body, rest, [copy])
        carried = _values(loop.body.terminator.operands, [copy])
    body.insert(affine.YieldOp(carried))
    if count is not None and count % factor == 0:
        rewriter.replace(loop, main.results)
        return None
    loop.lower_bound, loop.inits = rest_start, main.results
    return loop


def _check_size(loop: affine.ForOp, copies: int) -> None:
    if copies * len(loop.walk()) > _MOST_OPS:
        raise ScheduleError(f"{copies} copies of it would be too large")


def _division(
    loop: affine.ForOp, factor: int, count: int | None
) -> tuple[affine.Bound, affine.Bound]:
    """Where the whole groups of iterations end, and where the others start."""
    lower, stride = loop.lower_bound, loop.step * factor
    if count is not None:
        end = derived([lower], lambda first: [first + count // factor * stride])
        return end, end
    if len(lower.map.results) > 1 or len(loop.upper_bound_map.results) > 1:
        raise ScheduleError("a bound is a min or a max, so the remainder's would not be affine")
    keep_span_in_range(loop)
    end = derived(
        [lower, loop.upper_bound],
        lambda first, last: [first + (last - first + (loop.step - 1)) // stride * stride],
    )
    # If the loop is empty, the end may lie before the start.
    return end, derived([lower, end], lambda *both: both)


def _shifted(builder: Builder, bound: affine.Bound, distance: int) -> Value:
    return builder.value(affine.ApplyOp(*derived([bound], lambda index: [index + distance])))


def _jam(builder: Builder, block: Block, copies: Sequence[Copy]) -> list[Operation]:
    """Copies `block` up to its last loop, and gives the ops after that, less the terminator."""
    pending: list[Operation] = []
    for op in block.ops[:-1]:
        if isinstance(op, affine.ForOp):
            _clone(builder, pending, copies)
            pending = []
            _jam_loop(builder, op, copies)
        else:
            pending.append(op)
    return pending


def _jam_loop(builder: Builder, loop: affine.ForOp, copies: Sequence[Copy]) -> None:
    bounds = (loop.lower_bound, loop.upper_bound)
    operands = [value for bound in bounds for value in bound.operands]
    if any(len(set(_values([value], copies))) > 1 for value in operands):
        _clone(builder, [loop], copies)  # each copy has a range of its own
        return
    lower, upper = ((bound.map, _values(bound.operands, copies[:1])) for bound in bounds)
    shared = builder.insert(affine.ForOp(lower, upper, loop.step, _values(loop.inits, copies)))
    shared.induction_var.name = loop.induction_var.name
    arguments, results, count = iter(shared.iter_args), iter(shared.results), len(loop.results)
    for copy in copies:
        copy[loop.induction_var] = shared.induction_var
        copy.update(zip(loop.iter_args, islice(arguments, count), strict=True))
        copy.update(zip(loop.results, islice(results, count), strict=True))
    body = builder.at(shared.body)
    _clone(body, _jam(body, loop.body, copies), copies)
    body.insert(affine.YieldOp(_values(loop.body.terminator.operands, copies)))


def _clone(builder: Builder, ops: Sequence[Operation], copies: Sequence[Copy]) -> None:
    for copy in copies:
        for op in ops:
            builder.clone(op, copy)


def _values(originals: Sequence[Value], copies: Sequence[Copy]) -> list[Value]:
    return [copy.get(value, value) for copy in copies for value in originals]
