"""The roots of all immutable IR data: attributes, and types, which are attributes too."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, dataclass_transform


class _Interning(type):
    """Gives equal arguments the same instance, so that `==` and `hash` cost a pointer compare."""

    _instances: dict[tuple[object, ...], Any]
    _fields: tuple[str, ...] = ()

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        hints = inspect.get_annotations(cls)
        own = [key for key, hint in hints.items() if "ClassVar" not in str(hint)]
        cls._instances = {}
        cls._fields = tuple(dict.fromkeys([*cls._fields, *own]))
        type.__setattr__(cls, "__match_args__", cls._fields)

    def __call__(cls, *args: object, **named: object) -> Any:
        if not named and (instance := cls._instances.get(args)) is not None:
            return instance
        fields = cls._fields
        if len(args) < len(fields):
            rest = fields[len(args) :]
            args += tuple(named.pop(key) if key in named else getattr(cls, key) for key in rest)
        if named or len(args) > len(fields):
            raise TypeError(f"{cls.__name__} takes exactly these fields: {', '.join(fields)}")
        instance = cls._instances.get(args)
        if instance is None:
            new = super().__call__()
            vars(new).update(zip(fields, args, strict=True))
            instance = cls._instances.setdefault(args, new.normal_form())
        return instance


@dataclass_transform(frozen_default=True, eq_default=False)
class _Record(metaclass=_Interning):
    """Tells type checkers that subclasses behave as frozen dataclasses."""


class Uniqued(_Record):
    """An immutable record with one instance per value. Annotations declare its fields."""

    def normal_form(self) -> Self:
        """The instance that stands for these fields. Raises ValueError if they are invalid."""
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.field_values

    @property
    def field_values(self) -> tuple[object, ...]:
        return tuple(getattr(self, field) for field in type(self)._fields)


class Attribute(Uniqued):
    """Compile-time data on an op."""

    def spell(self, nested: Speller) -> str:
        """The MLIR text. Inner attributes go through `nested`, which may substitute aliases."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.spell(str)

    def __repr__(self) -> str:
        return str(self)


class Type(Attribute):
    """The type of a value."""

    is_scalar: ClassVar[bool] = False  # of a dialect's type: whether vectors and memrefs hold it


Speller = Callable[[Attribute], str]
