"""index: the arithmetic of arith, on 64-bit indices."""

from __future__ import annotations

from pyopt.backend.llvm.types import scalar_type
from pyopt.backend.llvm.values import FALSE, TRUE, Val
from pyopt.backend.runtime.arithmetic_checks import check_division
from pyopt.backend.translation.arithmetic import BINARY
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import arith, index
from pyopt.ir import INDEX, Operation

_COUNTERPARTS: dict[type[Operation], type[Operation]] = {
    index.AddOp: arith.AddIOp,
    index.SubOp: arith.SubIOp,
    index.MulOp: arith.MulIOp,
    index.DivSOp: arith.DivSIOp,
    index.DivUOp: arith.DivUIOp,
    index.CeilDivSOp: arith.CeilDivSIOp,
    index.CeilDivUOp: arith.CeilDivUIOp,
    index.FloorDivSOp: arith.FloorDivSIOp,
    index.RemSOp: arith.RemSIOp,
    index.RemUOp: arith.RemUIOp,
    index.AndOp: arith.AndIOp,
    index.OrOp: arith.OrIOp,
    index.XOrOp: arith.XOrIOp,
    index.ShlOp: arith.ShLIOp,
    index.ShrSOp: arith.ShRSIOp,
    index.ShrUOp: arith.ShRUIOp,
    index.MaxSOp: arith.MaxSIOp,
    index.MaxUOp: arith.MaxUIOp,
    index.MinSOp: arith.MinSIOp,
    index.MinUOp: arith.MinUIOp,
}


@translates(*_COUNTERPARTS)
def _binary(t: Translator, op: Operation) -> Val:
    lhs, rhs = t.each(op.operands)
    if isinstance(op, arith.Division):
        check_division(t, op, lhs, rhs)
    return BINARY[_COUNTERPARTS[type(op)]](t, lhs, rhs, "")


@translates(index.ConstantOp)
def _constant(t: Translator, op: index.ConstantOp) -> Val:
    return t[op.value]


@translates(index.BoolConstantOp)
def _bool_constant(t: Translator, op: index.BoolConstantOp) -> Val:
    return TRUE if op.value else FALSE


@translates(index.SizeOfOp)
def _size_of(t: Translator, op: index.SizeOfOp) -> Val:
    return t[INDEX.width]


@translates(index.CmpOp)
def _compare(t: Translator, op: index.CmpOp) -> Val:
    return t.compare(op.predicate, t[op.lhs], t[op.rhs])


@translates(index.CastSOp, index.CastUOp)
def _cast(t: Translator, op: index.CastSOp | index.CastUOp) -> Val:
    return t.resize(t[op.source], scalar_type(op.result.type), isinstance(op, index.CastSOp))
