"""Shorthands for the index arithmetic and control flow that kernels are made of."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from pyopt.dialects import arith, gpu, scf
from pyopt.ir import Builder, Mixed, Value


def compute(
    b: Builder, op: Callable[[Value, Value], arith.SameTypeOp], x: Mixed, y: Mixed
) -> Value:
    return b.folded(op(arith.index_value(b, x), arith.index_value(b, y)))


def compare(b: Builder, predicate: str, x: Value, y: Mixed) -> Value:
    return b.value(arith.CmpIOp(predicate, x, arith.index_value(b, y)))


def times_plus(b: Builder, x: Mixed, factor: Mixed, addend: Mixed) -> Value:
    return compute(b, arith.AddIOp, compute(b, arith.MulIOp, x, factor), addend)


def product(b: Builder, factors: Sequence[Mixed]) -> Value:
    result = arith.index_value(b, 1)
    for factor in factors:
        result = compute(b, arith.MulIOp, result, factor)
    return result


def digits(b: Builder, number: Value, bases: Sequence[Mixed]) -> list[Value]:
    """The position in a box of these sizes, the fastest first, of its element `number`."""
    found = []
    for base in bases[:-1]:
        found.append(compute(b, arith.RemUIOp, number, base))
        number = compute(b, arith.DivUIOp, number, base)
    return [*found, number] if bases else []


def thread_number(b: Builder) -> Value:
    """The thread's place in the order in which a block is cut into warps."""
    number = b.value(gpu.ThreadIdOp("z"))
    for axis in "yx":
        number = times_plus(b, number, b.value(gpu.BlockDimOp(axis)), b.value(gpu.ThreadIdOp(axis)))
    return number


def warp_width(b: Builder, first_thread: Value, threads: Value) -> Value:
    """How many lanes the warp has that starts at `first_thread`; the last may have fewer."""
    return compute(b, arith.MinSIOp, compute(b, arith.SubIOp, threads, first_thread), gpu.WARP_SIZE)


def counted_loop(
    b: Builder, lower: Mixed, upper: Mixed, step: Mixed = 1, inits: Sequence[Value] = ()
) -> scf.ForOp:
    """An `scf.for` whose body is still empty."""
    first, end, stride = (arith.index_value(b, bound) for bound in (lower, upper, step))
    return b.insert(scf.ForOp(first, end, stride, inits))


@contextmanager
def repeat(b: Builder, count: Mixed) -> Iterator[tuple[Builder, Value]]:
    loop = counted_loop(b, 0, count)
    yield b.at(loop.body), loop.induction_var
    b.at(loop.body).insert(scf.YieldOp())


@contextmanager
def when(b: Builder, condition: Value) -> Iterator[Builder]:
    inner = b.at(b.insert(scf.IfOp(condition)).then_block)
    yield inner
    inner.insert(scf.YieldOp())
