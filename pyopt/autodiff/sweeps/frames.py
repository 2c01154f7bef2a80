"""Frames: how the forward half of a split derivative hands values to the reverse half.

A frame is plain bytes, so that a recursive function's frame can hold those of its calls.
"""

from __future__ import annotations

from pyopt.autodiff.boxes import box, boxed_type, unbox
from pyopt.autodiff.tape.costs import size_in_bytes
from pyopt.build.accesses import load, store
from pyopt.build.indices import emit_value
from pyopt.dialects import func, memref
from pyopt.ir import (
    Builder,
    CompileError,
    ConstantLike,
    IntegerType,
    MemRefType,
    Type,
    UnrankedType,
    Value,
)
from pyopt.ir.nesting import captured_values

FRAME = MemRefType((None,), IntegerType(8))
_WIDEST_ALIGNMENT = 64


def pass_by_frame(forward: func.FuncOp, reverse: func.FuncOp) -> Value:
    """Gives a frame with all that `reverse` uses of `forward`, to be its first argument."""
    write = Builder.before_end(forward.body.entry)
    read = write.at_start(reverse.body.entry)
    fields, size, alignment = [], 0, 8
    for value in captured_values(reverse):
        if constant := value.defined_by(ConstantLike):
            _replace(reverse, value, read.clone(constant).result)
            continue
        if isinstance(value.type, UnrankedType):
            raise CompileError(value.loc, f"cannot tape a '{value.type}'; cast it to a ranked type")
        width = 1 << (size_in_bytes(boxed_type(value.type)) - 1).bit_length()
        needed = min(width, _WIDEST_ALIGNMENT)
        offset = -(-size // needed) * needed
        fields.append((value, offset))
        size, alignment = offset + width, max(alignment, needed)
    bytes_ = emit_value(write, max(size, 1))
    frame = write.value(memref.AllocOp(FRAME, [bytes_], alignment=alignment))
    given = reverse.body.entry.arguments[0]
    for value, offset in fields:
        type_ = boxed_type(value.type)
        store(write, box(write, value), _field(write, frame, offset, type_))
        held = load(read, _field(read, given, offset, type_))
        _replace(reverse, value, unbox(read, held, value.type))
    read.insert(memref.DeallocOp(given))
    return frame


def _field(b: Builder, frame: Value, offset: int, type_: Type) -> Value:
    return b.value(memref.ViewOp(frame, emit_value(b, offset), MemRefType((), type_)))


def _replace(function: func.FuncOp, old: Value, new: Value) -> None:
    for user in [user for user in old.users if function.contains(user)]:
        user.replace_operand(old, new)
