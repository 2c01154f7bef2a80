"""Emits the body of a loop for a vector of items, with masks where they go different ways."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from pyopt.analysis.index import Index, Leaf, Size, Variable, evaluate_map, maximum, minimum
from pyopt.analysis.index.operations import affine_result
from pyopt.build.control import Arm, for_range, if_else
from pyopt.dialects import affine, arith, cf, memref, scf
from pyopt.ir import (
    I1,
    INDEX,
    Block,
    Bound,
    Builder,
    IndexedAccess,
    LoopLike,
    Mixed,
    Operation,
    StoreLike,
    Type,
    Value,
)
from pyopt.ir.declarations.structured import IfLike
from pyopt.loops.codegen.values import lanes_of, vector_type
from pyopt.loops.ir import Operator
from pyopt.loops.items.lanes import ItemValues
from pyopt.loops.items.plan import LanePlan, is_unrolled, runs_both_ways
from pyopt.loops.items.ranges import Stretch
from pyopt.loops.items.storage import LaneStorage, growing_type


def emit_in_lanes(plan: LanePlan, b: Builder, stretch: Stretch) -> list[Value]:
    """Runs items that fill whole vectors, and gives the totals."""
    values, lane = ItemValues(b, plan.lanes), Variable("lane", "lane", lanes=plan.lanes)
    storage = LaneStorage(plan, values, lane)
    storage.replaced.update(stretch.buffers)
    operators = [total.operator for total in plan.items.totals]
    starts = [values.wide(values.identity(operator)) for operator in operators]
    nest = for_range(b, stretch.first, stretch.end, stretch.step * plan.lanes, starts)
    place = Index.of(lane) if plan.divergence.direction > 0 else Index(plan.lanes - 1) - lane
    inner, item = values.nested(nest.b), place * stretch.step + nest.counter
    storage.fetch_slices(inner, item)
    sums = nest.carry_on(_Widener(plan, storage, item).run_items(inner, nest.carried))
    storage.return_slices(inner, item)
    storage.release(values)
    return [
        values.apply(operator, init, values.across_lanes(operator, partial))
        for operator, init, partial in zip(operators, stretch.inits, sums, strict=True)
    ]


class _Widener:
    def __init__(self, plan: LanePlan, storage: LaneStorage, item: Index) -> None:
        self._items, self._divergence, self._storage = plan.items, plan.divergence, storage
        self._item = item
        self._new: dict[Value, Value] = {}
        sums = (*self._items.totals, *self._items.updates.values())
        self._relaxed = {step: found.operator for found in sums for step in found.steps}

    def run_items(self, values: ItemValues, totals: Sequence[Value]) -> list[Value]:
        loop = self._items.loop
        counter = self._as_counter(values, loop, self._item)
        return list(map(values.wide, self._run(values, loop.body, [counter, *totals])))

    def _of(self, old: Value) -> Value:
        return self._new.get(old, old)

    def _translated(self, index: Index) -> Index:
        new: dict[Leaf, Index] = {}
        for old in (old for old in index.values if old in self._new):
            if old in self._items.growing:
                new[Size(old, 0)] = Index.of(Size(self._new[old], 0))
            else:
                new[old] = Index.of(self._new[old])
        return index.substitute(new | {self._items.loop.induction_var: self._item})

    def _as_counter(self, values: ItemValues, loop: LoopLike, index: Index) -> Value:
        value, type_ = values.index(index), loop.induction_var.type
        return value if type_ is INDEX else values.apply(Operator(arith.IndexCastOp, type_), value)

    def _fitted(
        self, values: ItemValues, new: Sequence[Value], old: Sequence[Value]
    ) -> list[Value]:
        """`new` as vectors, where the old values that they will stand for vary."""
        varying = self._divergence.varying
        return [values.wide(a) if b in varying else a for a, b in zip(new, old, strict=True)]

    def _run(
        self, values: ItemValues, block: Block, arguments: Sequence[Value] = ()
    ) -> list[Value]:
        self._new.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops[:-1]:
            values.builder.loc = op.loc
            self._new.update(zip(op.results, self._emit(values, op), strict=False))
        return list(map(self._of, block.terminator.operands))

    def _emit(self, values: ItemValues, op: Operation) -> Sequence[Value]:
        match op:
            case IndexedAccess():
                return self._access(values, op)
            case LoopLike():
                return self._for(values, op)
            case IfLike():
                return self._if(values, op)
            case scf.WhileOp():
                return self._while(values, op)
            case memref.AllocaScopeOp():
                return self._run(values, op.body)
            case memref.AllocOp() if op.result in self._items.growing:
                rows = arith.index_value(values.builder, op.mixed_sizes[0])
                type_ = growing_type(op.result, values.lanes)
                return [values.builder.value(memref.AllocOp(type_, [self._of(rows)]))]
            case memref.CastOp():
                return [self._of(op.source)]
            case memref.AllocLikeOp():
                return ()
            case memref.DeallocOp() if op.memref not in self._items.growing:
                return ()
            case memref.DimOp() if op.dimension is not None:
                size = self._divergence.reader.size(op.source, op.dimension)
                return [values.index(self._translated(size))]
        return self._computed(values, op)

    def _computed(self, values: ItemValues, op: Operation) -> Sequence[Value]:
        operands = list(map(self._of, op.operands))
        if isinstance(op, cf.AssertOp) and lanes_of(operands[0]) > 1:
            operands = [values.all_lanes(values.where_active(operands[0], values.number(I1, 1)))]
        if op in self._relaxed:  # flags that rule out overflow fail in another order
            return [values.apply(self._relaxed[op]._replace(op=type(op)), *operands)]
        if all(lanes_of(operand) == 1 for operand in operands):
            return values.builder.clone(op, dict(zip(op.operands, operands, strict=True))).results
        if indices := list(filter(None, (affine_result(v, Index.of) for v in op.results))):
            return [values.index(self._translated(index)) for index in indices]
        return [values.apply(Operator.of(op), *operands)]

    def _access(self, values: ItemValues, op: IndexedAccess) -> Sequence[Value]:
        subscripts = map(self._translated, self._divergence.reader.apply(*op.access))
        place, update = (
            self._storage.place_of(op, list(subscripts), self._new.get(op.accessed_memref)),
            self._items.updates.get(op),
        )
        if not isinstance(op, StoreLike):
            if update:
                return [values.identity(update.operator)]
            load = partial(self._storage.load, values, place, op.result.type)
            is_constant = op.accessed_memref in self._items.unchanged
            return [values.once((place.buffer, *place.subscripts), load) if is_constant else load()]
        if update:
            place.update(values, update.operator, self._of(op.stored_value))
        else:
            self._storage.store(values, place, self._of(op.stored_value))
        return ()

    def _condition(self, values: ItemValues, op: IfLike) -> Value:
        if not isinstance(op, affine.IfOp):
            return self._of(op.operands[0])
        rows = map(self._translated, self._divergence.reader.branch_conditions(op) or ())
        return reduce(values.both, map(values.holds, rows), values.number(I1, 1))

    def _if(self, values: ItemValues, op: IfLike) -> Sequence[Value]:
        def arm(block: Block | None, mask: Value | None) -> Arm[Builder]:
            def run(b: Builder) -> list[Value]:
                inner = values.under(b, mask)
                return self._fitted(inner, self._run(inner, block) if block else [], op.results)

            return run

        condition, blocks = self._condition(values, op), (op.then_block, op.else_block)
        if op not in self._divergence.divergent:
            is_growth = any(result in self._items.growing for result in op.results)
            mask = None if is_growth else values.mask  # finished items keep their elements too
            return if_else(values.builder, condition, *(arm(block, mask) for block in blocks))
        outcomes = []
        for block in filter(None, blocks):
            if runs_both_ways(block):
                outcomes.append(self._run(values, block))
                continue
            mask = values.narrowed(condition if block is blocks[0] else values.negated(condition))
            unused = [values.wide(values.number(type_, 0)) for type_ in op.result_types]
            outcomes.append(
                list(if_else(values.builder, values.any_lane(mask), arm(block, mask), unused))
            )
        condition = values.wide(condition)
        return [values.select(condition, *pair) for pair in zip(*outcomes, strict=True)]

    def _bounds(self, bound: Mixed | Bound) -> list[Index]:
        map_, operands = Bound.of(bound)
        return list(map(self._translated, evaluate_map(map_, list(map(Index.of, operands)))))

    def _for(self, values: ItemValues, op: LoopLike) -> Sequence[Value]:
        ((lowers, uppers, steps),) = (map(self._bounds, range_) for range_ in op.ranges)
        first, end, step = maximum(*lowers), minimum(*uppers), steps[0]
        carried: Sequence[Value] = list(map(self._of, op.carried_inits))
        if is_unrolled(op):
            for trip in range(op.constant_trip_count or 0):
                number = self._as_counter(values, op, first + step * trip)
                carried = self._run(values, op.body, [number, *carried])
            return carried
        carried = self._fitted(values, carried, op.iter_args)
        is_divergent = op in self._divergence.divergent
        if is_divergent:  # it counts the trips of the item that makes the most
            trips = values.where_active(
                values.index((end - first).ceildiv(step)), values.number(INDEX, 0)
            )
            most = values.across_lanes(Operator(arith.MaxSIOp, INDEX), values.wide(trips))
            nest = for_range(values.builder, 0, most, 1, carried)
            inner, counter = values.nested(nest.b), first + step * Index.of(nest.counter)
            inner.mask = inner.apply(Operator.comparing("slt"), nest.counter, inner.wide(trips))
        else:
            lower, upper, stride = map(values.index, (first, end, step))
            nest = for_range(values.builder, lower, upper, stride, carried)
            inner, counter = values.nested(nest.b), Index.of(nest.counter)
        yielded = self._run(inner, op.body, [self._as_counter(inner, op, counter), *nest.carried])
        if is_divergent:
            yielded = list(map(inner.where_active, yielded, nest.carried))
        return nest.carry_on(self._fitted(inner, yielded, op.iter_args))

    def _while(self, values: ItemValues, op: scf.WhileOp) -> Sequence[Value]:
        """Where it diverges, it also carries the mask, and the results of the finished items."""
        inputs, passed = op.before_body.arguments, op.after_body.arguments
        inits, state = self._fitted(values, list(map(self._of, op.inits)), inputs), []
        saved: list[int] = []  # the places of those results
        if op in self._divergence.divergent:
            saved = [result.index for result in op.results if result not in self._items.growing]
            state = [values.mask or values.wide(values.number(I1, 1))]
            state += (values.wide(values.number(passed[place].type, 0)) for place in saved)
        types = [
            *(self._type_of(value, values.lanes) for value in passed),
            *(v.type for v in state),
        ]
        loop = values.builder.insert(scf.WhileOp([*inits, *state], types))

        def enter(block: Block, old: Block) -> tuple[ItemValues, list[Value], list[Value]]:
            count = len(old.arguments)
            kept = list[Value](block.arguments[count:])
            inner = values.under(values.builder.at(block), kept[0] if kept else values.mask)
            return inner, self._run(inner, old, block.arguments[:count]), kept

        inner, (condition, *outputs), kept = enter(loop.before_body, op.before_body)
        if kept:
            latest = map(inner.where_active, (outputs[place] for place in saved), kept[1:])
            kept = [inner.narrowed(condition), *latest]
            condition = inner.any_lane(kept[0])
            for place, last in zip(saved, kept[1:], strict=True):
                if passed[place] in self._divergence.varying:
                    outputs[place] = last  # lest a finished item run off to slow numbers
        outputs = self._fitted(inner, outputs, passed)
        inner.builder.insert(scf.ConditionOp(condition, [*outputs, *kept]))
        inner, outputs, kept = enter(loop.after_body, op.after_body)
        inner.builder.insert(scf.YieldOp([*self._fitted(inner, outputs, inputs), *kept]))
        finals = dict(zip(saved, loop.results[len(passed) + 1 :], strict=True))
        return [finals.get(place, loop.results[place]) for place in range(len(passed))]

    def _type_of(self, old: Value, lanes: int) -> Type:
        if old in self._items.growing:
            return growing_type(old, lanes)
        return vector_type(old.type, lanes if old in self._divergence.varying else 1)
