"""complex: the ops that --convert-complex-to-standard leaves, which compute nothing."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.constants import constant_parts
from pyopt.backend.llvm.values import Val
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import complex as cx
from pyopt.ir import ComplexType


@translates(cx.ConstantOp)
def _constant(t: Translator, op: cx.ConstantOp) -> Parts:
    element = op.result.type_as(ComplexType).element
    return [constant_parts(element, part)[0] for part in op.value.elements]


@translates(cx.CreateOp)
def _pair(t: Translator, op: cx.CreateOp) -> Parts:
    return t.each(op.operands)


@translates(cx.ReOp, cx.ImOp)
def _part(t: Translator, op: cx.RealValuedOp) -> Val:
    return t.values[op.operand][isinstance(op, cx.ImOp)]
