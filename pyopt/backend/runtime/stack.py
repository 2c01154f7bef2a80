"""Keeps a call from Python within its thread's stack."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.values import Val, index
from pyopt.backend.runtime.faults import Fault, recovers, report_format
from pyopt.ir import Operation

# The bytes of buffers that a function's frame may hold untested; the floor leaves room for them.
UNTESTED_BYTES = 2**16


def with_room(code: Code, op: Operation, size: Val) -> Val:
    """`size`, once the stack is known to have that many bytes left."""
    return _reserve(code, op, size, Fault.MEMORY, "cannot allocate %lld bytes on the stack")


def check_depth(code: Code, call: Operation) -> None:
    _reserve(code, call, index(0), Fault.RECURSION, "recurses too deeply for the stack")


def _reserve(code: Code, op: Operation, size: Val, fault: Fault, message: str) -> Val:
    if not recovers(code):
        return size
    unit, traits = code.unit, "nounwind memory(read, inaccessiblemem: readwrite)"
    reserve = unit.library_function("pyopt.reserve", "i64", "i64, ptr, ptr, i64", traits)
    text = unit.string(report_format(f"'{op.name}' {message}"))
    return code.call("i64", reserve, index(fault), text, unit.string(str(op.loc)), size)
