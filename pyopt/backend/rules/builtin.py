"""builtin: the conversions that have a meaning of their own."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import UntranslatableError
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import builtin
from pyopt.ir import IndexType, IntegerType


@translates(builtin.UnrealizedConversionCastOp)
def _reinterpret(t: Translator, op: builtin.UnrealizedConversionCastOp) -> Parts:
    """No arith op takes a signed or an unsigned integer to a signless one."""
    if op.views_parts:
        return t.values[op.inputs[0]]
    match op.operand_types, op.result_types:
        case [IntegerType() | IndexType() as old], [IntegerType() | IndexType() as new]:
            if old.width == new.width:
                return [t[op.inputs[0]]]
        case inputs, outputs if any(str(each).startswith("!llvm.") for each in inputs + outputs):
            from pyopt.backend.rules.llvm.conversions import regrouped

            return regrouped(t, op)
    raise UntranslatableError("cannot be compiled to native code")
