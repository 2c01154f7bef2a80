"""The members of structs and arrays, and the lanes of vectors."""

from __future__ import annotations

from pyopt.dialects.llvm.types import AGGREGATE, ROW, VALUE, member_type
from pyopt.ir import (
    I32_ARRAY,
    I64_ARRAY,
    INTEGER,
    Attr,
    Operand,
    Operation,
    Pure,
    Result,
    Type,
    VectorType,
    element_type,
)


class _MemberAccess(Pure):
    position = Attr(I64_ARRAY)
    container = Operand(AGGREGATE)

    def check_member(self, given: Type) -> None:
        try:
            expected = member_type(self.container.type, self.position)
        except ValueError as error:
            raise self.error(str(error)) from None
        if not self.position:
            raise self.error("needs a position")
        _check_type(self, "member", given, expected)


def _check_type(op: Operation, what: str, given: Type, expected: Type) -> None:
    if given is not expected:
        raise op.error(f"expects the {what} to have type '{expected}', not '{given}'")


class ExtractValueOp(_MemberAccess, name="llvm.extractvalue"):
    """A member of a struct or array."""

    result = Result(VALUE)

    def verify_signature(self) -> None:
        self.check_member(self.result.type)


class InsertValueOp(_MemberAccess, name="llvm.insertvalue"):
    """A struct or array with one member replaced."""

    value = Operand(VALUE)
    result = Result(AGGREGATE)

    def verify_signature(self) -> None:
        self.check_member(self.value.type)
        _check_type(self, "result", self.result.type, self.container.type)


class ExtractElementOp(Pure, name="llvm.extractelement"):
    """A lane of a vector."""

    vector = Operand(ROW)
    position = Operand(INTEGER)
    result = Result(VALUE)

    def verify_signature(self) -> None:
        _check_type(self, "result", self.result.type, element_type(self.vector.type))


class InsertElementOp(Pure, name="llvm.insertelement"):
    """A vector with one lane replaced."""

    vector = Operand(ROW)
    value = Operand(VALUE)
    position = Operand(INTEGER)
    result = Result(ROW)

    def verify_signature(self) -> None:
        _check_type(self, "value", self.value.type, element_type(self.vector.type))
        _check_type(self, "result", self.result.type, self.vector.type)


class ShuffleVectorOp(Pure, name="llvm.shufflevector"):
    """Picks lanes of two vectors; -1 picks poison."""

    first = Operand(ROW)
    second = Operand(ROW)
    mask = Attr(I32_ARRAY)
    result = Result(ROW)

    def verify_signature(self) -> None:
        row = self.first.type_as(VectorType)
        if not self.mask or not all(-1 <= lane < 2 * row.num_elements for lane in self.mask):
            raise self.error("has a mask that picks no lane of its operands")
        _check_type(self, "second vector", self.second.type, row)
        _check_type(self, "result", self.result.type, row.replace(shape=(len(self.mask),)))
