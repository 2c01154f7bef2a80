"""The builder for a program that a person writes in Python, one statement after another."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from pyopt.dialects import affine, arith
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    Builder,
    FileLoc,
    Location,
    Operation,
    Terminator,
    Value,
    constant_int,
)
from pyopt.ir.graph import OpT

_INTERMEDIARIES = ("pyopt.", "contextlib")


class Cursor(Builder):
    """It moves into loops and branches, and the scalars and buffers that hold it follow.

    It refuses values that are out of scope, and writes index arithmetic in affine form.
    """

    def insert(self, op: OpT) -> OpT:
        self._check(op)
        self.loc = author_location()
        return super().insert(op)

    def folded(self, op: Operation) -> Value:
        self._check(op)
        if (expr := _affine_form(op)) is None:
            return super().folded(op)
        applied = affine.ApplyOp(*affine.compose_map(AffineMap.of(2, 0, [expr]), op.operands))
        op.erase()
        return self.value(applied)

    @contextmanager
    def moved_to(self, place: Builder) -> Iterator[None]:
        outside = self.block, self.anchor
        self.block, self.anchor = place.block, place.anchor
        try:
            yield
        finally:
            self.block, self.anchor = outside

    def expect_open(self) -> None:
        if self.anchor is None and isinstance(self.block.last, Terminator):
            raise ValueError("the kernel is finished")

    def _check(self, op: Operation) -> None:
        self.expect_open()
        owner = self.block.parent_op
        assert owner is not None
        for value in op.operands:
            if value.block is not self.block and value.block.ancestor_of(owner) is None:
                op.erase()
                raise ValueError("a value is used outside the loop, branch or kernel that made it")


def author_frame() -> FrameType:
    """That which called into pyopt."""
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INTERMEDIARIES):
        frame = frame.f_back
    return frame


def author_location() -> Location:
    """So that diagnostics point at the author's Python."""
    frame = author_frame()
    return Location(stated=FileLoc(frame.f_code.co_filename, frame.f_lineno, 1))


def _affine_form(op: Operation) -> AffineExpr | None:
    """`op` over two dimensions, if dependence analysis can take it exactly."""
    if not isinstance(op, arith.IntegerBinaryOp) or not all(map(affine.is_valid_dim, op.operands)):
        return None
    first, second = AffineDim(0), AffineDim(1)
    match op, constant_int(op.lhs), constant_int(op.rhs):
        case arith.AddIOp(), _, _:
            return first + second
        case arith.SubIOp(), _, _:
            return first - second
        case arith.MulIOp(), int(factor), _:
            return second * factor
        case arith.MulIOp(), _, int(factor):
            return first * factor
        case arith.FloorDivSIOp(), _, int(divisor) if divisor > 0:
            return first // divisor
    return None
