"""ub: values that the program does not depend on."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import poison
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import ub


@translates(ub.PoisonOp)
def _poison(t: Translator, op: ub.PoisonOp) -> Parts:
    return [poison(type_) for type_ in part_types(op.result.type)]
