"""The ub dialect: values that a program must not depend on."""

from __future__ import annotations

from pyopt.ir import Attr, ConstantLike, DialectAttr, Result, Type, Value, instance_of


class PoisonAttr(DialectAttr):
    mnemonic = "ub.poison"


POISON = PoisonAttr()


class PoisonOp(ConstantLike, name="ub.poison"):
    """A value of any type whose use leaves the outcome undefined."""

    value = Attr(instance_of(PoisonAttr), default=POISON)
    result = Result()

    def __init__(self, type_: Type) -> None:
        super().__init__(result=type_)


def is_poison(value: Value) -> bool:
    return isinstance(value.defining_op, PoisonOp)
