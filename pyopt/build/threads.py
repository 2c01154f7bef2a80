"""Where a thread stands in its block and its warp, and how the lanes of a warp reduce."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pyopt.build.control import B, if_else
from pyopt.build.scalars import Natural, index_cast
from pyopt.dialects import arith, gpu
from pyopt.ir import I32, Builder, FloatType, Value, element_type

# The names of `arith.RMW_OPS` for the reductions that are called otherwise here.
_RMW_KINDS = {"minui": "minu", "minsi": "mins", "maxui": "maxu", "maxsi": "maxs"}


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


def lane_number(b: Builder) -> Natural:
    """As an i32, which shuffles take."""
    return Natural(b, index_cast(b, b.value(gpu.LaneIdOp()), I32))


def combine_by(kind: str, lhs: Value, rhs: Value, b: Builder) -> Sequence[Value]:
    """One step of the gpu dialect's reduction of that name."""
    suffix = "f" if isinstance(element_type(lhs.type), FloatType) else "i"
    combiner = arith.RMW_OPS.get(_RMW_KINDS.get(kind, kind)) or arith.RMW_OPS[kind + suffix]
    assert combiner is not None
    return b.insert(combiner(lhs, rhs)).results


def first_lane_total(
    b: B,
    value: Value,
    combine: Callable[[Value, Value, B], Sequence[Value]],
    count: int = gpu.WARP_SIZE,
    stride: int = 1,
) -> Value:
    """Reduces `count` lanes as a tree, leaving out those that the last warp lacks."""
    width = arith.constant(b, I32, gpu.WARP_SIZE)
    while count := count // 2:
        distance = arith.constant(b, I32, count * stride)
        other, valid = b.insert(gpu.ShuffleOp("down", value, distance, width)).results
        (value,) = if_else(b, valid, partial(combine, value, other), [value])
    return value


def reduce_by_shuffles(b: Builder, op: gpu.SubgroupReduceOp) -> Value:
    count, stride = op.cluster_size or gpu.WARP_SIZE, op.cluster_stride
    if count * stride > gpu.WARP_SIZE:
        raise op.error(f"has clusters that span more than the {gpu.WARP_SIZE} lanes of a warp")
    total = first_lane_total(b, op.value, partial(combine_by, op.kind), count, stride)
    first = lane_number(b) & ~((count - 1) * stride)
    return b.value(gpu.ShuffleOp("idx", total, first.value, arith.constant(b, I32, gpu.WARP_SIZE)))
