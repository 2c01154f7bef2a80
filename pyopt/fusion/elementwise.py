"""Elementwise fusion: computes a producer's element in the body of its consumer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from pyopt.dialects import arith, linalg, tensor
from pyopt.dialects.linalg.structured import element_of
from pyopt.dialects.tensor.sizes import destination_of
from pyopt.fusion.generics import (
    MappedOperand,
    copy_body,
    inverse,
    is_one_to_one,
    mapped_operands,
    sized_loops,
)
from pyopt.ir import (
    AffineDim,
    AffineMap,
    Builder,
    Operation,
    OpResult,
    Rewriter,
    TensorType,
    TypedAttr,
    Value,
    constant_value,
    has_no_effect,
    is_trivially_dead,
    splat_scalar,
)
from pyopt.lowering.linalg_generalize import generalize
from pyopt.passes import CompileOptions, register_pass
from pyopt.target.costs import cost_of

_CHEAP = 4  # additions, which cost less than to store an element and to load it
_LARGE_BODY = 64  # ops, beyond which a body takes in nothing that is also computed elsewhere


def _splat_of(value: Value) -> TypedAttr | None:
    return splat_scalar(constant_value(value)) if isinstance(value.type, TensorType) else None


class _FusedBody:
    """Gives a generic op new inputs, one for each distinct access that it reads."""

    def __init__(self, op: linalg.GenericOp) -> None:
        self.op = op
        self.b = Builder(op.body, op.body.first, op.loc)
        self._former = op.body.arguments[: op.num_inputs]
        self._outputs = list(zip(op.outputs, op.indexing_maps[op.num_inputs :], strict=True))
        self._elements: dict[MappedOperand, Value] = {}

    def read(self, value: Value, map_: AffineMap) -> Value:
        if (splat := _splat_of(value)) is not None:
            return self.b.value(arith.ConstantOp(splat))
        return self._input(value, map_) if isinstance(value.type, TensorType) else value

    def _input(self, value: Value, map_: AffineMap) -> Value:
        if (value, map_) not in self._elements:
            argument = self.op.body.add_argument(element_of(value), index=len(self._elements))
            self._elements[value, map_] = argument
        return self._elements[value, map_]

    def compute(self, result: OpResult, map_: AffineMap) -> Value:
        """The element of a producer's result that `map_` selects."""
        producer = result.defining_op
        assert isinstance(producer, linalg.StructuredOp)
        to_loops, accesses = _producer_accesses(result, map_)
        mapping: dict[Value, Value] = {
            argument: self.read(*access)
            for argument, access in zip(producer.body.arguments, accesses, strict=True)
            if argument.users
        }
        return copy_body(self.b, producer, mapping, to_loops)[result.index]

    def finish(self, elements: Iterable[Value], spare: Sequence[MappedOperand]) -> None:
        """`elements` stand for the former inputs. Some of `spare` stay, to give loops a size."""
        for value, map_ in spare:
            sized = sized_loops([*self._elements, *self._outputs])
            if not sized_loops([(value, map_)]) <= sized:
                self._input(value, map_)
        for argument, element in zip(self._former, elements, strict=True):
            argument.replace_uses_with(element)
        self.op.body.erase_arguments(argument.index for argument in self._former)
        self.op.ins = [value for value, _ in self._elements]
        self.op.stated_maps = tuple(map_ for _, map_ in (*self._elements, *self._outputs))
        added = self.b.anchor.prev if self.b.anchor else None
        while added is not None:
            op, added = added, added.prev
            if is_trivially_dead(op):
                op.erase()


def _producer_accesses(result: OpResult, map_: AffineMap) -> tuple[AffineMap, list[MappedOperand]]:
    """The map from the consumer's loops to the producer's, and what the producer reads there."""
    producer = result.defining_op
    assert isinstance(producer, linalg.StructuredOp)
    maps = producer.indexing_maps
    to_loops = inverse(maps[producer.num_inputs + result.index]).compose(map_)
    return to_loops, [
        (v, m.compose(to_loops)) for v, m in zip(producer.operands, maps, strict=True)
    ]


def _readers(result: Value) -> Iterator[tuple[Operation, int]]:
    """The uses that need the elements, and not just the shape."""

    def needs_elements(op: Operation, number: int) -> bool:
        if isinstance(op, linalg.StructuredOp):
            return op.reads(number) if number < op.num_inputs else not op.overwrites(number)
        return not isinstance(op, tensor.DimOp)

    for user in result.users:
        for number, operand in enumerate(user.operands):
            if operand is result and needs_elements(user, number):
                yield user, number


def _is_legal(result: OpResult, map_: AffineMap) -> bool:
    producer = result.defining_op
    if not isinstance(producer, linalg.StructuredOp) or not producer.is_all_parallel:
        return False
    written = producer.indexing_maps[producer.num_inputs + result.index].dim_positions
    if written is None or len(written) != producer.num_loops or not has_no_effect(producer):
        return False
    # An index that only simplifies to a counter does not span its operand as a counter must.
    _, accesses = _producer_accesses(result, map_)
    return all(
        isinstance(old, AffineDim) or not isinstance(new, AffineDim)
        for own, (_, composed) in zip(producer.indexing_maps, accesses, strict=True)
        for old, new in zip(own.results, composed.results, strict=True)
    )


