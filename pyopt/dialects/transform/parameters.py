"""Numbers that a script names once, and uses as tile sizes."""

from __future__ import annotations

import re
from typing import Self

from pyopt.dialects.transform.handles import AnyOpType, OperationType, TransformOp
from pyopt.ir import Attr, DialectType, IntegerAttr, Result, instance_of, of_class


class AnyParamType(DialectType):
    """A parameter of any type."""

    mnemonic = "transform.any_param"


class ParamType(DialectType):
    """A parameter of one integer type."""

    mnemonic = "transform.param"
    integer_type: str

    @classmethod
    def from_body(cls, body: str) -> Self:
        if not re.fullmatch(r"[su]?i\d+", body.strip()):
            raise ValueError("expected an integer type")
        return cls(body.strip())

    @property
    def body(self) -> str:
        return self.integer_type


PARAMETER = of_class("a parameter", AnyParamType, ParamType)
SIZE = of_class("a parameter or a handle to ops", AnyParamType, ParamType, AnyOpType, OperationType)


class ParamConstantOp(TransformOp, name="transform.param.constant"):
    """An integer parameter."""

    value = Attr(instance_of(IntegerAttr))
    result = Result(PARAMETER)

    def verify(self) -> None:
        type_ = self.result.type
        if isinstance(type_, ParamType) and type_.integer_type != str(self.value.type):
            raise self.error(f"expects a value of type '{type_.integer_type}'")
