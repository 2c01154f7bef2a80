"""Under `--sanitize`, remembers freed buffers, so that a later use of one can be reported.

A freed buffer shrinks to one byte and waits in a hash table until another takes its slot. Until
then no new buffer has its address, so a match is never a false alarm.
"""

from __future__ import annotations

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.unit import global_ref
from pyopt.backend.llvm.values import Val, index

_TABLE = global_ref("local0.quarantine")
_SLOT_BITS = 8
_GOLDEN_RATIO = index(0x9E3779B97F4A7C15)  # spreads addresses that differ in few bits


def is_kept(code: Code) -> bool:
    return code.unit.options.sanitize and not code.unit.target.is_device


def release(code: Code, allocated: Val) -> None:
    """Stands for `free`."""
    if is_kept(code):
        remnant = code.library_call("realloc", "ptr", allocated, index(1))
        address = code.cast("ptrtoint", remnant, "i64")
        evicted = code.value("i64", f"atomicrmw xchg {_slot(code, address)}, {address} acq_rel")
        allocated = code.cast("inttoptr", evicted, "ptr")
    code.library_call("free", "void", allocated)


def is_live(code: Code, allocated: Val) -> Val:
    address = code.cast("ptrtoint", allocated, "i64")
    held = code.value("i64", f"load atomic volatile i64, {_slot(code, address)} monotonic, align 8")
    # A caller may give null for a pointer that nobody frees, and an empty slot holds null too.
    return code.binary("or", code.compare("ne", held, address), code.compare("eq", held, 0))


def _slot(code: Code, address: Val) -> Val:
    code.unit.definitions.setdefault(
        _TABLE, f"{_TABLE.ref} = internal global [{2**_SLOT_BITS} x i64] zeroinitializer"
    )
    return code.advance(_TABLE, "i64", slot_of(code, address, _SLOT_BITS))


def slot_of(code: Code, address: Val, bits: int) -> Val:
    """Its position in a hash table of `2**bits` slots."""
    return code.binary("lshr", code.binary("mul", address, _GOLDEN_RATIO), 64 - bits)
