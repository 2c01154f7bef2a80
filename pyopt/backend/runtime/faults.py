"""How compiled code fails: with a message at the op's place in the source.

Under `options.recovers` the failure returns to Python; see recovery.ll. Otherwise it ends the
process, or the kernel on a device.
"""

from __future__ import annotations

import os
from enum import IntEnum

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import NULL, TRUE, Val, index, int32
from pyopt.backend.runtime.printing import printf
from pyopt.ir import Operation

_STDERR = int32(2)
_EXIT = global_ref("local0.fail")
_PARAMETERS = ("i64", "ptr", "ptr", "i64", "i64", "i64")  # as the fields of a report
_TRAITS = "cold noreturn nounwind"


class Fault(IntEnum):
    BOUNDS = 1
    ASSERTION = 2
    VALUE = 3
    ZERO_DIVISION = 4
    OVERFLOW = 5
    MEMORY = 6
    RECURSION = 7
    DEVICE = 8
    TYPE = 9
    UNBOUND = 10
    RUNTIME = 11
    NOT_IMPLEMENTED = 12
    LINEAR_ALGEBRA = 13


# By the name of the exception that it becomes in Python.
NAMED_FAULTS = {
    "IndexError": Fault.BOUNDS,
    "ValueError": Fault.VALUE,
    "ZeroDivisionError": Fault.ZERO_DIVISION,
    "OverflowError": Fault.OVERFLOW,
    "RecursionError": Fault.RECURSION,
    "TypeError": Fault.TYPE,
    "UnboundLocalError": Fault.UNBOUND,
    "RuntimeError": Fault.RUNTIME,
    "NotImplementedError": Fault.NOT_IMPLEMENTED,
    "LinAlgError": Fault.LINEAR_ALGEBRA,
}


def recovers(code: Code) -> bool:
    return code.unit.options.recovers and not code.unit.target.is_device


def is_checked(code: Code) -> bool:
    """Whether to make the tests that cost an inner loop nothing."""
    return code.unit.options.sanitize or recovers(code)


def require(
    code: Code, op: Operation, holds: Val, message: str, *numbers: Val, fault: Fault = Fault.BOUNDS
) -> None:
    """`message` is a printf format for up to three `numbers`."""
    if holds == TRUE:
        return
    failure, after = code.fork(holds), code.current
    code.start(failure)
    fail(code, fault, place_of(code.unit, op), message, *numbers)
    code.current = after


def place_of(unit: Unit, op: Operation) -> Val:
    """Where `op` stands, as a C string. An object does not tell in which directory it was made."""
    place = str(op.loc)
    return unit.string(place if unit.options.recovers else place.removeprefix(os.getcwd() + os.sep))


def fail(code: Code, fault: Fault, place: Val, message: str, *arguments: Val) -> None:
    """Reports an error at `place`, and ends the block."""
    text, unit = report_format(message), code.unit
    if unit.target.is_device:
        printf(code, text, place, *arguments)
        code.intrinsic("trap", result="void")
    else:
        words = [
            code.cast("ptrtoint", value, "i64")
            if value.type == "ptr"
            else code.resize(value, "i64")
            for value in arguments
        ]
        words += [index(0)] * (3 - len(words))
        code.call("void", _handler(unit), index(fault), unit.string(text), place, *words)
    code.emit("unreachable")


def report_format(message: str) -> str:
    return f"%s: error: {message}\n"


def _handler(unit: Unit) -> Val:
    if unit.options.recovers:
        return unit.library_function("pyopt.fail", "void", ", ".join(_PARAMETERS), _TRAITS)
    if _EXIT not in unit.definitions:
        code = Code(unit)
        parameters = [code.register(type_) for type_ in _PARAMETERS]
        code.library_call("fflush", "i32", NULL)
        report = unit.library_function("dprintf", "i32", "i32, ptr, ...")
        code.call("i32 (i32, ptr, ...)", report, _STDERR, *parameters[1:])
        # Not `exit`: its handlers would run beside the other threads of a parallel loop.
        code.library_call("_exit", "void", int32(1))
        code.emit("unreachable")
        code.define(_EXIT, "internal void", parameters, "cold noreturn noinline")
    return _EXIT
