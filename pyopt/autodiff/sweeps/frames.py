"""How the forward half of a split derivative hands values to the reverse half.

They go by way of the caller, whose own tape keeps them. Too many go in a frame on a stack.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyopt.autodiff.boxes import box, boxed_type, unbox
from pyopt.autodiff.tape.costs import size_in_bytes
from pyopt.autodiff.tape.stacks import ALIGNMENT, STACK_TYPES, Place, Stack
from pyopt.build.accesses import load, store
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import DUPLICATED, Request
from pyopt.ir import (
    INDEX,
    Builder,
    CompileError,
    ConstantLike,
    MemRefType,
    Type,
    UnrankedType,
    Value,
)
from pyopt.ir.nesting import captured_values

# Lest they multiply along a chain of calls, as they would without end in a recursion.
MOST_KEPT_BY_CALLER = 24


def needed_by(reverse: func.FuncOp) -> list[Value]:
    """What it uses of the forward half, once it has constants of its own."""
    b = Builder(reverse.body.entry, reverse.body.entry.first, reverse.loc)
    for value in captured_values(reverse):
        if constant := value.defined_by(ConstantLike):
            _replace(reverse, value, b.clone(constant).result)
    return captured_values(reverse)


def receive(reverse: func.FuncOp, values: Sequence[Value]) -> list[Value]:
    """Has it take `values` as its next arguments, and gives those."""
    arguments: list[Value] = [reverse.body.entry.add_argument(value.type) for value in values]
    for value, argument in zip(values, arguments, strict=True):
        _replace(reverse, value, argument)
    return arguments


def repeated_with_frame(request: Request, lasting: Collection[int]) -> list[int]:
    """The operands that the reverse gets again, which a recursion must know in advance."""
    roles: list[bool] = []
    for position, kind in enumerate(request.activity):
        roles += [position in lasting, *[True] * (request.width * (kind in DUPLICATED))]
    return [at for at, is_repeated in enumerate([*roles, *STACK_TYPES]) if is_repeated]


def pass_by_frame(forward: func.FuncOp, reverse: func.FuncOp, stack: Stack, again: Stack) -> Value:
    """Gives the address of a frame with all else that `reverse` needs, to be its last argument.

    `stack` and `again` are the stack as the two halves have it.
    """
    fields, size, alignment = [], 0, 8
    for value in needed_by(reverse):
        if isinstance(value.type, UnrankedType):
            raise CompileError(value.loc, f"cannot tape a '{value.type}'; cast it to a ranked type")
        width, needed = _room(boxed_type(value.type))
        offset = -(-size // needed) * needed
        fields.append((value, offset))
        size, alignment = offset + width, max(alignment, needed)
    write = Builder.before_end(forward.body.entry)
    read = write.at_start(reverse.body.entry)
    address = stack.push(write, max(size, 1), alignment)
    frame = stack.find(write, address)
    given = again.find(read, reverse.body.entry.add_argument(INDEX))
    for value, offset in fields:
        type_ = boxed_type(value.type)
        store(write, box(write, value), _field(write, frame, offset, type_))
        held = load(read, _field(read, given, offset, type_))
        _replace(reverse, value, unbox(read, held, value.type))
    return address


def _room(type_: Type) -> tuple[int, int]:
    """A size and an alignment."""
    if isinstance(type_, MemRefType):
        return size_in_bytes(type_), 8
    width = 1 << (size_in_bytes(type_) - 1).bit_length()
    return width, min(width, ALIGNMENT)


def _field(b: Builder, frame: Place, offset: int, type_: Type) -> Value:
    return b.value(memref.ViewOp(frame.chunk, (frame.offset + offset).value, MemRefType((), type_)))


def _replace(function: func.FuncOp, old: Value, new: Value) -> None:
    for user in [user for user in old.users if function.contains(user)]:
        user.replace_operand(old, new)
