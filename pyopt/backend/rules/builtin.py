"""builtin: the one conversion that has a meaning of its own."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import UnsupportedError
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import builtin
from pyopt.ir import IntegerType


@translates(builtin.UnrealizedConversionCastOp)
def _change_sign(t: Translator, op: builtin.UnrealizedConversionCastOp) -> Parts:
    """No arith op takes a signed or an unsigned integer to a signless one."""
    match op.operand_types, op.result_types:
        case [IntegerType(width)], [IntegerType(new_width)] if width == new_width:
            return [t[op.inputs[0]]]
    raise UnsupportedError("cannot be compiled to native code")
