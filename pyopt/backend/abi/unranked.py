"""Unranked memrefs: a rank, and the address of upstream's descriptor for that rank."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import Val, index
from pyopt.backend.translation.translator import Translator
from pyopt.backend.translation.views import View
from pyopt.ir import MemRefType, Value

_HEADER_WORDS = 3  # the allocated pointer, the base and the offset


class Unranked(NamedTuple):
    rank: Val
    descriptor: Val

    @staticmethod
    def of(t: Translator, memref: Value) -> Unranked:
        """For a ranked memref, this writes a descriptor that lasts until the code runs again."""
        if isinstance(memref.type, MemRefType):
            fields = t.view(memref).require_strides().descriptor(t)
            return Unranked(index(memref.type.rank), t.spill(fields))
        return Unranked(*t.values[memref])

    def header(self, code: Code) -> list[Val]:
        return code.load_fields(["ptr", "ptr", "i64"], self.descriptor)

    def ranked(self, code: Code, type_: MemRefType) -> View:
        fields = code.load_fields(part_types(type_), self.descriptor)
        return View.from_descriptor(code, type_, fields)

    def size_address(self, code: Code, dim: Val) -> Val:
        return code.advance(self.descriptor, "i64", code.add(dim, index(_HEADER_WORDS)))

    def stride_address(self, code: Code, dim: Val) -> Val:
        return self.size_address(code, code.add(dim, self.rank))

    def copied(self, code: Code, target: Val) -> Unranked:
        code.copy_bytes(target, self.descriptor, descriptor_bytes(code, self.rank))
        return Unranked(self.rank, target)


def descriptor_bytes(code: Code, rank: Val) -> Val:
    return code.add(code.multiply(rank, index(16)), index(8 * _HEADER_WORDS))


def new_descriptor(t: Translator, rank: Val, escapes: bool = True) -> Val:
    return t.grow_stack("i8", descriptor_bytes(t, rank), 8, escapes)


def move_to_heap(code: Code, parts: Parts) -> Parts:
    """A returned descriptor must outlive the function's stack. The caller frees it."""
    memref = Unranked(*parts)
    heap = code.library_call("malloc", "ptr", descriptor_bytes(code, memref.rank))
    return memref.copied(code, heap)


def move_to_stack(t: Translator, parts: Parts, escapes: bool) -> Parts:
    returned = Unranked(*parts)
    moved = returned.copied(t, new_descriptor(t, returned.rank, escapes))
    t.library_call("free", "void", returned.descriptor)
    return moved
