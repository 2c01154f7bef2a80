"""Finds a Python variable that its author expects a kernel's loop to carry from trip to trip."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Number
from types import FrameType

from pyopt.build.cursor import author_frame
from pyopt.build.scalars import Scalar
from pyopt.ir import Operation


@contextmanager
def refusing_carried_variables(loop: Operation) -> Iterator[None]:
    """The body of a `with` runs once, so each trip would see the value from before the loop."""
    frame = author_frame()
    start, before = frame.f_lasti, dict(frame.f_locals)
    yield
    for name, new in frame.f_locals.items():
        is_rebound = isinstance(before.get(name), Scalar | Number) and new is not before[name]
        is_computed = is_rebound and isinstance(new, Scalar) and loop.defines_inside(new.value)
        if is_computed and _is_read_first(frame, name, start):
            raise ValueError(
                f"the Python variable '{name}' is read and then assigned in a loop, which cannot "
                f"carry it to the next trip; make it a variable(), and use {name}.value"
            )


def _is_read_first(frame: FrameType, name: str, start: int) -> bool:
    for instruction in dis.get_instructions(frame.f_code):
        if start < instruction.offset < frame.f_lasti:
            # From Python 3.13 on, one instruction may access two variables.
            names = (
                instruction.argval
                if isinstance(instruction.argval, tuple)
                else [instruction.argval]
            )
            accesses = re.findall("(LOAD|STORE)_(?:FAST|NAME|DEREF)", instruction.opname)
            for access, accessed in zip(accesses, names, strict=False):
                if accessed == name:
                    return bool(access == "LOAD")
    return False
