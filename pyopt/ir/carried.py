"""Adds and removes the values that a loop carries, or that a branch yields.

A pattern wraps these changes in `Rewriter.modifying`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TypeVar

from pyopt.ir.declarations.loops import LoopLike
from pyopt.ir.declarations.structured import yields_of
from pyopt.ir.graph import Operation, Value

T = TypeVar("T")


def without(items: Iterable[T], dropped: Collection[int]) -> list[T]:
    return [item for index, item in enumerate(items) if index not in dropped]


def append_operands(op: Operation, values: Iterable[Value]) -> None:
    """Extends the last group of operands: the inits of a loop, or what a terminator passes on."""
    group = op.schema.operands[-1]
    group.assign(op, [*group.values(op), *values])


def set_inits(loop: LoopLike, inits: Iterable[Value]) -> None:
    loop.schema.operands[-1].assign(loop, list(inits))


def control_operands(loop: LoopLike) -> tuple[Value, ...]:
    """Those that decide how often it runs: all but the inits."""
    return loop.operands[: len(loop.operands) - len(loop.carried_inits)]


def carry(loop: LoopLike, init: Value) -> tuple[Value, Value]:
    """Adds a carried value, and gives its argument and result. The caller yields it."""
    append_operands(loop, [init])
    return loop.body.add_argument(init.type), loop.add_result(init.type)


def drop_carried(loop: LoopLike, dropped: Collection[int]) -> None:
    """Removes some carried values; their initial values stand in, inside the loop and after it."""
    if not dropped:
        return
    inits, arguments, end = loop.carried_inits, loop.iter_args, loop.body.terminator
    for index in dropped:
        arguments[index].replace_uses_with(inits[index])
        loop.results[index].replace_uses_with(inits[index])
    end.set_operands(without(end.operands, dropped))
    loop.body.erase_arguments([arguments[index].index for index in dropped])
    set_inits(loop, without(inits, dropped))
    loop.erase_results(dropped)


def drop_yielded(branch: Operation, dropped: Collection[int]) -> None:
    """Removes some unused results, with what each region yields for them."""
    for end in yields_of(branch):
        end.set_operands(without(end.operands, dropped))
    branch.erase_results(dropped)
