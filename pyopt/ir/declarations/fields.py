"""The fields of an op's declaration. Each is both a constraint and a typed accessor."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from pyopt.ir.attributes.base import Attribute
from pyopt.ir.attributes.builtin import UNIT
from pyopt.ir.declarations.constraints import AttrKind
from pyopt.ir.declarations.schema import (
    AttrField,
    OperandGroup,
    RegionGroup,
    ResultGroup,
)
from pyopt.ir.graph import Operation, OpResult, Region, Value

T = TypeVar("T")


class Operand(OperandGroup):
    def __get__(self, op: Operation, owner: type | None = None) -> Value:
        index: int = (self.fixed or self.span(op, len(op.operands))).start
        return op.operands[index]

    def __set__(self, op: Operation, value: Value) -> None:
        self.assign(op, [value])


class OptionalOperand(OperandGroup):
    arity = "optional"

    def __get__(self, op: Operation, owner: type | None = None) -> Value | None:
        return next(iter(self.values(op)), None)

    def __set__(self, op: Operation, value: Value | None) -> None:
        self.assign(op, self.as_items(value))


class Operands(OperandGroup):
    arity = "many"

    def __get__(self, op: Operation, owner: type | None = None) -> tuple[Value, ...]:
        return op.operands[self.fixed or self.span(op, len(op.operands))]

    def __set__(self, op: Operation, values: Iterable[Value]) -> None:
        self.assign(op, tuple(values))


class Result(ResultGroup):
    def __get__(self, op: Operation, owner: type | None = None) -> OpResult:
        index: int = (self.fixed or self.span(op, len(op.results))).start
        return op.results[index]


class OptionalResult(ResultGroup):
    arity = "optional"

    def __get__(self, op: Operation, owner: type | None = None) -> OpResult | None:
        return next(iter(self.values(op)), None)


class Results(ResultGroup):
    arity = "many"

    def __get__(self, op: Operation, owner: type | None = None) -> tuple[OpResult, ...]:
        return self.values(op)


class NestedRegion(RegionGroup):
    def __get__(self, op: Operation, owner: type | None = None) -> Region:
        index: int = (self.fixed or self.span(op, len(op.regions))).start
        return op.regions[index]


class NestedRegions(RegionGroup):
    arity = "many"

    def __get__(self, op: Operation, owner: type | None = None) -> tuple[Region, ...]:
        return self.values(op)


class Attr(AttrField, Generic[T]):
    """Required, unless it has a default."""

    def __init__(
        self, kind: AttrKind[T], key: str = "", default: T | None = None, stored: bool = True
    ) -> None:
        super().__init__(kind, key)
        self.required = default is None
        self.default = None if default is None else kind.encode(default)
        self.stores_default = stored and default is not None

    def __get__(self, op: Operation, owner: type | None = None) -> T:
        value: T = self.kind.decode(op.attributes.get(self.key, self.default))
        return value

    def __set__(self, op: Operation, value: T) -> None:
        self.store(op.attributes, value)


class OptionalAttr(AttrField, Generic[T]):
    def __init__(self, kind: AttrKind[T], key: str = "") -> None:
        super().__init__(kind, key)

    def __get__(self, op: Operation, owner: type | None = None) -> T | None:
        attribute = op.attributes.get(self.key)
        return None if attribute is None else self.kind.decode(attribute)

    def __set__(self, op: Operation, value: T | None) -> None:
        self.store(op.attributes, value)


class Flag(AttrField):
    """A unit attribute, shown as whether it is present."""

    def __init__(self, key: str = "") -> None:
        super().__init__(AttrKind("unit attribute", lambda a: a is UNIT, bool, lambda _: UNIT), key)

    def store(self, attributes: dict[str, Attribute], value: Any) -> None:
        super().store(attributes, value or None)

    def __get__(self, op: Operation, owner: type | None = None) -> bool:
        return self.key in op.attributes

    def __set__(self, op: Operation, value: bool) -> None:
        self.store(op.attributes, value)
