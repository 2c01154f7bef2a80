"""Constants, arithmetic, comparisons and casts."""

from __future__ import annotations

import math
from typing import ClassVar

from pyopt.dialects import arith
from pyopt.dialects.llvm.attributes import HasFastMath, HasOverflowFlags
from pyopt.dialects.llvm.families import declare
from pyopt.dialects.llvm.types import (
    FLOATS,
    INTEGERS,
    POINTERS,
    VALUE,
    ArrayType,
    StructType,
)
from pyopt.ir import (
    ANY_ATTR,
    BOOL_LIKE,
    I1,
    I8,
    ArrayAttr,
    Attr,
    Attribute,
    ComplexType,
    DenseElementsAttr,
    DenseResourceAttr,
    Flag,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    NoEffect,
    Operand,
    Operation,
    Pure,
    Result,
    SameOperandsAndResultType,
    SparseElementsAttr,
    StringAttr,
    Type,
    TypeConstraint,
    VectorType,
    bit_width,
    element_type,
    numbered_cases,
    to_bytes,
    with_element_type,
)


def is_constant_of(value: Attribute, type_: Type) -> bool:
    match value, type_:
        case IntegerAttr(), IntegerType():
            return True
        case FloatAttr(), FloatType() | IntegerType():
            return value.type is type_ or type_ is IntegerType(value.type.width)
        case StringAttr(text), ArrayType(length, element):
            return element is I8 and length == len(to_bytes(text))
        case ArrayAttr(members), StructType(tuple(fields)):
            return len(members) == len(fields) and all(map(is_constant_of, members, fields))
        case ArrayAttr(members), ArrayType(length, element):
            return len(members) == length and all(is_constant_of(m, element) for m in members)
        case DenseElementsAttr() | SparseElementsAttr() | DenseResourceAttr(), _:
            shape, scalar = nested_shape(type_)
            given = value.type.element
            if isinstance(given, ComplexType):
                given = StructType((given.element, given.element))
            is_like = given is scalar or (
                isinstance(given, IndexType | IntegerType) and isinstance(scalar, IntegerType)
            )
            return bool(shape) and is_like and math.prod(shape) == value.type.num_elements
    return str(value) in ("#llvm.zero", "#llvm.undef")


def nested_shape(type_: Type) -> tuple[list[int], Type]:
    """The lengths of arrays within arrays and of a vector in those, and the innermost type."""
    shape = []
    while isinstance(type_, ArrayType | VectorType):
        shape.append(type_.length if isinstance(type_, ArrayType) else type_.num_elements)
        type_ = type_.element
    return shape, type_


class ConstantOp(Pure, name="llvm.mlir.constant"):
    """A number, a string, or a vector, array or struct of those."""

    value = Attr(ANY_ATTR)
    result = Result(VALUE)

    def verify_signature(self) -> None:
        if not is_constant_of(self.value, self.result.type):
            raise self.error(f"has a value that does not fit type '{self.result.type}'")


class Placeholder(Pure):
    """A constant that any type has."""

    result = Result(VALUE)


class UndefOp(Placeholder, name="llvm.mlir.undef"):
    """A value of unspecified bits."""


class PoisonOp(Placeholder, name="llvm.mlir.poison"):
    """A value on which nothing may depend."""


class ZeroOp(Placeholder, name="llvm.mlir.zero"):
    """A value whose bits are all zero, such as the null pointer."""


class SameTypeInstruction(SameOperandsAndResultType):
    opcode: ClassVar[str]


class _IntegerBinary(SameTypeInstruction):
    lhs = Operand(INTEGERS)
    rhs = Operand(INTEGERS)
    result = Result(INTEGERS)


class _FloatBinary(SameTypeInstruction, HasFastMath, Pure):
    lhs = Operand(FLOATS)
    rhs = Operand(FLOATS)
    result = Result(FLOATS)


