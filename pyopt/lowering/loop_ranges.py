"""mlir-opt's passes that count a loop's iterations in another way, but keep them all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pyopt.build.control import expand_ranges, for_range, parallel_loop
from pyopt.build.scalars import Natural, Scalar
from pyopt.build.threads import digits
from pyopt.dialects import affine, arith, scf
from pyopt.ir import (
    INDEX,
    AffineMap,
    Bound,
    Builder,
    LoopLike,
    Operation,
    Rewriter,
    as_static,
    constant_int,
)
from pyopt.ir.bounds import join_bounds
from pyopt.ir.carried import control_operands, set_inits
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.passes import CompileOptions, PipelineError, register_pass


@register_pass("affine-loop-normalize")
def normalize_loops(root: Operation, options: CompileOptions) -> None:
    """Make each affine.for with one lower bound count from 0 by 1."""
    for loop in root.find(affine.ForOp):
        lower, counter = loop.lower_bound, loop.induction_var
        if len(lower.map.results) > 1 or (lower.map.constant_results == (0,) and loop.step == 1):
            continue
        map_, operands = join_bounds([lower, Bound(AffineMap.identity(1), [counter])])
        position, users = (
            map_.with_results([map_.results[0] + map_.results[1] * loop.step]),
            list(counter.users),
        )
        old = Builder.after_definition(counter).value(affine.ApplyOp(position, operands))
        for user in users:
            user.replace_operand(counter, old)
        map_, operands = join_bounds([lower, loop.upper_bound])
        trips = [(upper - map_.results[0]).ceildiv(loop.step) for upper in map_.results[1:]]
        loop.upper_bound = affine.canonicalize_map(map_.with_results(trips), operands)
        loop.lower_bound, loop.step = Bound.of(0), 1


@register_pass("scf-for-loop-peeling")
def peel_loops(root: Operation, options: CompileOptions) -> None:
    """Give the last, partial step of each scf.for a loop of its own."""
    for loop in reversed(root.find(scf.ForOp)):
        if constant_int(loop.step) == 1 or loop.is_unsigned:
            continue
        b, (lower, upper, step) = Builder.before(loop), loop.ranges[0]
        span = Natural(b, Scalar(b, upper).maximum(lower).value) - lower
        split = (span // step * step + lower).value
        if as_static(split) == as_static(upper):
            continue
        rest = Builder.after(loop).clone(loop)
        for old, new in zip(loop.results, rest.results, strict=True):
            old.replace_uses_with(new)
        set_inits(rest, loop.results)
        loop.upper_bound = rest.lower_bound = split


@register_pass("scf-parallel-loop-tiling")
def tile_parallel_loops(
    root: Operation,
    options: CompileOptions,
    *,
    parallel_loop_tile_sizes: Annotated[tuple[int, ...], "for each counter; by default 1"] = (),
) -> None:
    """Make each innermost scf.parallel without reductions a loop over tiles around one in each."""
    if min(parallel_loop_tile_sizes, default=1) < 1:
        raise PipelineError("pass 'scf-parallel-loop-tiling' takes positive sizes")
    for loop in root.find(scf.ParallelOp):
        if loop.results or len(loop.find(scf.ParallelOp)) > 1:
            continue
        r, sizes = Rewriter.before(loop), (*parallel_loop_tile_sizes, *[1] * len(loop.step))
        leaps = [Scalar(r, step) * size for step, size in zip(loop.step, sizes, strict=False)]
        rows = zip(loop.lower_bound, loop.upper_bound, leaps, strict=True)
        tiles = parallel_loop(r, [(lower, upper, leap.value) for lower, upper, leap in rows])
        starts = [Natural(tiles, start) for start in tiles.block.arguments]
        ends = [
            start + (start.lift(upper) - start).apply(arith.MinUIOp, leap)
            for start, upper, leap in zip(starts, loop.upper_bound, leaps, strict=True)
        ]
        loop.lower_bound = [start.value for start in starts]
        loop.upper_bound = [end.value for end in ends]
        tiles.insert(loop.detach())


@register_pass("affine-loop-coalescing")
def coalesce_loops(root: Operation, options: CompileOptions) -> None:
    """Make each perfect, rectangular nest of affine.for or scf.for one scf.for."""
    merged: set[Operation] = set()
    for op in root.walk():
        if op not in merged and len(nest := _rectangular_nest(op)) > 1:
            merged.update(nest)
            _coalesce(nest)
    legalize_affine(root)


def _rectangular_nest(op: Operation) -> list[LoopLike]:
    nest: list[LoopLike] = []
    while isinstance(op, affine.ForOp | scf.ForOp) and op.induction_var.type is INDEX:
        is_unsigned = isinstance(op, scf.ForOp) and op.is_unsigned
        if is_unsigned or (nest and not _is_whole_body(op, nest)):
            break
        nest.append(op)
        op = op.body.ops[0]
    return nest


def _is_whole_body(loop: LoopLike, outer: Sequence[LoopLike]) -> bool:
    """And whether its range is the same in each trip, and it alone sees what they carry."""
    carried, end = outer[-1].iter_args, outer[-1].body.terminator
    return (
        loop.next is end
        and [*loop.carried_inits, *loop.results] == [*carried, *end.operands]
        and all(user is loop for value in carried for user in value.users)
        and not any(map(outer[0].defines_inside, control_operands(loop)))
    )


def _coalesce(nest: Sequence[LoopLike]) -> None:
    r = Rewriter.before(nest[0])
    ranges = [expand_ranges(r, loop)[0] for loop in reversed(nest)]
    trips = [
        (Natural(r, Scalar(r, upper).maximum(lower).value) - lower).ceildiv(step).value
        for lower, upper, step in ranges
    ]
    one = for_range(r, 0, Natural.product(r, trips).value, inits=nest[0].carried_inits)
    counters = [
        (Scalar(one.b, trip) * step + lower).value
        for trip, (lower, _, step) in zip(digits(one.b, one.counter, trips), ranges, strict=True)
    ]
    for loop, counter in zip(reversed(nest), counters, strict=True):
        loop.induction_var.replace_uses_with(counter)
    totals = one.b.inline_body(nest[-1].body, [counters[0], *one.carried])
    r.replace(nest[0], one.carry_on(totals))
