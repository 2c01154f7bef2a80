"""Gets aligned memory from the C library. `free` releases it."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.values import Val, index, int32

_MALLOC_ALIGNMENT = 16
_HUGE_PAGE = 2**21
_MADV_HUGEPAGE = int32(14)


def allocate(code: Code, size: Val, alignment: int, may_shift: bool) -> tuple[Val, Val]:
    """The pointer to free and the aligned one. They differ only if `may_shift` allows it."""
    if alignment <= _MALLOC_ALIGNMENT:
        allocated = base = code.library_call("malloc", "ptr", size)
    elif may_shift:
        # aligned_alloc leaves fragments that keep a large block from being used again.
        allocated = code.library_call("malloc", "ptr", code.add(size, index(alignment)))
        base = code.advance(allocated, "i8", padding(code, allocated, alignment))
    else:
        padded = code.binary("and", code.add(size, index(alignment - 1)), -alignment)
        allocated = base = code.library_call("aligned_alloc", "ptr", index(alignment), padded)
    may_be_huge = size.number is None or size.number >= 2 * _HUGE_PAGE
    if may_be_huge and code.unit.options.opt_level > 1 and "linux" in code.unit.target.triple:
        _ask_for_huge_pages(code, allocated, size)
    return allocated, base


def padding(code: Code, pointer: Val, alignment: int) -> Val:
    negated = code.binary("sub", index(0), code.cast("ptrtoint", pointer, "i64"))
    return code.binary("and", negated, alignment - 1)


def _ask_for_huge_pages(code: Code, pointer: Val, size: Val) -> None:
    """To fault a fresh buffer in by small pages takes several times as long as to fill it."""
    traits = "nounwind willreturn memory(inaccessiblemem: readwrite)"
    advise = code.unit.library_function("madvise", "i32", "ptr, i64, i32", traits)
    with code.when(code.compare("sge", size, 2 * _HUGE_PAGE)):
        skipped = padding(code, pointer, _HUGE_PAGE)
        length = code.binary("and", code.subtract(size, skipped), -_HUGE_PAGE)
        code.call("i32", advise, code.advance(pointer, "i8", skipped), length, _MADV_HUGEPAGE)
