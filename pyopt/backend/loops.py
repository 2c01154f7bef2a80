"""Counted loops of any dialect: their ranges, their bodies and what LLVM may do to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pyopt.backend.code import AS_IS, Parts, Range
from pyopt.backend.translator import Translator
from pyopt.backend.values import Val
from pyopt.ir import LoopLike, Operation, OpTable
from pyopt.ir.structured import IfLike

# The range of each induction variable.
loop_ranges: OpTable[Callable[[Translator, Any], list[Range]]] = OpTable("pyopt.backend.rules.{}")


def ranges_of(t: Translator, loop: Operation) -> list[Range]:
    rule = loop_ranges.get(loop)
    assert rule is not None
    return rule(t, loop)


def loop_hints(t: Translator, loop: Operation) -> Sequence[str]:
    """Vector code has been scheduled already; unrolling it again costs compile time for nothing."""
    return AS_IS if t.holds_vector_code or _is_remainder(t, loop) else ()


def _is_remainder(t: Translator, loop: Operation) -> bool:
    """Whether it starts where an earlier loop of vector code stops."""
    return any(
        user in t.vector_ops and isinstance(user, LoopLike) and user.operands[1:2] == (start,)
        for start in loop.operands[:1]
        if start in t.values and t[start].is_register  # an outlined loop has no bounds of its own
        for user in start.users
    )


def translate_for(t: Translator, loop: LoopLike) -> Parts:
    (counter,) = ranges_of(t, loop)
    type_ = counter.lower.type
    if counter.lower.width < 64:  # so that the step past the end cannot wrap around
        counter = counter.map(partial(t.resize, element="i64", signed=not counter.unsigned))

    def trip(position: Val, carried: Parts) -> Parts:
        with t.stack_scope():
            return t.inline(loop.body, [t.resize(position, type_), *carried])

    return t.loop(counter, t.parts(loop.carried_inits), trip, lambda: loop_hints(t, loop))


def translate_if(t: Translator, op: IfLike, condition: Val) -> Parts:
    return t.choose(
        condition,
        lambda: t.inline(op.then_block),
        lambda: t.inline(op.else_block) if op.else_block else (),
    )
