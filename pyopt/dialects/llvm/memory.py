"""Memory behind raw pointers. Such a pointer may lead into any buffer."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.llvm.attributes import NO_FLAGS, ORDERING, HasAliasHints, Keywords, bit_set
from pyopt.dialects.llvm.types import (
    INTEGERS,
    POINTER,
    POINTERS,
    VALUE,
    ArrayType,
    StructType,
    is_value_type,
    member_type,
)
from pyopt.ir import (
    ALIGNMENT,
    I1,
    I32,
    I32_ARRAY,
    INTEGER,
    READ,
    STRING_ATTR,
    UNKNOWN_EFFECTS,
    Attr,
    AttrKind,
    Effect,
    Flag,
    Mixed,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Pure,
    Result,
    Type,
    VectorType,
)

DYNAMIC_INDEX = -(2**31)
VALUE_TYPE: AttrKind[Type] = AttrKind(
    VALUE.description, lambda a: isinstance(a, Type) and is_value_type(a), lambda a: a, lambda a: a
)
_UPDATES = Keywords.numbered(
    "xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap "
    "usub_cond usub_sat fmaximum fminimum"
)


class AllocaOp(Operation, name="llvm.alloca"):
    """Stack memory that lasts until the function returns."""

    count = Operand(INTEGER)
    elem_type = Attr(VALUE_TYPE)
    alignment = OptionalAttr(ALIGNMENT)
    result = Result(POINTER)


class GetElementPtrOp(Pure, name="llvm.getelementptr"):
    """The address of an element of an array of `elem_type`, or of a member of that."""

    base = Operand(POINTERS)
    dynamic_indices = Operands(INTEGERS)
    static_indices = Attr(I32_ARRAY, "rawConstantIndices")
    elem_type = Attr(VALUE_TYPE)
    no_wrap = Attr(bit_set(I32, "inbounds", "nusw", "nuw"), "noWrapFlags", default=NO_FLAGS)
    result = Result(POINTERS)

    @property
    def indices(self) -> list[Mixed]:
        dynamic = iter(self.dynamic_indices)
        return [next(dynamic) if n == DYNAMIC_INDEX else n for n in self.static_indices]

    @property
    def stated_flags(self) -> list[str]:
        """`inbounds` implies `nusw`."""
        return sorted(self.no_wrap - {"nusw"} if "inbounds" in self.no_wrap else self.no_wrap)

    def verify_signature(self) -> None:
        if self.static_indices.count(DYNAMIC_INDEX) != len(self.dynamic_indices):
            raise self.error("expected as many dynamic indices as 'rawConstantIndices' marks")
        type_ = self.elem_type
        for position, index in enumerate(self.static_indices[1:], 1):
            if isinstance(type_, ArrayType | VectorType):
                type_ = type_.element
            elif index == DYNAMIC_INDEX and isinstance(type_, StructType):
                raise self.error(f"expected index {position} indexing a struct to be constant")
            else:
                try:
                    type_ = member_type(type_, [index])
                except ValueError as error:
                    raise self.error(str(error)) from None


class RawAccess(HasAliasHints):
    alignment = OptionalAttr(ALIGNMENT)
    volatile = Flag("volatile_")
    syncscope = OptionalAttr(STRING_ATTR)


class _Transfer(RawAccess):
    ordering = Attr(ORDERING, default="not_atomic")
    nontemporal = Flag()
    invariant_group = Flag("invariantGroup")

    def verify_signature(self) -> None:
        if self.ordering != "not_atomic" and self.alignment is None:
            raise self.error("expected alignment for atomic access")


class LoadOp(_Transfer, name="llvm.load"):
    """Reads a value at an address."""

    address = Operand(POINTER)
    invariant = Flag()
    result = Result(VALUE)

    def effects(self) -> Sequence[Effect]:
        is_plain = not self.volatile and self.ordering == "not_atomic"
        return (Effect(READ),) if is_plain else UNKNOWN_EFFECTS


class StoreOp(_Transfer, name="llvm.store"):
    """Writes a value at an address."""

    value = Operand(VALUE)
    address = Operand(POINTER)


class AtomicRMWOp(RawAccess, name="llvm.atomicrmw"):
    """Updates the value at an address atomically, and gives the old one."""

    update = Attr(_UPDATES, "bin_op")
    address = Operand(POINTER)
    value = Operand(VALUE)
    ordering = Attr(ORDERING)
    result = Result(VALUE)

    def verify_signature(self) -> None:
        if self.result.type is not self.value.type:
            raise self.error("requires the same type for its value and its result")


class CompareExchangeOp(RawAccess, name="llvm.cmpxchg"):
    """Stores a value if it finds the expected one. Gives what it found, and whether it stored."""

    address = Operand(POINTER)
    expected = Operand(VALUE)
    value = Operand(VALUE)
    success_ordering = Attr(ORDERING)
    failure_ordering = Attr(ORDERING)
    weak = Flag()
    result = Result(VALUE)

    def verify_signature(self) -> None:
        type_ = self.value.type
        if self.expected.type is not type_ or self.result.type is not StructType((type_, I1)):
            raise self.error("must take two values of one type, and give that with an i1")


class FenceOp(Operation, name="llvm.fence"):
    """Orders the accesses before it and after it."""

    ordering = Attr(ORDERING)
    syncscope = OptionalAttr(STRING_ATTR)


class VaArgOp(Operation, name="llvm.va_arg"):
    """The next argument of a `va_list`."""

    arguments = Operand(POINTER)
    result = Result(VALUE)
