"""Counted loops of any dialect: their ranges, their bodies and what LLVM may do to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt.backend.llvm.code import AS_IS, Parts, Range
from pyopt.backend.llvm.values import Val
from pyopt.backend.runtime.arithmetic_checks import evaluate_for, with_checked_step
from pyopt.backend.translation.affine_values import extreme
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import scf
from pyopt.ir import Bound, LoopLike, Mixed
from pyopt.ir.declarations.structured import IfLike

_ONE_COPY = ('!{!"llvm.loop.unroll.disable"}', '!{!"llvm.loop.interleave.count", i32 1}')


def ranges_of(t: Translator, loop: LoopLike) -> list[Range]:
    def value_of(bound: Mixed | Bound, extremum: str) -> Val:
        if isinstance(bound, Bound):
            return extreme(t, extremum, evaluate_for(t, loop, bound.map, t.each(bound.operands)))
        return t[bound]

    return [
        Range(value_of(lower, "smax"), value_of(upper, "smin"), t[step], loop.is_unsigned)
        for lower, upper, step in loop.ranges
    ]


def loop_hints(t: Translator) -> Sequence[str]:
    """For the loop whose body has just been written.

    Vector code has been scheduled already, and a remainder or a fall-back takes a small share of
    the time. To copy them again would cost compile time for nothing.
    """
    if t.holds_vector_code:
        return AS_IS
    return _ONE_COPY if t.is_in_remainder else ()


def translate_for(t: Translator, loop: LoopLike) -> Parts:
    (counter,) = ranges_of(t, loop)
    counter = with_checked_step(t, loop, counter)
    type_ = counter.lower.type
    # A remainder starts where the loop before it, with its wide steps, may have stopped.
    is_remainder = loop.block in t.blocks_after_wide_loop and counter.lower.is_register
    if counter.lower.width < 64:  # so that the step past the end cannot wrap around
        counter = counter.map(partial(t.resize, element="i64", signed=not counter.unsigned))

    def trip(position: Val, carried: Parts) -> Parts:
        with t.stack_scope():
            return t.inline(loop.body, [t.resize(position, type_), *carried])

    was_in_remainder = t.is_in_remainder
    t.is_in_remainder |= is_remainder
    hints = (lambda: AS_IS) if is_remainder else partial(loop_hints, t)
    results = t.loop(counter, t.parts(loop.carried_inits), trip, hints)
    t.is_in_remainder = was_in_remainder
    if t.holds_vector_code and counter.step.number != 1:
        t.blocks_after_wide_loop.add(loop.block)
    else:
        t.blocks_after_wide_loop.discard(loop.block)
    return results


def translate_if(t: Translator, op: IfLike, condition: Val) -> Parts:
    def otherwise() -> Parts:
        was_in_remainder = t.is_in_remainder
        t.is_in_remainder |= scf.has_fallback(op)
        results = t.inline(op.else_block) if op.else_block else ()
        t.is_in_remainder = was_in_remainder
        return results

    results = t.choose(condition, lambda: t.inline(op.then_block), otherwise)
    if op.then_block in t.blocks_after_wide_loop:
        t.blocks_after_wide_loop.add(op.block)
    return results
