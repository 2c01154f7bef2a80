"""The llvm dialect's constants, and the regions that compute a global's first value."""

from __future__ import annotations

import math

from pyopt.backend.llvm.constants import check_size, raw_elements
from pyopt.backend.llvm.conversions import spell_raw
from pyopt.backend.llvm.types import UntranslatableError, located_at, register_type, size_of
from pyopt.backend.llvm.values import Val, int32, spell_bytes, zero
from pyopt.backend.translation.program import Program
from pyopt.dialects import llvm
from pyopt.dialects.llvm.arithmetic import nested_shape
from pyopt.ir import (
    I8,
    ArrayAttr,
    Attribute,
    DenseElementsAttr,
    DialectAttr,
    Operation,
    Region,
    StringAttr,
    Type,
    Value,
    VectorType,
    to_bytes,
)

# An aggregate into which something was inserted is the list of its members.
Constant = Val | list["Constant"]
_EXPRESSIONS = ("add", "sub", "xor", "trunc", "ptrtoint", "inttoptr", "bitcast", "addrspacecast")
_BYTES_OF_A_MEMBER = 8


def literal(type_: Type, value: Attribute | None) -> Val:
    """Zero stands in for no value, and for an undefined one."""
    if value is None or isinstance(value, DialectAttr):
        return zero(register_type(type_))
    if isinstance(value, StringAttr):
        return Val(register_type(type_), "c" + spell_bytes(to_bytes(value.value)))
    if isinstance(value, ArrayAttr):
        return _joined(type_, list(map(literal, _member_types(type_), value.elements)))
    is_bytes = isinstance(type_, llvm.ArrayType) and type_.element is I8
    if (
        is_bytes
        and isinstance(value, DenseElementsAttr)
        and value.type.element is I8
        and not value.is_splat
    ):
        return Val(register_type(type_), "c" + spell_bytes(value.to_bytes()))
    raw, (shape, element) = raw_elements(value), nested_shape(type_)
    if shape and not any(raw):
        return zero(register_type(type_))
    check_size(math.prod(shape) * _BYTES_OF_A_MEMBER)
    numbers = [_number(element, number) for number in raw]
    return _nested(type_, numbers * (math.prod(shape) // len(numbers)))


def _number(type_: Type, raw: int) -> Val:
    if isinstance(type_, llvm.StructType) and type_.fields:  # a complex one
        part = type_.fields[0]
        imaginary, real = divmod(raw, 1 << 8 * size_of(part))
        return _joined(type_, [_number(part, real), _number(part, imaginary)])
    scalar = register_type(type_)
    return Val(scalar, spell_raw(type_, scalar, raw))


def _nested(type_: Type, numbers: list[Val]) -> Val:
    if not isinstance(type_, llvm.ArrayType | VectorType):
        return numbers[0]
    if not isinstance(type_.element, llvm.ArrayType | VectorType):
        return _joined(type_, numbers)
    size = math.prod(nested_shape(type_.element)[0])
    starts = range(0, len(numbers), size)
    return _joined(type_, [_nested(type_.element, numbers[at : at + size]) for at in starts])


def _member_types(type_: Type) -> list[Type]:
    if isinstance(type_, llvm.StructType):
        return list(type_.fields or ())
    assert isinstance(type_, llvm.ArrayType | VectorType)
    length = nested_shape(type_)[0][0]
    check_size(length * _BYTES_OF_A_MEMBER)
    return [type_.element] * length


def _joined(type_: Type, members: list[Val]) -> Val:
    spelled = register_type(type_)
    opening, closing = ("<{", "}>") if spelled.startswith("<{") else (spelled[0], spelled[-1])
    return Val(spelled, f"{opening}{', '.join(map(str, members))}{closing}")


def evaluate(program: Program, initializer: Region) -> Val:
    """The constant expression that the region returns."""
    known: dict[Value, Constant] = {}
    *ops, terminator = initializer.entry.ops
    for op in ops:
        with located_at(op):
            known[op.result] = _evaluate(program, op, known)
    (returned,) = terminator.operands
    return _spelled(returned.type, known[returned])


def _spelled(type_: Type, constant: Constant) -> Val:
    if isinstance(constant, Val):
        return constant
    return _joined(type_, list(map(_spelled, _member_types(type_), constant)))


def _evaluate(program: Program, op: Operation, known: dict[Value, Constant]) -> Constant:
    if isinstance(op, llvm.ConstantOp | llvm.Placeholder) or op.name == "arith.constant":
        value = op.attributes.get("value")
        return literal(op.result.type, value)
    if isinstance(op, llvm.AddressOfOp):
        return address_of(program, op)
    if isinstance(op, llvm.InsertValueOp | llvm.InsertElementOp):
        container, member = op.operands[:2]
        position = op.position if isinstance(op, llvm.InsertValueOp) else (_lane(op),)
        # A copy for each member of a long table would take quadratic time.
        changed = known[container] if container.has_one_use else _copied(known[container])
        return _inserted(container.type, changed, position, _copied(known[member]))
    operands = [_spelled(value.type, known[value]) for value in op.operands]
    type_, opcode = register_type(op.result.type), op.name.removeprefix("llvm.")
    if isinstance(op, llvm.GetElementPtrOp):
        given = dict(zip(op.operands, operands, strict=True))
        indices = [int32(i) if isinstance(i, int) else given[i] for i in op.indices]
        listed = ", ".join(map(str, [register_type(op.elem_type), operands[0], *indices]))
        return Val(type_, f"getelementptr ({listed})")
    if opcode not in _EXPRESSIONS:
        raise UntranslatableError("is not a constant that LLVM can give a global")
    target = f" to {type_}" * isinstance(op, llvm.CastInstruction)
    return Val(type_, f"{opcode} ({', '.join(map(str, operands))}{target})")


def _lane(op: llvm.InsertElementOp) -> int:
    source = op.position.defining_op
    value = source and source.attributes.get("value")
    lane = raw_elements(value)[0] if value else None
    if lane is None or not 0 <= lane < op.vector.type_as(VectorType).num_elements:
        raise UntranslatableError("needs a constant position within the vector")
    return lane


def _copied(constant: Constant) -> Constant:
    return constant if isinstance(constant, Val) else list(map(_copied, constant))


def _inserted(type_: Type, into: Constant, position: tuple[int, ...], member: Constant) -> Constant:
    if not position:
        return member
    if isinstance(into, Val):
        if into != zero(into.type):
            raise UntranslatableError("can only insert into an undefined or zero constant here")
        into = [literal(each, None) for each in _member_types(type_)]
    first = position[0]
    inner = type_.element if isinstance(type_, VectorType) else llvm.member_type(type_, [first])
    into[first] = _inserted(inner, into[first], position[1:], member)
    return into


def address_of(program: Program, op: llvm.AddressOfOp) -> Val:
    address = program.address(program.lookup(op, op.global_name))
    return address._replace(type=register_type(op.result.type))
