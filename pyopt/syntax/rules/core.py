"""Builders for the rules of `core.lark`, and printers for the op shapes that it defines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from pyopt.ir import (
    I32,
    INDEX,
    Attribute,
    DenseArrayAttr,
    DictAttr,
    FunctionType,
    LocationAttr,
    Operation,
    Region,
    Type,
    UnregisteredOp,
    Value,
    find_op_class,
    is_known_dialect,
)
from pyopt.ir.declarations.schema import SEGMENT_SIZES
from pyopt.syntax.parsing.errors import unknown_op
from pyopt.syntax.parsing.reader import Argument, Reader
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.printing.printer import Printer
from pyopt.syntax.registry import rule
from pyopt.syntax.resources import REPRODUCER_GROUPS
from pyopt.syntax.rules.literals import integer_value

T = TypeVar("T")
OpT = TypeVar("OpT", bound=Operation)
Attrs = dict[str, Attribute]

# The formats that most ops of the terminals UNARY_OP and TYPED_OPERANDS_OP have.
UNARY = " $operand$attrs : type($operand)"
TYPED_OPERANDS = "{ $operands}$attrs{ : type($operands)}"

_OLD_SEGMENT_SIZES = "operand_segment_sizes"


def with_attrs(op: OpT, attrs: Attrs | None) -> OpT:
    """Adds the attribute dictionary of a custom form to the op that was built from it."""
    if attrs:
        op.attributes.update(attrs)
    return op


def expect_type(type_: Type, cls: type[T], description: str) -> T:
    if not isinstance(type_, cls):
        raise ValueError(f"invalid kind of type specified: expected {description}, got '{type_}'")
    return type_


@rule
def start_list(r: Reader, item: T) -> list[T]:
    return [item]


@rule
def pair_list(r: Reader, first: T, second: T, rest: Sequence[T] = ()) -> list[T]:
    return [first, second, *rest]


@rule
def extend_list(r: Reader, items: list[T], item: T) -> list[T]:
    items.append(item)
    return items


@rule
def list_or_empty(r: Reader, items: list[T] | None) -> list[T]:
    return items or []


@rule
def empty_list(r: Reader) -> list[Any]:
    return []


@rule
def dict_or_empty(r: Reader, attrs: Attrs | None) -> Attrs:
    return attrs or {}


@rule
def empty_dict(r: Reader) -> Attrs:
    return {}


@rule
def true(r: Reader) -> bool:
    return True


@rule
def false(r: Reader) -> bool:
    return False


@rule
def positive_integer(r: Reader, digits: Token) -> int:
    if (value := integer_value(digits)) >= 2**63:
        raise r.error(digits, "integer value too large")
    return value


@rule
def negative_integer(r: Reader, digits: Token) -> int:
    if (value := integer_value(digits)) > 2**63:
        raise r.error(digits, "integer value too large")
    return -value


@rule
def define_alias(r: Reader, _: None, name: Token, value: Attribute) -> None:
    r.define_alias(name, value)


@rule
def file_metadata(r: Reader, _: None, section: Token) -> None:
    """Blobs are read where they are used, and reproducer settings by the driver."""
    groups = r.resources.get("external_resources", {})
    r.foreign_resources = {name: groups[name] for name in groups if name not in REPRODUCER_GROUPS}


rule(Reader.add_op)


@rule
def region_open(r: Reader) -> None:
    r.open_region()


@rule
def region(r: Reader, _: None) -> Region:
    return r.close_region()


@rule
def start_block(r: Reader, _: None, label: Token, arguments: list[Argument]) -> None:
    r.start_block(label, arguments)


@rule
def argument(r: Reader, name: Token, type_: Type, loc: LocationAttr | None) -> Argument:
    return Argument(name, type_, loc)


@rule
def typed_values(r: Reader, names: list[Token], types: list[Type]) -> list[Value]:
    return r.uses(names, types)


@rule
def indices(r: Reader, names: list[Token]) -> list[Value]:
    return r.uses(names, INDEX)


@rule
def index_value(r: Reader, name: Token) -> Value:
    return r.index(name)


@rule
def aliased_function_type(r: Reader, type_: Type) -> FunctionType:
    return expect_type(type_, FunctionType, "function type")


@rule
def generic_op(
    r: Reader,
    name: str,
    operands: list[Token],
    labels: list[Token],
    properties: Attribute | None,
    regions: list[Region],
    attrs: Attrs,
    type_: FunctionType,
) -> Operation:
    cls = find_op_class(name) or UnregisteredOp
    if cls is UnregisteredOp:
        dialect, dot, _ = name.partition(".")
        if not name or not r.allow_unregistered or (dot and is_known_dialect(dialect)):
            raise ValueError(unknown_op(name, is_custom=False))
    elif properties is not None:
        if not isinstance(properties, DictAttr):
            raise ValueError(f"invalid properties {properties} for op {name}")
        kept = {*cls.schema.inherent, _OLD_SEGMENT_SIZES}
        attrs = attrs | {k: v for k, v in properties.entries if k in kept}
    if cls.schema.segmented and SEGMENT_SIZES not in attrs:
        all_empty = DenseArrayAttr(I32, (0,) * len(cls.schema.operands))
        attrs[SEGMENT_SIZES] = attrs.pop(_OLD_SEGMENT_SIZES, all_empty)
    successors = map(r.successor, labels)
    op = cls.create(r.uses(operands, type_.inputs), type_.results, attrs, regions, successors)
    if isinstance(op, UnregisteredOp):
        op.name, op.properties = name, properties
    return op


@rule
def yield_op(
    r: Reader,
    cls: type[Operation],
    attrs: Attrs | None,
    names: list[Token] | None,
    types: list[Type],
) -> Operation:
    return cls.create(r.uses(names, types) if names else (), (), attrs)


def print_yield(op: Operation, p: Printer) -> str:
    """For `shape("YIELD_OP", ...)`."""
    return p.attrs(op) + (f" {p.typed_values(op.operands)}" if op.operands else "")


@rule
def cast_op(
    r: Reader, cls: type[Operation], value: Token, attrs: Attrs, source: Type, target: Type
) -> Operation:
    return cls.create([r.use(value, source)], [target], attrs)


def print_cast(op: Operation, p: Printer) -> str:
    """For `shape("CAST_OP", ...)`."""
    source = op.operands[0]
    return f" {p.value(source)}{p.attrs(op)} : {p.type_of(source)} to {p.type_of(op.result)}"
