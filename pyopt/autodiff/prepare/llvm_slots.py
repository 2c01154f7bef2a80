"""Turns the local variables of a C function into memrefs, which have shadows."""

from __future__ import annotations

from pyopt.build.control import for_range
from pyopt.build.scalars import Scalar
from pyopt.dialects import arith, llvm, memref, vector
from pyopt.ir import (
    INDEX,
    Builder,
    FloatType,
    IntegerType,
    MemRefType,
    Operation,
    Rewriter,
    Type,
    Value,
    VectorType,
    bit_width,
    constant_int,
    element_type,
)

_LIFETIME = ("llvm.intr.lifetime.start", "llvm.intr.lifetime.end")


def raise_slots(function: Operation) -> None:
    """Each `llvm.alloca` of numbers of one type, if its address serves only to load and store."""
    for alloca in function.find(llvm.AllocaOp):
        count, layout = constant_int(alloca.count), _numbers_in(alloca.elem_type)
        if count is None or count < 0 or layout is None:
            continue
        element, length = layout
        if (users := _users(alloca.result, element)) is not None:
            _replace(alloca, MemRefType((count * length,), element), users)


def _numbers_in(type_: Type) -> tuple[Type, int] | None:
    """Their type, and how many there are."""
    match type_:
        case FloatType() | IntegerType() if bit_width(type_) in (8, 16, 32, 64):
            return type_, 1
        case llvm.ArrayType(length, element) if inner := _numbers_in(element):
            return inner[0], length * inner[1]
        case llvm.StructType(tuple(fields)):
            layouts = [layout for layout in map(_numbers_in, fields) if layout]
            if len(layouts) == len(fields) and len({number for number, _ in layouts}) == 1:
                return layouts[0][0], sum(length for _, length in layouts)
    return None


def _bytes_in(type_: Type) -> int:
    layout = _numbers_in(type_)
    assert layout is not None
    return bit_width(layout[0]) // 8 * layout[1]


def _steps(op: llvm.GetElementPtrOp, element: Type) -> list[tuple[Value | None, int]] | None:
    """The terms of its distance in elements: an index, or None for one, and a factor."""
    if _numbers_in(op.elem_type) is None or op.result.type is not llvm.PTR:
        return None
    type_: Type = llvm.ArrayType(0, op.elem_type)
    terms: list[tuple[Value | None, int]] = []
    for index in op.indices:
        known = constant_int(index)
        if isinstance(type_, llvm.StructType):
            assert type_.fields and known is not None
            terms.append((None, sum(map(_bytes_in, type_.fields[:known]))))
            type_ = type_.fields[known]
        else:
            assert isinstance(type_, llvm.ArrayType)
            size = _bytes_in(type_ := type_.element)

            if isinstance(index, Value) and known is None:
                terms.append((index, size))
            else:
                terms.append((None, (known or 0) * size))
    size = _bytes_in(element)
    is_aligned = not any(factor % size for _, factor in terms)
    return [(index, factor // size) for index, factor in terms] if is_aligned else None


def _cleared_count(op: Operation, element: Type) -> int | None:
    """How many numbers `op` sets to zero, as for C's `= {0}`."""
    if op.name != "llvm.intr.memset" or constant_int(op.operands[1]) != 0:
        return None
    length, size = constant_int(op.operands[2]), _bytes_in(element)
    return None if length is None or length % size else length // size


def _users(address: Value, element: Type) -> list[Operation] | None:
    """Each after the one that gives it its address."""
    users = list(address.users)
    for user in users:  # grows as it goes
        match user:
            case llvm.GetElementPtrOp() if _steps(user, element) is not None:
                users += user.result.users
            case llvm.LoadOp() | llvm.StoreOp() if not user.volatile:
                moved = user.result if isinstance(user, llvm.LoadOp) else user.value
                if element_type(moved.type) is not element or user.ordering != "not_atomic":
                    return None
            case _ if _cleared_count(user, element) is not None:
                pass
            case _ if not isinstance(user, llvm.VariableRemark) and user.name not in _LIFETIME:
                return None
    return users


def _replace(alloca: llvm.AllocaOp, type_: MemRefType, users: list[Operation]) -> None:
    start = Builder.before(alloca)
    buffer = start.value(memref.AllocaOp(type_))
    positions: dict[Value, Value] = {alloca.result: arith.constant(start, INDEX, 0)}
    for user in users:
        b = Rewriter.before(user)
        if isinstance(user, llvm.GetElementPtrOp):
            position = positions[user.base]
            for index, factor in _steps(user, type_.element) or ():
                step = arith.constant(b, INDEX, factor)
                if index is not None:
                    step = b.folded(arith.MulIOp(b.value(arith.IndexCastOp(index, INDEX)), step))
                position = b.folded(arith.AddIOp(position, step))
            positions[user.result] = position
        elif isinstance(user, llvm.LoadOp):
            at, row = [positions[user.address]], user.result.type
            is_row = isinstance(row, VectorType)
            b.replace(user, vector.LoadOp(row, buffer, at) if is_row else memref.LoadOp(buffer, at))
        elif isinstance(user, llvm.StoreOp):
            store = vector.StoreOp if isinstance(user.value.type, VectorType) else memref.StoreOp
            b.replace(user, store(user.value, buffer, [positions[user.address]]))
        elif (count := _cleared_count(user, type_.element)) is not None:
            first, zero = positions[user.operands[0]], arith.constant(b, type_.element, 0)
            each = for_range(b, first, (Scalar(b, first) + count).value)
            each.b.insert(memref.StoreOp(zero, buffer, [each.counter]))
    for op in (*reversed(users), alloca):
        op.erase()
