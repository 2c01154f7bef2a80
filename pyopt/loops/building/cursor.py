"""Where the ops of a kernel go while its Python code runs."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

from pyopt.ir import Block, Builder, FileLoc, Location, Operation, Value

_INTERMEDIARIES = ("pyopt.loops.building.", "contextlib")


class Cursor:
    """The blocks that are open, outermost first. New ops go at the end of the last."""

    def __init__(self, entry: Block) -> None:
        self.blocks = [entry]

    @property
    def builder(self) -> Builder:
        if not self.blocks:
            raise ValueError("the kernel is finished")
        return Builder(self.blocks[-1], loc=_author_location())

    def value(self, op: Operation) -> Value:
        return self.builder.value(op)

    def visible(self, value: Value) -> Value:
        if value.block not in self.blocks:
            raise ValueError("a value is used outside the loop, branch or kernel that made it")
        return value

    @contextmanager
    def inside(self, block: Block, terminator: Operation) -> Iterator[None]:
        self.blocks.append(block)
        try:
            yield
        finally:
            self.builder.insert(terminator)
            self.blocks.pop()


def _author_location() -> Location:
    """The line that called into the builder, so that diagnostics point at the author's Python."""
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INTERMEDIARIES):
        frame = frame.f_back
    return Location(stated=FileLoc(frame.f_code.co_filename, frame.f_lineno, 1))