def _is_worthwhile(result: OpResult, consumer: linalg.StructuredOp, recompute: bool) -> bool:
    producer = result.defining_op
    assert isinstance(producer, linalg.StructuredOp)
    only_moves = len(producer.body.ops) == 1
    # A fill or a broadcast is cheaper to read through than to read.
    read_ranks = [len(m.results) for n, m in enumerate(producer.indexing_maps) if producer.reads(n)]
    if only_moves and max(read_ranks, default=0) < producer.num_loops:
        return True
    uses = [use for value in producer.results for use in _readers(value)]
    if any(user is not consumer for user, _ in uses):
        return len(consumer.body.ops) < _LARGE_BODY and _is_cheaper_to_repeat(producer, uses)
    maps = {consumer.indexing_maps[number] for _, number in uses}
    is_updated = any(number >= consumer.num_inputs for _, number in uses)
    if is_updated and not all(map(is_one_to_one, maps)):
        return False
    is_read_once = all(len(map_.dim_positions or ()) == consumer.num_loops for map_ in maps)
    is_run_once = producer.block is consumer.block
    return len(maps) == 1 and is_run_once and (recompute or is_read_once)


def _is_cheaper_to_repeat(
    producer: linalg.StructuredOp, uses: Iterable[tuple[Operation, int]]
) -> bool:
    """Whether every reader can compute it in few steps, from one tensor that is as large."""
    maps = [map_ for number, map_ in enumerate(producer.indexing_maps) if producer.reads(number)]
    steps = producer.body.ops
    if sum(map(is_one_to_one, maps)) > 1 or sum(map(cost_of, steps)) > _CHEAP:
        return False
    if any(op.regions or isinstance(op, tensor.ExtractOp) for op in steps):
        return False
    in_order = all(m.dim_positions == tuple(sorted(m.dim_positions or ())) for m in maps)
    return in_order and all(
        isinstance(user, linalg.StructuredOp)
        and user.block is producer.block
        and is_one_to_one(user.indexing_maps[number])
        for user, number in uses
    )


def _read_outputs_as_inputs(consumer: linalg.StructuredOp, recompute: bool) -> linalg.StructuredOp:
    """Of those that are updated element by element, if their producers can then be fused."""
    for index in range(consumer.num_outputs):
        number = consumer.num_inputs + index
        value, map_ = mapped_operands(consumer)[number]
        if not (consumer.reads(number) and is_one_to_one(map_) and isinstance(value, OpResult)):
            continue
        if not _is_legal(value, map_) or not _is_worthwhile(value, consumer, recompute):
            continue
        consumer = generalize(consumer)
        maps, body, count = consumer.indexing_maps, consumer.body, consumer.num_inputs
        body.arguments[number].replace_uses_with(body.add_argument(element_of(value), index=count))
        consumer.ins = [*consumer.ins, value]
        consumer.stated_maps = (*maps[:count], map_, *maps[count:])
        consumer.set_operand(number + 1, destination_of(value) or value)
    return consumer


def _fuse_inputs(consumer: linalg.StructuredOp, recompute: bool) -> linalg.GenericOp | None:
    """Makes `consumer` a generic op that computes some of its inputs, if there are any such."""
    consumer = _read_outputs_as_inputs(consumer, recompute)
    accesses = list(zip(consumer.inputs, consumer.indexing_maps, strict=False))
    fusable: dict[MappedOperand, OpResult] = {
        (value, map_): value
        for value, map_ in accesses
        if isinstance(value, OpResult)
        and _is_legal(value, map_)
        and _is_worthwhile(value, consumer, recompute)
    }
    read = (value for number, value in enumerate(consumer.inputs) if consumer.reads(number))
    if not fusable and not any(map(_splat_of, read)):
        return None
    body = _FusedBody(generalize(consumer))
    elements: dict[MappedOperand, Value] = {}
    spare: list[MappedOperand] = []
    for access in dict.fromkeys(accesses):
        if (result := fusable.get(access)) is None:
            elements[access] = body.read(*access)
            spare.append(access)
        else:
            elements[access] = body.compute(result, access[1])
            spare += _producer_accesses(result, access[1])[1]
    body.finish(map(elements.__getitem__, accesses), spare)
    for producer in dict.fromkeys(result.defining_op for result in fusable.values()):
        _erase_if_unread(producer)
    return body.op


def _erase_if_unread(producer: Operation) -> None:
    assert isinstance(producer, linalg.StructuredOp)
    if not any(use for result in producer.results for use in _readers(result)):
        Rewriter.before(producer).replace(producer, producer.outputs)


@register_pass("linalg-fuse-elementwise-ops")
def fuse_elementwise_ops(
    root: Operation,
    options: CompileOptions,
    *,
    only_profitable: Annotated[bool, "compute only cheap elements more than once"] = False,
) -> None:
    """Compute elementwise ops on tensors inside the structured ops that read them."""
    # From the last op back, so that a chain is copied once, and not once for each link.
    for op in reversed(root.find(linalg.StructuredOp)):
        if op.parent is None or not op.results:
            continue
        # A named contraction or convolution keeps its name, and so its place in later passes.
        consumer = None if isinstance(op, linalg.NamedOp) and not op.is_all_parallel else op
        while consumer is not None:
            consumer = _fuse_inputs(consumer, recompute=not only_profitable)
