"""Shares items out among threads. Sums are joined in a fixed order, so results reproduce."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, axes_of, maximum, minimum, product, sizes_of
from pyopt.build.buffers import allocate
from pyopt.build.control import ForNest, for_range, if_then
from pyopt.dialects import memref, scf
from pyopt.ir import UNIT, Builder, LoopLike, MemRefType, Mixed, Operation, TypedAttr, Value
from pyopt.ir.nesting import nested_ops
from pyopt.loops.codegen.threads import PIECES_FOR_UNEVEN_WORK, bits_differ, most_workers_for
from pyopt.loops.codegen.values import Values
from pyopt.loops.items.independence import Items
from pyopt.loops.items.plan import guessed_trips, trip_limit
from pyopt.loops.items.ranges import Stretch, Writer, copy_of_loop
from pyopt.target.costs import WORK_FOR_A_THREAD, cost_of

_WORK_FOR_A_PRIVATE_ELEMENT = 8


class Workers:
    def __init__(self, items: Items, threads: int) -> None:
        self._items, self._most = items, most_workers_for(threads)
        self._is_even = True
        self._work = self._work_in(items.loop) * axes_of(items.loop)[0].trips
        self._elements = sum((product(sizes_of(buffer)) for buffer in items.summed), Index(0))

    def _work_in(self, owner: Operation) -> Index:
        """For one run of its body. It may wrap around, which can only cost time."""
        plain, total = 0.0, Index(0)
        for op in nested_ops(owner):
            plain += cost_of(op)
            if op.regions:
                total += self._work_in(op) * self._trips(op)
        return total + round(plain)

    def _trips(self, op: Operation) -> Index:
        loop = self._items.loop
        limit = trip_limit(op, loop) if isinstance(op, LoopLike) else None
        self._is_even &= isinstance(op, LoopLike) and limit == axes_of(op)[0].trips
        return limit or Index(max(round(guessed_trips(op)), 1))

    @property
    def are_worthwhile(self) -> bool:
        loop = self._items.loop
        is_known = not any(map(loop.defines_inside, self._work.values))
        is_safe = not any(term.may_trap for term in self._work.nonlinear_terms())
        return (
            is_known
            and is_safe
            and (bool(self._work.terms) or self._work.constant >= 2 * WORK_FOR_A_THREAD)
        )

    @property
    def tests(self) -> list[Index]:
        """Each worker copies the arrays that all add to, which its work must outweigh."""
        surplus = self._work - self._elements * _WORK_FOR_A_PRIVATE_ELEMENT
        return [surplus] if self._items.summed else []

    def run(self, write: Writer, group: int, b: Builder, whole: Stretch) -> Sequence[Value]:
        """Each worker runs what `write` makes of some whole groups of items."""
        items, values = self._items, Values(b)
        groups = maximum((Index.of(whole.end) - whole.first).ceildiv(whole.step * group), 1)
        price = maximum(self._elements * _WORK_FOR_A_PRIVATE_ELEMENT, WORK_FOR_A_THREAD)
        count = values.index(maximum(minimum(self._work // price, groups, self._most), 1))
        operators = [total.operator for total in items.totals]
        totals = [allocate(b, [self._most], operator.type) for operator in operators]
        sizes = {buffer: _sizes(values, buffer) for buffer in items.summed}
        parts = {a: allocate(b, [count, *sizes[a]], f.type) for a, f in items.summed.items()}

        workers = b.insert(
            scf.ParallelOp([values.index(Index(0))], [count], [values.index(Index(1))])
        )
        workers.attributes[workers.WORKERS] = UNIT
        inner, worker = values.nested(b.at(workers.body)), workers.induction_var
        # Apart from the others', which would share its cache lines.
        own = {a: allocate(inner.builder, sizes[a], f.type) for a, f in items.summed.items()}
        for array, operator in items.summed.items():
            _fill(inner, own[array], operator.identity)
        pieces = Index.of(count) * (1 if self._is_even else PIECES_FOR_UNEVEN_WORK)
        length = Index.of(inner.index(groups.ceildiv(pieces) * (whole.step * group)))
        starts = [inner.constant(operator.identity) for operator in operators]
        nest = for_range(inner.builder, worker, inner.index(pieces), count, starts)
        first = length * Index.of(nest.counter) + whole.first
        bounds = map(
            inner.nested(nest.b).index, (first, minimum(first + length, Index.of(whole.end)))
        )
        piece = Stretch(next(bounds), next(bounds), whole.step, nest.carried, own)
        for total, buffer in zip(nest.carry_on(write(nest.b, piece)), totals, strict=True):
            inner.builder.insert(memref.StoreOp(total, buffer, [worker]))
        for array, buffer in own.items():
            box = _over(inner, buffer)
            element = box.b.value(memref.LoadOp(buffer, box.counters))
            box.b.insert(memref.StoreOp(element, parts[array], [worker, *box.counters]))
            inner.builder.insert(memref.DeallocOp(buffer))
        inner.builder.insert(scf.ReduceOp())

        results = self._joined(values, count, whole.inits, totals, parts)
        for buffer in (*totals, *parts.values()):
            b.insert(memref.DeallocOp(buffer))
        return results

    def _joined(
        self,
        values: Values,
        count: Value,
        inits: Sequence[Value],
        totals: Sequence[Value],
        parts: dict[Value, Value],
    ) -> Sequence[Value]:
        nest = for_range(values.builder, 0, count, 1, inits)
        inner = values.nested(nest.b)
        for array, operator in self._items.summed.items():
            box = _over(inner, array)
            each = inner.nested(box.b)
            part = box.b.value(memref.LoadOp(parts[array], [nest.counter, *box.counters]))
            # Elements that the loop leaves alone may be read-only, or in use by another thread.
            changed = bits_differ(operator.type, part, each.constant(operator.identity), each.apply)
            then = if_then(box.b, changed)
            total = each.nested(then).apply(
                operator, then.value(memref.LoadOp(array, box.counters)), part
            )
            then.insert(memref.StoreOp(total, array, box.counters))
        terms = [nest.b.value(memref.LoadOp(buffer, [nest.counter])) for buffer in totals]
        triples = zip(self._items.totals, nest.carried, terms, strict=True)
        return nest.carry_on([inner.apply(total.operator, a, b) for total, a, b in triples])


def copy_with_own_scratch(items: Items, b: Builder, stretch: Stretch) -> Sequence[Value]:
    values, own = Values(b), {}
    for buffer, scratch in items.scratch.items():
        if not items.loop.defines_inside(buffer):
            element = buffer.type_as(MemRefType).element
            own[buffer] = allocate(b, _sizes(values, buffer), element)
            if scratch.filling:
                _fill(values, own[buffer], scratch.filling)
    loop = copy_of_loop(items.loop, b, stretch._replace(buffers={**stretch.buffers, **own}))
    for buffer in own.values():
        b.insert(memref.DeallocOp(buffer))
    return loop.results


def _sizes(values: Values, buffer: Value) -> list[Mixed]:
    return [values.index(size) if size.terms else size.constant for size in sizes_of(buffer)]


def _over(values: Values, buffer: Value) -> ForNest[Builder]:
    return ForNest(values.builder, [(0, size, 1) for size in _sizes(values, buffer)])


def _fill(values: Values, buffer: Value, number: TypedAttr) -> None:
    constant, box = values.constant(number), _over(values, buffer)
    box.b.insert(memref.StoreOp(constant, buffer, box.counters))
