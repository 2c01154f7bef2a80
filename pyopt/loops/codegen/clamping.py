"""Gives scheduled code its symbols clamped, so that the bounds derived from them cannot wrap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyopt.analysis.index.reader import LARGEST_COUNT
from pyopt.dialects import arith
from pyopt.ir import Builder, Value, number_attr


@contextmanager
def clamping(builder: Builder, symbols: Sequence[Value]) -> Iterator[None]:
    """The ops that are made meanwhile get each symbol held to `LARGEST_COUNT` either way."""
    stand_ins = []
    for symbol in symbols:
        low, high = (
            builder.value(arith.ConstantOp(number_attr(symbol.type, end)))
            for end in (-LARGEST_COUNT, LARGEST_COUNT)
        )
        clamped = builder.value(arith.MinSIOp(builder.value(arith.MaxSIOp(symbol, low)), high))
        stand_ins.append((symbol, clamped, set(symbol.users)))
    yield
    for symbol, clamped, earlier in stand_ins:
        for user in [user for user in symbol.users if user not in earlier]:
            user.replace_operand(symbol, clamped)
