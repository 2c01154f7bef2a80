"""Keeps a call from Python within its thread's stack."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.unit import global_ref
from pyopt.backend.llvm.values import Val, index, int32
from pyopt.backend.runtime.faults import Fault, place_of, recovers, report_format
from pyopt.backend.runtime.quarantine import slot_of
from pyopt.ir import Operation

# The bytes of buffers that a function's frame may hold untested; the floor leaves room for them.
UNTESTED_BYTES = 2**16
_ROOMY = global_ref("pyopt.roomy")  # a hash table of the stretches that lie above their floor
_SLOT_BITS = 8
_STRETCH_BITS = 12


def with_room(code: Code, op: Operation, size: Val) -> Val:
    """`size`, once the stack is known to have that many bytes left."""
    return _reserve(code, op, size, Fault.MEMORY, "cannot allocate %lld bytes on the stack")


def check_depth(code: Code, call: Operation) -> None:
    """The runtime is asked once for each stretch of a stack, since asking costs several calls."""
    if not recovers(code):
        return
    code.unit.declarations[_ROOMY] = f"{_ROOMY.ref} = external global [{2**_SLOT_BITS} x i64]"
    top = code.cast("ptrtoint", code.intrinsic("frameaddress", int32(0), result="ptr"), "i64")
    stretch = code.binary("lshr", top, _STRETCH_BITS)
    slot = code.advance(_ROOMY, "i64", slot_of(code, stretch, _SLOT_BITS))
    known = code.value("i64", f"load atomic i64, {slot} unordered, align 8")
    with code.when(code.compare("ne", known, stretch)):
        size = index(2**_STRETCH_BITS)
        _reserve(code, call, size, Fault.RECURSION, "recurses too deeply for the stack")
        code.emit(f"store atomic {stretch}, {slot} unordered, align 8")


def _reserve(code: Code, op: Operation, size: Val, fault: Fault, message: str) -> Val:
    if not recovers(code):
        return size
    unit, traits = code.unit, "nounwind memory(read, inaccessiblemem: readwrite)"
    reserve = unit.library_function("pyopt.reserve", "i64", "i64, ptr, ptr, i64", traits)
    text = unit.string(report_format(f"'{op.name}' {message}"))
    return code.call("i64", reserve, index(fault), text, place_of(unit, op), size)
