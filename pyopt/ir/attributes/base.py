"""The roots of all immutable IR data: attributes, and types, which are attributes too."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False)
class _Interned:
    """Gives equal arguments the same instance, so that `==` and `hash` cost a pointer compare.

    A metaclass could do it too, but would make every `isinstance` twice as slow.
    """

    _instances: ClassVar[dict[tuple[object, ...], Any]]
    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        hints = inspect.get_annotations(cls)
        own = [key for key, hint in hints.items() if "ClassVar" not in str(hint)]
        cls._instances = {}
        cls._fields = tuple(dict.fromkeys([*cls._fields, *own]))
        type.__setattr__(cls, "__match_args__", cls._fields)

    def __new__(cls, *args: object, **named: object) -> Self:
        if named:
            return cls(*cls._completed(args, named))
        instances: dict[tuple[object, ...], Self] = cls._instances
        if (instance := instances.get(args)) is not None:
            return instance
        if len(args) != len(cls._fields):
            return instances.setdefault(args, cls(*cls._completed(args, {})))
        new = super().__new__(cls)
        vars(new).update(zip(cls._fields, args, strict=True))
        return instances.setdefault(args, new.normal_form())

    @classmethod
    def _completed(cls, args: tuple[object, ...], named: dict[str, object]) -> tuple[object, ...]:
        """The value of every field."""
        rest = cls._fields[len(args) :]
        if len(args) > len(cls._fields) or named.keys() - rest:
            raise TypeError(f"{cls.__name__} takes exactly these fields: {', '.join(cls._fields)}")
        return (*args, *(named[key] if key in named else getattr(cls, key) for key in rest))

    def normal_form(self) -> Self:
        """The instance that stands for these fields. Raises ValueError if they are invalid."""
        return self


class Uniqued(_Interned):
    """An immutable record with one instance per value. Annotations declare its fields."""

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
