"""Hands the first items of a loop to faster code, where a test allows, and leaves it the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from pyopt.analysis.index import Index, maximum
from pyopt.build.control import expand_ranges, for_range, if_else
from pyopt.dialects import arith, scf
from pyopt.ir import INDEX, UNIT, Builder, LoopLike, Rewriter, Value, constant_int
from pyopt.loops.codegen.overlap import emit_test
from pyopt.loops.codegen.values import Values
from pyopt.loops.items.independence import Items
from pyopt.lowering.legalize_affine import legalize_affine


class Stretch(NamedTuple):
    """Some consecutive items."""

    first: Value
    end: Value
    step: int
    inits: Sequence[Value]
    buffers: Mapping[Value, Value] = {}  # which stand in for those that the loop names


# Writes the code for a stretch, and gives its totals.
Writer = Callable[[Builder, Stretch], Sequence[Value]]


def constant_step(loop: LoopLike) -> int | None:
    step = loop.ranges[0][2]
    number = step if isinstance(step, int) else constant_int(step)
    return number if number and number > 0 else None


def copy_of_loop(loop: LoopLike, b: Builder, stretch: Stretch) -> LoopLike:
    nest = for_range(b, stretch.first, stretch.end, stretch.step, stretch.inits)
    counter, type_ = nest.counter, loop.induction_var.type
    counter.name = loop.induction_var.name
    if type_ is not INDEX:
        counter = nest.b.value(arith.IndexCastOp(counter, type_))
    mapping = dict[Value, Value](zip(loop.body.arguments, [counter, *nest.carried], strict=True))
    nest.carry_on(nest.b.clone_body(loop.body, {**stretch.buffers, **mapping}))
    legalize_affine(nest.ops[0])
    return nest.ops[0]


def replace_items(
    items: Items, tests: Sequence[Index], group: int, write: Writer, is_rest_rare: bool = True
) -> None:
    """`write` gets all whole groups of items, if no doubt is founded and no test is negative."""
    loop, r = items.loop, Rewriter.before(items.loop)
    values, step = Values(r), constant_step(loop)
    assert step is not None
    first, end, _ = (values.leaf(bound) for bound in expand_ranges(r, loop)[0])
    trips = maximum((Index.of(end) - first).ceildiv(step), 0)
    stop = values.index(Index.of(first) + trips // group * (group * step))
    doubts = items.doubts._replace(assumptions=tests)
    whole = Stretch(first, end, step, loop.carried_inits)
    if group == 1 and not doubts:
        r.replace(loop, write(r, whole))
        return
    conditions = [r.value(arith.CmpIOp("slt", first, stop))]
    conditions += [emit_test(r, doubts)] if doubts else []
    *totals, start = if_else(
        r,
        reduce(values.both, conditions),
        lambda b: [*write(b, whole._replace(end=stop)), stop],
        [*whole.inits, first],
    )
    rest = whole._replace(first=start, inits=totals)
    if not is_rest_rare:
        r.replace(loop, copy_of_loop(loop, r, rest).results)
        return
    is_done = r.value(arith.CmpIOp("sge", start, end))
    results = if_else(r, is_done, totals, lambda b: copy_of_loop(loop, b, rest).results)
    assert isinstance(loop.prev, scf.IfOp)
    loop.prev.attributes[scf.FALLBACK] = UNIT
    r.replace(loop, results)
