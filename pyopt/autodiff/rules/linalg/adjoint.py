"""The adjoint of a `linalg.generic`: one more over the same loops for each value that it reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, evaluate_map
from pyopt.analysis.memory.aliasing import is_memref, must_alias, underlying
from pyopt.autodiff.rules.linalg.extrema import Winners, extremum_step, find_winners
from pyopt.autodiff.sweeps.reverse import AdjointLane, ReverseSweep
from pyopt.autodiff.terms import add
from pyopt.build.accesses import load
from pyopt.build.buffers import allocate
from pyopt.build.control import ForNest
from pyopt.build.indices import emit_value
from pyopt.build.values import allocate_like, filled_tensor, is_tensor, typed_sizes, zeros_like
from pyopt.dialects import arith, cf, linalg, memref, tensor
from pyopt.dialects import complex as cx
from pyopt.dialects.enzyme import holds_floats
from pyopt.dialects.linalg.structured import element_of
from pyopt.fusion.generics import is_one_to_one, new_generic
from pyopt.ir import (
    AffineDim,
    AffineMap,
    Block,
    Builder,
    Rewriter,
    Value,
    has_no_effect,
    is_trivially_dead,
)
from pyopt.ir.nesting import captured_values


class _Input(NamedTuple):
    value: Value
    map: AffineMap


def _is_pointwise(op: linalg.GenericOp, index: int) -> bool:
    return is_one_to_one(op.indexing_maps[index])


def _is_sum(op: linalg.GenericOp, index: int) -> bool:
    old, new = op.body.arguments[index], op.body.terminator.operands[index - op.num_inputs]
    step = new.defining_op
    if not old.has_one_use or not new.has_one_use or step is None:
        return False
    is_added = isinstance(step, cx.ADDITIONS) and old in step.operands
    return is_added or (isinstance(step, cx.SUBTRACTIONS) and step.lhs is old)


def _may_feed_itself(op: linalg.GenericOp, index: int) -> bool:
    """Whether one point may see, through another operand, what a different one puts in this."""
    output, map_ = op.operands[index], op.indexing_maps[index]
    return is_memref(output) and any(
        underlying(other) is underlying(output)
        and not (must_alias(other, output) and other_map == map_ and _is_pointwise(op, index))
        for at, (other, other_map) in enumerate(zip(op.operands, op.indexing_maps, strict=True))
        if at != index
    )


def has_structured_adjoint(op: linalg.GenericOp) -> bool:
    if any(_may_feed_itself(op, at) for at in op.destination_indices):
        return False
    steps = [inner for inner in op.body.ops if not isinstance(inner, cf.AssertOp)]
    if not all(has_no_effect(inner) and not inner.regions for inner in steps):
        return False
    tables = {v for v in captured_values(op) if is_tensor(v) and holds_floats(v.type)}
    readers = (inner for inner in steps if not tables.isdisjoint(inner.operands))
    if not all(op.results and isinstance(o, tensor.ExtractOp | tensor.DimOp) for o in readers):
        return False
    running = (at for at in op.destination_indices if not _is_pointwise(op, at))
    return all(_is_sum(op, at) or _is_unseen(op, at) for at in running)


def _is_unseen(op: linalg.GenericOp, index: int) -> bool:
    """Whether no float depends on the running value of an output, other than as its extremum."""
    step, end = extremum_step(op, index), op.body.terminator
    reached: set[Value] = {op.body.arguments[index]}
    for inner in op.body.ops[:-1]:
        if not reached.isdisjoint(inner.operands):
            reached.update(inner.results)
    if not op.results or (step and reached.issuperset(step.operands)):
        return False
    return not any(
        holds_floats(value.type) and (step is None if at == index else value in reached)
        for at, value in zip(op.destination_indices, end.operands, strict=True)
    )


def structured_adjoint(op: linalg.GenericOp, lane: AdjointLane) -> None:
    _Adjoint(op, lane).emit()


class _Adjoint:
    def __init__(self, op: linalg.GenericOp, lane: AdjointLane) -> None:
        self._op, self._lane, self._b = op, lane, lane.b
        self._seeds: dict[int, Value] = {}  # by the number of the output among the operands
        self._winners: dict[int, Winners] = {}  # likewise
        self._contents: dict[Value, Value] = {}
        self._temporaries: list[Value] = []
        self._everywhere = AffineMap(op.num_loops, 0, ())

    def emit(self) -> None:
        op, lane = self._op, self._lane
        sums = [at for at in op.destination_indices if _is_sum(op, at)]
        to_clear = self._take_seeds(sums)
        for at, argument in enumerate(op.body.arguments if self._seeds else ()):
            is_read = at < op.num_inputs or (at not in sums and _is_pointwise(op, at))
            if is_read and lane.wants(argument) and lane.wants(op.operands[at]):
                self._accumulate(op.operands[at], op.indexing_maps[at], argument)
        for value in filter(lane.wants, captured_values(op) if self._seeds else ()):
            if not is_tensor(value):
                self._accumulate(value, self._everywhere, value)
        for gather in op.find(tensor.ExtractOp) if self._seeds else ():
            if lane.wants(gather.tensor):
                self._scatter(gather)
        for shadow in to_clear:
            self._clear(shadow)
        for buffer in self._temporaries:
            self._b.insert(memref.DeallocOp(buffer))

    def _take_seeds(self, sums: Sequence[int]) -> list[Value]:
        """Gives the shadows that serve as seeds, and have to be cleared afterwards."""
        op, lane, to_clear = self._op, self._lane, []
        for at, result in zip(op.destination_indices, op.results, strict=False):
            if (seed := lane.take(result)) is not None:
                self._seeds[at] = seed
                if at in sums:
                    lane.add(op.operands[at], seed)
                elif not _is_pointwise(op, at):
                    self._winners[at] = winners = find_winners(self._b, op, at)
                    if lane.wants(op.operands[at]):
                        lane.add(op.operands[at], winners.where_init_wins(self._b, seed))
        for at in () if op.results else op.destination_indices:
            if not lane.wants(output := op.operands[at]):
                continue
            self._seeds[at] = shadow = lane.shadows[output]
            read = (value for number, value in enumerate(op.operands) if op.reads(number))
            buffers = [value for value in read if is_memref(value) and lane.wants(value)]
            if at in sums:
                continue
            if any(lane.sweep.memory.may_alias(output, buffer) for buffer in buffers):
                self._seeds[at] = copy = allocate_like(self._b, output)
                self._b.insert(linalg.CopyOp(shadow, copy))
                self._temporaries.append(copy)
                self._clear(shadow)
            else:
                to_clear.append(shadow)
        return to_clear

    def _clear(self, buffer: Value) -> None:
        self._b.insert(linalg.FillOp(arith.constant(self._b, element_of(buffer), 0), buffer))

    def _accumulate(self, operand: Value, map_: AffineMap, element: Value) -> None:
        """Adds to the adjoint of `operand`, whose elements the body knows as `element`."""
        op, lane, b = self._op, self._lane, self._b
        body, inputs = self._body(element)
        if body is None:
            return
        is_new = False
        if is_memref(operand):
            target = lane.shadows[operand]
        elif is_tensor(operand):
            total = lane.take(operand)
            is_new = total is None and len(map_.dim_positions or ()) == op.num_loops
            empty = tensor.EmptyOp(typed_sizes(operand), element.type) if is_new else None
            target = total or (b.value(empty) if empty else zeros_like(b, operand))
        elif op.is_on_tensors:
            target = filled_tensor(b, [], zeros_like(b, operand))
        else:
            self._temporaries.append(target := allocate(b, [], operand.type))
            self._clear(target)
        inputs = self._with_extents(inputs, body, map_)
        old, end = body.add_argument(element.type), body.terminator
        if not is_new:
            end.set_operands([add(Builder.before(end), old, end.operands[0], self._flags)])
        twin = new_generic(b, inputs, [(target, map_)])
        Rewriter(twin.body).splice(body, twin.body.arguments)
        if is_tensor(operand):
            lane.add(operand, twin.result)
        elif not is_memref(operand):
            scalar = b.value(tensor.ExtractOp(twin.result, [])) if twin.results else None
            lane.add(operand, scalar or load(b, target))

    def _scatter(self, gather: tensor.ExtractOp) -> None:
        """No structured op can write where its body says, so this takes loops."""
        op, lane = self._op, self._lane
        body, inputs = self._body(gather.result, gather.indices)
        if body is None:
            return
        sizes = [typed_sizes(op.operands[number])[dim] for (number, dim), *_ in op.loop_extents]
        nest = ForNest(self._b, [(0, n, 1) for n in sizes], [lane.take_or_zero(gather.tensor)])
        b, point = nest.b, list(map(Index.of, nest.counters))
        elements: dict[Value, Value] = {}
        for argument, (value, map_) in zip(body.arguments, inputs, strict=True):
            indices = [emit_value(b, index) for index in evaluate_map(map_, point)]
            is_array = is_tensor(value)
            elements[argument] = b.value(tensor.ExtractOp(value, indices)) if is_array else value
        for inner in body.ops[:-1]:
            if isinstance(inner, linalg.IndexOp):
                elements[inner.result] = nest.counters[inner.dim]
            else:
                b.clone(inner, elements)
        term, *place = (elements.get(value, value) for value in body.terminator.operands)
        (total,) = nest.carried
        new = add(b, b.value(tensor.ExtractOp(total, place)), term, self._flags)
        lane.add(gather.tensor, *nest.carry_on([b.value(tensor.InsertOp(new, total, place))]))
        for inner in reversed(body.ops):
            inner.erase()

    @property
    def _flags(self) -> frozenset[str]:
        return frozenset().union(*map(self._lane.context.flags, self._op.body.ops))

    def _body(
        self, element: Value, also: Sequence[Value] = ()
    ) -> tuple[Block | None, list[_Input]]:
        """A block that yields the adjoint of `element` and then `also`, with what it reads."""
        op, context = self._op, self._lane.context
        mapping: dict[Value, Value] = {}
        region = op.region.clone(mapping)
        context.adopt(mapping)
        body, end = region.entry, region.entry.terminator
        inputs = list(map(_Input, op.operands, op.indexing_maps))
        for assertion in [inner for inner in body.ops if isinstance(inner, cf.AssertOp)]:
            assertion.erase()  # the primal op has made the test
        steps = [inner for inner in body.ops[:-1] if not isinstance(inner, tensor.ExtractOp)]
        sweep = ReverseSweep(context, steps, Builder.before(end))
        lane = sweep.lanes[0]
        for at, seed in self._seeds.items():
            inputs.append(_Input(seed, op.indexing_maps[at]))
            term = end.operands[at - op.num_inputs]
            d: Value = body.add_argument(element_of(seed))
            if winners := self._winners.get(at):
                inputs.append(_Input(winners.ranks, op.indexing_maps[at]))
                d = winners.if_term_wins(lane.b, body.add_argument(element_of(winners.ranks)), d)
                term = mapping.get(winners.term, winners.term)
            lane.add(term, d)
        sweep.run()
        if (adjoint := lane.take(mapping.get(element, element))) is None:
            return None, []
        yielded = end.operands
        end.set_operands([adjoint, *(mapping.get(value, value) for value in also)])
        for at, result, value in zip(op.destination_indices, op.results, yielded, strict=False):
            if _is_pointwise(op, at) and value.defining_op is not None and value.block is body:
                inputs.append(_Input(result, op.indexing_maps[at]))
                value.replace_uses_with(body.add_argument(value.type))
        for inner in reversed(body.ops):
            if is_trivially_dead(inner):
                inner.erase()
        used = [argument.index for argument in body.arguments if argument.users]
        body.erase_arguments(set(range(len(inputs))) - set(used))
        return body, [self._in_reverse(inputs[at], at) for at in used]

    def _in_reverse(self, entry: _Input, number: int) -> _Input:
        if number >= len(self._op.operands) or not is_memref(entry.value):
            return entry
        if entry.value not in self._contents:
            held = self._lane.sweep.contents(self._op, entry.value, self._temporaries)
            self._contents[entry.value] = held
        return entry._replace(value=self._contents[entry.value])

    def _with_extents(self, inputs: list[_Input], body: Block, output: AffineMap) -> list[_Input]:
        """Adds unread operands until each loop's size is that of some dimension."""
        op = self._op
        for loop, ((number, _), *_) in enumerate(op.loop_extents):
            if not any(AffineDim(loop) in m.results for m in (output, *(i.map for i in inputs))):
                value = op.operands[number]
                if is_tensor(value):
                    empty = tensor.EmptyOp(typed_sizes(value), element_of(value))
                    value = self._b.value(empty)
                inputs = [*inputs, _Input(value, op.indexing_maps[number])]
                body.add_argument(element_of(value))
        return inputs
