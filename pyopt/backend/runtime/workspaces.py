"""Keeps the workspaces of finished calls, so that later calls find their pages mapped.

A call takes a block out of one of a few slots, and is then its only owner. The blocks that are
left in the slots are freed when the program ends or the library is unloaded.
"""

from __future__ import annotations

from collections.abc import Callable

from pyopt.backend.llvm.code import Code, Range
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import NULL, Val, index
from pyopt.backend.runtime import heap
from pyopt.backend.runtime.faults import is_checked

_SLOTS = 16  # as many calls at a time find a block
_LINE = 64  # the alignment, and the room before the data for the block's size
_SIZES_KEPT = range(2**17, 2**30)  # an allocator keeps smaller blocks by itself
_TABLE, _LARGEST, _TAKE, _GIVE_BACK, _FREE_ALL = (
    global_ref(f"local0.workspaces.{name}")
    for name in ("table", "largest", "take", "give_back", "free_all")
)


def are_kept(code: Code, size: int | None) -> bool:
    """A call from Python leaves that to the allocator, as it frees all its blocks if it fails."""
    target = code.unit.target
    may_fit = size is None or size in _SIZES_KEPT
    return may_fit and not is_checked(code) and not target.is_device and target.writes_elf


def take(code: Code, size: Val) -> tuple[Val, Val]:
    """The pointer to give back, and the aligned one."""
    _define(code.unit)
    block = code.call("ptr", _TAKE, size)
    data = code.advance(block, "i8", index(_LINE))
    return block, code.advance(data, "i8", heap.padding(code, data, _LINE))


def give_back(code: Code, block: Val) -> None:
    code.call("void", _GIVE_BACK, block)


def _define(unit: Unit) -> None:
    if _TABLE in unit.definitions:
        return
    unit.definitions[_TABLE] = f"{_TABLE.ref} = internal global [{_SLOTS} x ptr] zeroinitializer"
    unit.definitions[_LARGEST] = f"{_LARGEST.ref} = internal global i64 0"
    _define_take(Code(unit))
    _define_give_back(Code(unit))
    _define_free_all(Code(unit))
    unit.add_hook("dtors", _FREE_ALL)


def _define_take(code: Code) -> None:
    size = code.register("i64")

    def keep_if_large(block: Val) -> None:
        _return_if(code, code.compare("uge", code.load("i64", block), size), f"{block}")
        _free(code, block)

    _empty_slots(code, keep_if_large)
    block, _ = heap.allocate(code, code.add(size, index(2 * _LINE)), 1, may_shift=False)
    code.store(size, block)
    code.emit(f"ret {block}")
    code.define(_TAKE, "internal noalias ptr", [size], "noinline")


def _define_give_back(code: Code) -> None:
    """The first block of a size is freed: what runs only once then holds on to no memory."""
    block = code.register("ptr")
    size = code.load("i64", block)
    largest = code.value("i64", f"atomicrmw umax {_LARGEST}, {size} monotonic")
    is_kept = code.compare("ule", size, code.intrinsic("umin", largest, index(_SIZES_KEPT[-1])))
    with code.when(code.binary("and", is_kept, code.compare("uge", size, _SIZES_KEPT[0]))):

        def try_slot(number: Val) -> None:
            slot = code.advance(_TABLE, "ptr", number)
            swap = f"cmpxchg {slot}, ptr null, {block} release monotonic"
            _, was_empty = code.unpack(code.value("{ ptr, i1 }", swap), ["ptr", "i1"])
            _return_if(code, was_empty, "void")

        code.repeat(Range(index(0), index(_SLOTS)), try_slot)
    _free(code, block)
    code.emit("ret void")
    code.define(_GIVE_BACK, "internal void", [block], "noinline")


def _define_free_all(code: Code) -> None:
    _empty_slots(code, lambda block: _free(code, block))
    code.emit("ret void")
    code.define(_FREE_ALL, "internal void", [])


def _empty_slots(code: Code, use: Callable[[Val], None]) -> None:
    def empty(number: Val) -> None:
        slot = code.advance(_TABLE, "ptr", number)
        block = code.value("ptr", f"atomicrmw xchg {slot}, ptr null acquire")
        with code.when(code.compare("ne", block, NULL)):
            use(block)

    code.repeat(Range(index(0), index(_SLOTS)), empty)


def _free(code: Code, block: Val) -> None:
    code.library_call("free", "void", block)


def _return_if(code: Code, condition: Val, result: str) -> None:
    otherwise = code.fork(condition)
    code.emit(f"ret {result}")
    code.start(otherwise)
