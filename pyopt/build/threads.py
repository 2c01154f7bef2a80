"""Where a thread stands in its block and its warp."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.build.scalars import Natural
from pyopt.dialects import gpu
from pyopt.ir import Builder, Value


def digits(b: Builder, number: Value, bases: Sequence[Value]) -> list[Value]:
    """The position in a box of these sizes, the fastest first, of its element `number`."""
    found, rest = [], Natural(b, number)
    for base in bases[:-1]:
        found.append((rest % base).value)
        rest //= base
    return [*found, rest.value] if bases else []


def thread_number(b: Builder) -> Natural:
    """The thread's place in the order in which a block is cut into warps."""
    number = Natural(b, b.value(gpu.ThreadIdOp("z")))
    for axis in "yx":
        number = number * b.value(gpu.BlockDimOp(axis)) + b.value(gpu.ThreadIdOp(axis))
    return number


def thread_count(b: Builder) -> Natural:
    """That of the block."""
    return Natural.product(b, [b.value(gpu.BlockDimOp(axis)) for axis in gpu.AXES])


def warp_width(first_thread: Value, threads: Natural) -> Natural:
    """How many lanes the warp has that starts at `first_thread`; the last may have fewer."""
    return (threads - first_thread).minimum(gpu.WARP_SIZE)
