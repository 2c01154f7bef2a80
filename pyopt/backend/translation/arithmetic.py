"""Binary arithmetic on scalars and rows, for the ops, reductions and atomics that name it."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.conversions import narrow, raw_constant, widen
from pyopt.backend.llvm.libm import libm
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import Val
from pyopt.backend.translation.affine_values import ceil_divide, floor_divide
from pyopt.dialects import arith
from pyopt.ir import FloatAttr, Operation, Type, TypedAttr, element_type, splat_scalar

Binary = Callable[[Code, Val, Val, str], Val]  # the last argument is the flags


def fast_math_flags(op: Operation) -> str:
    """As LLVM spells them."""
    attribute = op.attributes.get("fastmath")
    return " ".join(sorted(attribute.flags)) if isinstance(attribute, arith.FastMathAttr) else ""


def _instruction(opcode: str) -> Binary:
    return lambda code, lhs, rhs, flags: code.binary(f"{opcode} {flags}", lhs, rhs)


def _intrinsic(name: str) -> Binary:
    return lambda code, lhs, rhs, flags: code.intrinsic(name, lhs, rhs, flags=flags)


def _ceil_divide_unsigned(code: Code, lhs: Val, rhs: Val, flags: str) -> Val:
    is_inexact = code.compare("ne", code.binary("urem", lhs, rhs), 0)
    quotient = code.binary("udiv", lhs, rhs)
    return code.binary("add", quotient, code.cast("zext", is_inexact, lhs.element))


def _float_remainder(code: Code, lhs: Val, rhs: Val, _: str) -> Val:
    if code.unit.target.is_device:
        from pyopt.backend.fast_math.remainders import remainder

        return code.lanewise(lambda x, y: remainder(code, x, y), lhs, rhs)
    return libm(code, "fmod", lhs, rhs)


BINARY: dict[type[Operation], Binary] = {
    arith.AddIOp: _instruction("add"),
    arith.SubIOp: _instruction("sub"),
    arith.MulIOp: _instruction("mul"),
    arith.DivSIOp: _instruction("sdiv"),
    arith.DivUIOp: _instruction("udiv"),
    arith.RemSIOp: _instruction("srem"),
    arith.RemUIOp: _instruction("urem"),
    arith.CeilDivSIOp: lambda code, lhs, rhs, _: ceil_divide(code, lhs, rhs),
    arith.CeilDivUIOp: _ceil_divide_unsigned,
    arith.FloorDivSIOp: lambda code, lhs, rhs, _: floor_divide(code, lhs, rhs),
    arith.AndIOp: _instruction("and"),
    arith.OrIOp: _instruction("or"),
    arith.XOrIOp: _instruction("xor"),
    arith.ShLIOp: _instruction("shl"),
    arith.ShRSIOp: _instruction("ashr"),
    arith.ShRUIOp: _instruction("lshr"),
    arith.MaxSIOp: _intrinsic("smax"),
    arith.MaxUIOp: _intrinsic("umax"),
    arith.MinSIOp: _intrinsic("smin"),
    arith.MinUIOp: _intrinsic("umin"),
    arith.AddFOp: _instruction("fadd"),
    arith.SubFOp: _instruction("fsub"),
    arith.MulFOp: _instruction("fmul"),
    arith.DivFOp: _instruction("fdiv"),
    arith.RemFOp: _float_remainder,
    arith.MaximumFOp: _intrinsic("maximum"),
    arith.MinimumFOp: _intrinsic("minimum"),
    arith.MaxNumFOp: _intrinsic("maximumnum"),
    arith.MinNumFOp: _intrinsic("minimumnum"),
}


def combine(
    code: Code, combiner: type[Operation] | None, type_: Type, lhs: Val, rhs: Val, flags: str = ""
) -> Val:
    """What an op of class `combiner` gives for two values of `type_`. None gives `rhs`."""
    if combiner is None:
        return rhs
    element = element_type(type_)
    operands = widen(code, element, lhs), widen(code, element, rhs)
    return narrow(code, element, BINARY[combiner](code, *operands, flags))


def identity(combiner: type[Operation] | None, type_: Type) -> list[Val] | None:
    """The parts of the value that `combiner` joins to any other without changing it."""
    return splat_parts(arith.identity_of(combiner, type_) if combiner else None, type_)


def splat_parts(constant: TypedAttr | None, type_: Type) -> list[Val] | None:
    if (scalar := splat_scalar(constant)) is None:
        return None
    raw = scalar.bits if isinstance(scalar, FloatAttr) else scalar.value
    return [raw_constant(scalar.type, part, raw) for part in part_types(type_)]
