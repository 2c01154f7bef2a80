"""The steps that leave the payload as it is: they find ops, regroup handles or run other steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from pyopt.dialects import linalg, scf, transform
from pyopt.ir import IsolatedFromAbove, LoopLike, Operation
from pyopt.ir.nesting import nested_ops
from pyopt.tiling.interface import is_tileable
from pyopt.tiling.scripts.interpreter import Failure, Interpreter, Ops, only, steps

_INTERFACES: dict[str, Callable[[Operation], bool]] = {
    "LinalgOp": lambda op: isinstance(op, linalg.StructuredOp),
    "TilingInterface": is_tileable,
    "LoopLikeInterface": lambda op: isinstance(op, LoopLike | scf.WhileOp),
}


def _inner_ops_first(op: Operation) -> Iterator[Operation]:
    if op.dialect != "transform":
        for nested in nested_ops(op):
            yield from _inner_ops_first(nested)
        yield op


def _matches(step: transform.MatchOp, op: Operation) -> bool:
    attributes = step.op_attrs.entries if step.op_attrs else ()
    return (
        (step.ops is None or op.name in step.ops)
        and (step.interface is None or _INTERFACES[step.interface](op))
        and all(op.attributes.get(key) is value for key, value in attributes)
        and (step.filter_result_type is None or op.result_types == (step.filter_result_type,))
        and step.filter_operand_types in (None, op.operand_types)
    )


@steps(transform.MatchOp)
def match(step: transform.MatchOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    return [
        [op for op in _inner_ops_first(only(step, operands[0], "target")) if _matches(step, op)]
    ]


@steps(transform.GetParentOp)
def get_parent(step: transform.GetParentOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    parents = []
    for op in operands[0]:
        fitting = [
            around
            for around in op.ancestors()
            if step.op_name in (None, around.name)
            if not step.isolated_from_above or isinstance(around, IsolatedFromAbove)
        ]
        if len(fitting) >= step.nth_parent:
            parents.append(fitting[step.nth_parent - 1])
        elif not step.allow_empty_results:
            raise Failure.of(step, "could not find a parent op that matches all requirements", op)
    return [list(dict.fromkeys(parents)) if step.deduplicate else parents]


@steps(transform.GetProducerOfOperandOp)
def get_producer(
    step: transform.GetProducerOfOperandOp, _: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    producers = []
    for op in operands[0]:
        exists = 0 <= step.number < len(op.operands)
        if (producer := op.operands[step.number].defining_op if exists else None) is None:
            raise Failure.of(step, f"could not find a producer for operand #{step.number}", op)
        producers.append(producer)
    return [producers]


@steps(transform.GetConsumersOfResultOp)
def get_consumers(
    step: transform.GetConsumersOfResultOp, state: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    if not operands[0]:
        return [[]]
    op = only(step, operands[0], "target")
    if not 0 <= step.number < len(op.results):
        raise Failure.of(step, f"could not find result #{step.number}", op)
    users = op.results[step.number].users
    return [[user for user in state.root.walk() if user in users]]


@steps(transform.SplitHandleOp)
def split(step: transform.SplitHandleOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    ops, count = operands[0], len(step.parts)
    may_lack = not step.fail_on_payload_too_small or (not ops and step.pass_through_empty_handle)
    if (len(ops) < count and not may_lack) or (len(ops) > count and step.overflow_result is None):
        raise Failure.of(step, f"expected {count} payload ops, but the handle has {len(ops)}")
    parts = [ops[index : index + 1] for index in range(count)]
    if step.overflow_result is not None:
        parts[step.overflow_result] += ops[count:]
    return parts


@steps(transform.MergeHandlesOp)
def merge(step: transform.MergeHandlesOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    merged = [op for ops in operands for op in ops]
    return [list(dict.fromkeys(merged)) if step.deduplicate else merged]


steps.add(transform.CastOp, lambda step, state, operands: operands)
# A parameter stands for no op. Its users read the number from the step that defines it.
steps.add(transform.ParamConstantOp, lambda step, state, operands: [[]])


@steps(transform.IncludeOp)
def include(step: transform.IncludeOp, state: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    goes_on = step.failure_propagation_mode == "suppress"
    return state.call(step.callee(state.symbols), operands, goes_on)


@steps(transform.MatchNameOp)
def match_name(step: transform.MatchNameOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    if (op := only(step, operands[0], "operand")).name not in step.op_names:
        raise Failure.of(step, "finds a wrong operation name", op)
    return []


@steps(transform.CollectMatchingOp)
def collect(
    step: transform.CollectMatchingOp, state: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    results: list[Ops] = [[] for _ in step.outputs]
    matcher = step.callee(state.symbols)
    for op in [op for root in operands[0] for op in _inner_ops_first(root)]:
        with suppress(Failure):
            for result, more in zip(results, state.call(matcher, [[op]]), strict=True):
                result += more
    return results


@steps(transform.ForeachOp)
def foreach(step: transform.ForeachOp, state: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    if len(set(map(len, operands))) > 1 and not step.with_zip_shortest:
        raise Failure.of(step, "expects its handles to stand for equally many ops")
    results: list[Ops] = [[] for _ in step.outputs]
    for ops in zip(*operands, strict=False):
        if not all(map(state.root.contains, ops)):
            raise Failure.of(step, "comes to an op that an earlier trip has erased")
        yielded = state.run(step.body.entry, [[op] for op in ops])
        for result, more in zip(results, yielded, strict=True):
            result += more
    return results
