"""ub: values that the program does not depend on."""

from __future__ import annotations

from pyopt.backend.code import Parts
from pyopt.backend.translator import Translator, translates
from pyopt.backend.types import part_types
from pyopt.backend.values import poison
from pyopt.dialects import ub


@translates(ub.PoisonOp)
def _poison(t: Translator, op: ub.PoisonOp) -> Parts:
    return [poison(type_) for type_ in part_types(op.result.type)]