declare("add sub mul shl", _IntegerBinary, HasOverflowFlags, Pure)
declare("and xor", _IntegerBinary, Pure)
declare("or", _IntegerBinary, Pure, disjoint=Flag("isDisjoint"))
declare("lshr ashr", _IntegerBinary, Pure, exact=Flag("isExact"))
declare("sdiv udiv", _IntegerBinary, NoEffect, exact=Flag("isExact"))
declare("srem urem", _IntegerBinary, NoEffect)
declare("fadd fsub fmul fdiv frem", _FloatBinary)
declare("fneg", SameTypeInstruction, HasFastMath, Pure, operand=Operand(FLOATS), result=Result())
declare("freeze", SameTypeInstruction, Pure, operand=Operand(VALUE), result=Result())


class CompareInstruction(Pure):
    opcode: ClassVar[str]
    predicate = Attr(numbered_cases(*arith.CmpIOp.predicates))
    lhs = Operand(VALUE)
    rhs = Operand(VALUE)
    result = Result(BOOL_LIKE)

    def verify_signature(self) -> None:
        type_ = self.lhs.type
        allowed = (FLOATS,) if self.opcode == "fcmp" else (INTEGERS, POINTERS)
        if self.rhs.type is not type_ or not any(kind.accepts(type_) for kind in allowed):
            raise self.error(f"cannot compare '{type_}' with '{self.rhs.type}'")
        if self.result.type is not with_element_type(type_, I1):
            raise self.error("must give an i1 for each element of its operands")


declare("icmp", CompareInstruction)
declare(
    "fcmp",
    CompareInstruction,
    HasFastMath,
    predicate=Attr(numbered_cases("_false", *arith.CmpFOp.predicates[1:-1], "_true")),
)


class SelectOp(HasFastMath, Pure, name="llvm.select"):
    """One of two values, or of two vectors lane by lane."""

    condition = Operand(BOOL_LIKE)
    true_value = Operand(VALUE)
    false_value = Operand(VALUE)
    result = Result(VALUE)

    def verify_signature(self) -> None:
        condition, *choices = self.operand_types
        if {*choices} != {self.result.type}:
            raise self.error("requires the same type for both choices and the result")
        if condition not in (I1, with_element_type(self.result.type, I1)):
            raise self.error("requires one condition, or one for each lane")


class CastInstruction(Pure):
    opcode: ClassVar[str]
    growth: ClassVar[int] = 0  # the sign of the change in width, where there must be one
    source = Operand(VALUE)
    result = Result(VALUE)

    def verify_signature(self) -> None:
        source, target = self.source.type, self.result.type
        if self.opcode == "bitcast":
            is_valid = source is target or _bits(source) == _bits(target) != 0
        else:
            is_valid = with_element_type(source, element_type(target)) is target and (
                not self.growth or (_bits(target) - _bits(source)) * self.growth > 0
            )
        if not is_valid:
            raise self.error(f"cannot cast '{source}' to '{target}'")


def _bits(type_: Type) -> int:
    """Of numbers; zero for anything else."""
    if not (INTEGERS.accepts(type_) or FLOATS.accepts(type_)):
        return 0
    return math.prod(nested_shape(type_)[0]) * bit_width(element_type(type_))


def _casts(
    names: str,
    source: TypeConstraint,
    target: TypeConstraint,
    *traits: type[Operation],
    **members: object,
) -> None:
    ends = {"source": Operand(source), "result": Result(target)}
    declare(names, CastInstruction, *traits, prefix="llvm.", **ends, **members)


_casts("trunc", INTEGERS, INTEGERS, HasOverflowFlags, growth=-1)
_casts("sext", INTEGERS, INTEGERS, growth=1)
_casts("zext", INTEGERS, INTEGERS, growth=1, nneg=Flag("nonNeg"))
_casts("fptrunc", FLOATS, FLOATS, growth=-1)
_casts("fpext", FLOATS, FLOATS, growth=1)
_casts("sitofp", INTEGERS, FLOATS)
_casts("uitofp", INTEGERS, FLOATS, nneg=Flag("nonNeg"))
_casts("fptosi fptoui", FLOATS, INTEGERS)
_casts("ptrtoint", POINTERS, INTEGERS)
_casts("inttoptr", INTEGERS, POINTERS)
_casts("addrspacecast", POINTERS, POINTERS)
_casts("bitcast", VALUE, VALUE)
