"""The layout of an op class: where each declared field lies among an op's flat lists."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar

from pyopt.ir.attributes.base import Attribute, Type
from pyopt.ir.attributes.builtin import DenseArrayAttr
from pyopt.ir.declarations.constraints import ANY_TYPE, AttrKind, TypeConstraint, exactly

T = TypeVar("T")
OperandT = TypeVar("OperandT")
ResultT = TypeVar("ResultT")
RegionT = TypeVar("RegionT")

SEGMENT_SIZES = "operandSegmentSizes"


class EffectKind(enum.Enum):
    READ = "read"
    WRITE = "write"
    ALLOCATE = "allocate"
    FREE = "free"

    __hash__ = object.__hash__  # Enum's own is written in Python


READ, WRITE, ALLOCATE, FREE = EffectKind


class _Parts(Protocol[OperandT, ResultT, RegionT]):
    """The flat lists of an op, which a schema divides into groups."""

    attributes: dict[str, Attribute]
    operands: tuple[OperandT, ...]
    results: tuple[ResultT, ...]
    regions: tuple[RegionT, ...]

    def set_operands(self, operands: Iterable[OperandT]) -> None: ...


class Field:
    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def copy(self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        return clone


def _runs(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


@cache
def _segments(sizes: DenseArrayAttr) -> list[slice]:
    return _runs(sizes.values)


class Group(Field):
    """A run of operands, results or regions. Its op's `Schema` tells it where it lies."""

    arity: ClassVar[Literal["one", "optional", "many"]] = "one"
    position: int
    siblings: Sequence[Group]
    # Where the group lies in every op of the class, if that does not vary.
    fixed: slice | None = None
    segmented = False

    def span(self, op: _Parts[Any, Any, Any], total: int) -> slice:
        if self.fixed is not None:
            return self.fixed
        if self.segmented:
            return _segments(op.attributes[SEGMENT_SIZES])[self.position]
        single = [group.arity == "one" for group in self.siblings]
        share = (total - sum(single)) // single.count(False)
        return _runs(1 if is_single else share for is_single in single)[self.position]

    def as_items(self, given: Any) -> Sequence[Any]:
        """What a constructor was given for this group, as a sequence."""
        if given is None:
            return ()
        return tuple(given) if self.arity == "many" else (given,)


class ValueGroup(Group):
    """`effects` are what the op does to the memory that these values refer to."""

    def __init__(self, constraint: TypeConstraint | Type = ANY_TYPE, *effects: EffectKind) -> None:
        self.constraint = exactly(constraint) if isinstance(constraint, Type) else constraint
        self.exact_type = constraint if isinstance(constraint, Type) else None
        self.effects = effects


class OperandGroup(ValueGroup):
    def values(self, op: _Parts[T, Any, Any]) -> tuple[T, ...]:
        return op.operands[self.fixed or self.span(op, len(op.operands))]

    def assign(self, op: _Parts[T, Any, Any], values: Sequence[T]) -> None:
        operands = list(op.operands)
        operands[self.span(op, len(operands))] = values
        if isinstance(old := op.attributes.get(SEGMENT_SIZES), DenseArrayAttr):
            sizes = list(old.values)
            sizes[self.position] = len(values)
            op.attributes[SEGMENT_SIZES] = DenseArrayAttr(old.element, tuple(sizes))
        op.set_operands(operands)


class ResultGroup(ValueGroup):
    def values(self, op: _Parts[Any, T, Any]) -> tuple[T, ...]:
        return op.results[self.fixed or self.span(op, len(op.results))]


class RegionGroup(Group):
    """`blocks` limits how many blocks each region has."""

    def __init__(self, blocks: Literal["one", "at most one", "any"] = "any") -> None:
        self.blocks = blocks

    def values(self, op: _Parts[Any, Any, T]) -> tuple[T, ...]:
        return op.regions[self.fixed or self.span(op, len(op.regions))]


class AttrField(Field):
    """An inherent attribute. `key` is its name in the IR, if not the field's own."""

    key: str
    kind: AttrKind[Any]
    required = False
    default: Attribute | None = None
    # Whether an op that is given no value holds the default, as its generic form then shows.
    stores_default = False

    def __init__(self, kind: AttrKind[Any], key: str = "") -> None:
        self.kind = kind
        self.key = key

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.key = self.key or name

    def store(self, attributes: dict[str, Attribute], value: Any) -> None:
        encoded = None if value is None else self.kind.encode(value)
        if encoded is None or (encoded is self.default and not self.stores_default):
            attributes.pop(self.key, None)
        else:
            attributes[self.key] = encoded


class Schema:
    """All the fields of one op class, in declaration order, inherited ones first."""

    def __init__(self, declared: Iterable[Field], equal_operand_groups: bool) -> None:
        self.fields = {field.name: field.copy() for field in declared}
        fields = self.fields.values()
        self.operands = [field for field in fields if isinstance(field, OperandGroup)]
        self.results = [field for field in fields if isinstance(field, ResultGroup)]
        self.regions = [field for field in fields if isinstance(field, RegionGroup)]
        self.attributes = [field for field in fields if isinstance(field, AttrField)]
        self.segmented = _count_variable(self.operands) > 1 and not equal_operand_groups
        self.inherent = {field.key for field in self.attributes}
        if self.segmented:
            self.inherent.add(SEGMENT_SIZES)
        self.defaults = {f.key: f.default for f in self.attributes if f.default is not None}
        self.stored_defaults = {
            f.key: f.default for f in self.attributes if f.default is not None and f.stores_default
        }
        self.effectful: list[OperandGroup | ResultGroup] = [
            *(group for group in self.operands if group.effects),
            *(group for group in self.results if group.effects),
        ]
        _place(self.operands, self.segmented)
        _place(self.results, segmented=False)
        _place(self.regions, segmented=False)


def _count_variable(groups: Sequence[Group]) -> int:
    return sum(group.arity != "one" for group in groups)


def _place(groups: Sequence[Group], segmented: bool) -> None:
    for position, group in enumerate(groups):
        group.position, group.siblings, group.segmented = position, groups, segmented
        before, after = groups[:position], groups[position + 1 :]
        if group.arity == "one" and not _count_variable(before):
            group.fixed = slice(position, position + 1)
        elif group.arity == "one" and not _count_variable(after):
            group.fixed = slice(-len(after) - 1, -len(after) or None)
        elif _count_variable(groups) == 1 and group.arity != "one":
            group.fixed = slice(position, -len(after) or None)
        else:
            group.fixed = None
