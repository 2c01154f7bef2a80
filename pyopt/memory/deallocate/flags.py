"""Boolean logic on ownership flags, which makes ops only for what is not known already."""

from __future__ import annotations

from pyopt.build.buffers import copy_of
from pyopt.build.control import if_else, if_then
from pyopt.dialects import arith, memref
from pyopt.ir import I1, Builder, Value

Flag = bool | Value


def flag_value(builder: Builder, flag: Flag) -> Value:
    return arith.constant(builder, I1, flag) if isinstance(flag, bool) else flag


def both(builder: Builder, a: Flag, b: Flag) -> Flag:
    if isinstance(a, bool):
        return a and b
    return b and a if isinstance(b, bool) else builder.value(arith.AndIOp(a, b))


def either(builder: Builder, a: Flag, b: Flag) -> Flag:
    if isinstance(a, bool):
        return a or b
    return b or a if isinstance(b, bool) else builder.value(arith.OrIOp(a, b))


def negated(builder: Builder, flag: Flag) -> Flag:
    if isinstance(flag, bool):
        return not flag
    return builder.value(arith.XOrIOp(flag, flag_value(builder, True)))


def share_a_buffer(builder: Builder, a: Value, b: Value) -> Flag:
    addresses = [builder.value(memref.ExtractAlignedPointerAsIndexOp(view)) for view in (a, b)]
    return builder.value(arith.CmpIOp("eq", *addresses))


def free_if(builder: Builder, flag: Flag, buffer: Value) -> None:
    if isinstance(flag, Value):
        builder = if_then(builder, flag)
    if flag:
        builder.insert(memref.DeallocOp(buffer))


def copy_unless(builder: Builder, flag: Flag, buffer: Value) -> Value:
    if isinstance(flag, bool):
        return buffer if flag else copy_of(builder, buffer, buffer.type)
    return if_else(builder, flag, [buffer], lambda b: [copy_of(b, buffer, buffer.type)])[0]
