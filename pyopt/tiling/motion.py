"""Reorders a block so that a consumer has all its other inputs before its producer's loop."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir import Operation, has_no_effect
from pyopt.tiling.interface import Refusal


def _sources(op: Operation) -> Iterator[Operation | None]:
    """The ops whose results `op` uses, in its regions too."""
    return (value.defining_op for nested in op.walk() for value in nested.operands)


def bring_together(loop: Operation, consumer: Operation) -> None:
    """Moves `loop` down to `consumer`, and what depends on the loop past that.

    Ops are only delayed, so that none runs ahead of a check that guards it.
    """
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

    # Delaying an op with effects is safe only if it passes no other such op.
    is_effect_delayed = not has_no_effect(loop)
    for op in between:
        if not has_no_effect(op):
            if is_effect_delayed and op not in dependents:
                raise Refusal(f"the effects of '{op.name}' stand between it and the loop")
            is_effect_delayed |= op in dependents

    loop.move_before(consumer)
    for op in reversed(late):
        op.move_after(consumer)
