"""arith: constants, arithmetic, comparisons and casts."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.constants import constant_parts
from pyopt.backend.llvm.conversions import is_half, narrow, round_directed, widen
from pyopt.backend.llvm.types import UntranslatableError, scalar_type
from pyopt.backend.llvm.values import Val
from pyopt.backend.runtime.arithmetic_checks import check_division
from pyopt.backend.translation.arithmetic import BINARY, fast_math_flags
from pyopt.backend.translation.elementwise import translates_rows
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import arith, cf
from pyopt.ir import ANY_MEMREF, FloatType, Operation, VectorType, element_type


@translates(arith.ConstantOp)
def _constant(t: Translator, op: arith.ConstantOp) -> Parts:
    return constant_parts(op.result.type, op.value)


@translates_rows(*BINARY)
def _binary(t: Translator, op: Operation, lhs: Val, rhs: Val) -> Val:
    if isinstance(op, arith.Division):
        check_division(t, op, lhs, rhs)
        if cf.OUT_OF_BOUNDS in op.attributes:  # it divides by one, if it gets this far
            return lhs
    flags = fast_math_flags(op)
    if isinstance(op, arith.HasOverflowFlags):
        flags = " ".join(sorted(op.overflow.flags))
    elif isinstance(op, arith.HasExactFlag) and op.is_exact:
        flags = "exact"
    return BINARY[type(op)](t, lhs, rhs, flags)


@translates_rows(arith.NegFOp)
def _negate(t: Translator, op: Operation, operand: Val) -> Val:
    return t.value(operand.type, f"fneg {fast_math_flags(op)} {operand}")


@translates_rows(arith.AddUIExtendedOp)
def _add_with_carry(t: Translator, op: Operation, lhs: Val, rhs: Val) -> Parts:
    total = t.binary("add", lhs, rhs)
    return total, t.compare("ult", total, lhs)


@translates_rows(arith.MulSIExtendedOp, arith.MulUIExtendedOp)
def _full_product(t: Translator, op: Operation, lhs: Val, rhs: Val) -> Parts:
    wide, signed = f"i{2 * lhs.width}", isinstance(op, arith.MulSIExtendedOp)
    product = t.binary("mul", t.resize(lhs, wide, signed), t.resize(rhs, wide, signed))
    high = t.binary("lshr", product, lhs.width)
    return t.resize(product, lhs.element), t.resize(high, lhs.element)


@translates_rows(arith.CmpIOp, arith.CmpFOp)
def _compare(t: Translator, op: arith.CmpIOp | arith.CmpFOp, lhs: Val, rhs: Val) -> Val:
    return t.compare(op.predicate, lhs, rhs, fast_math_flags(op))


@translates(arith.SelectOp)
def _select(t: Translator, op: arith.SelectOp) -> Parts:
    conditions, if_true, if_false = (t.values[operand] for operand in op.operands)
    if not isinstance(op.condition.type, VectorType):
        conditions = [conditions[0]] * len(if_true)
    return [t.select(*row) for row in zip(conditions, if_true, if_false, strict=True)]


def _result_element(op: Operation) -> str:
    if isinstance(op.result.type, ANY_MEMREF):
        raise UntranslatableError("has no native form for memrefs")
    return scalar_type(element_type(op.result.type))


@translates_rows(arith.ExtSIOp, arith.TruncIOp, arith.IndexCastOp, as_bits=True)
def _resize_signed(t: Translator, op: Operation, source: Val) -> Val:
    return t.resize(source, _result_element(op))


@translates_rows(arith.ExtUIOp, arith.IndexCastUIOp, as_bits=True)
def _resize_unsigned(t: Translator, op: Operation, source: Val) -> Val:
    return t.resize(source, _result_element(op), signed=False)


@translates_rows(arith.BitcastOp, as_bits=True)
def _bitcast(t: Translator, op: Operation, source: Val) -> Val:
    if isinstance(op.result.type, ANY_MEMREF):
        return source
    return t.cast("bitcast", source, _result_element(op))


@translates_rows(arith.ExtFOp)
def _extend_float(t: Translator, op: Operation, source: Val) -> Val:
    return source


@translates_rows(arith.TruncFOp, as_bits=True)
def _truncate_float(t: Translator, op: arith.TruncFOp, source: Val) -> Val:
    exact, element = widen(t, element_type(op.source.type), source), element_type(op.result.type)
    assert isinstance(element, FloatType)
    if op.roundingmode in (None, "to_nearest_even"):
        return narrow(t, element, exact)
    return round_directed(t, element, exact, op.roundingmode or "")


@translates_rows(arith.SIToFPOp, arith.UIToFPOp)
def _integer_to_float(t: Translator, op: Operation, source: Val) -> Val:
    opcode = "sitofp" if isinstance(op, arith.SIToFPOp) else "uitofp"
    if not is_half(element_type(op.result.type)):
        return t.cast(opcode, source, _result_element(op))
    if source.width > 53:
        source = _keep_sticky_bit(t, source, signed=opcode == "sitofp")
    return t.cast(opcode, source, "float" if source.width <= 24 else "double")


def _keep_sticky_bit(t: Translator, number: Val, signed: bool) -> Val:
    """Rounds to odd at 52 bits, so that the way through a double does not round twice."""
    magnitude = t.intrinsic("abs", number, "i1 0") if signed else number
    leading_zeros = t.intrinsic("ctlz", magnitude, "i1 0")
    spare = t.binary("sub", t.binary("xor", leading_zeros, -1), 51 - number.width)
    dropped = t.select(t.compare("sgt", spare, 0), spare, 0)
    kept = t.binary("ashr" if signed else "lshr", number, dropped)
    is_inexact = t.compare("ne", t.binary("shl", kept, dropped), number)
    return t.binary("shl", t.binary("or", kept, t.cast("zext", is_inexact, kept.element)), dropped)


@translates_rows(arith.FPToSIOp, arith.FPToUIOp)
def _float_to_integer(t: Translator, op: Operation, source: Val) -> Val:
    opcode = "fptosi" if isinstance(op, arith.FPToSIOp) else "fptoui"
    return t.cast(opcode, source, _result_element(op))
