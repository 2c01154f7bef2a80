"""Reorders a block so that a consumer has all its other inputs before its producer's loop."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir import NoEffect, Operation, has_no_effect
from pyopt.tiling.interface import Refusal


def _sources(op: Operation) -> Iterator[Operation | None]:
    """The ops whose results `op` uses, in its regions too."""
    return (value.defining_op for nested in op.walk() for value in nested.operands)


def _may_trap(op: Operation) -> bool:
    steps = (step for step in op.walk() if step.operands and not step.regions)
    return any(isinstance(step, NoEffect) and not step.is_speculatable for step in steps)


def bring_together(loop: Operation, consumer: Operation) -> None:
    """Moves `loop` down to `consumer`, and what depends on the loop past that."""
    between = []
    op = loop.next
    while op is not None and op is not consumer:
        between.append(op)
        op = op.next
    dependents = {loop: None}
    for op in between:
        if not dependents.keys().isdisjoint(_sources(op)):
            dependents[op] = None
    late = list(dependents)[1:]
    captured = (source for nested in consumer.walk()[1:] for source in _sources(nested))
    if loop in captured or not set(late).isdisjoint(_sources(consumer)):
        raise Refusal("it needs a value that is known only once the loop has finished")

    # An op with effects may pass neither another such op, nor one that it may be guarding.
    delayed = None if has_no_effect(loop) else loop
    for op in (*between, consumer):
        if op in dependents:
            delayed = delayed if has_no_effect(op) else op
        elif delayed is not None and (not has_no_effect(op) or _may_trap(op)):
            raise Refusal(f"'{op.name}' would overtake the effects of '{delayed.name}'")

    loop.move_before(consumer)
    for op in reversed(late):
        op.move_after(consumer)
