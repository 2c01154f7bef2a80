"""The state of one parse: the names in scope, the open regions and the aliases."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pyopt.ir import (
    INDEX,
    MAX_ALIAS_GROWTH,
    MAX_BRACKET_NESTING,
    MAX_REGION_NESTING,
    UNKNOWN_LOCATION,
    AffineExpr,
    Attribute,
    Block,
    CompileError,
    DistinctAttr,
    Location,
    LocationAttr,
    MetadataAttr,
    Operation,
    Region,
    Source,
    Speller,
    Type,
    Value,
    did_you_mean,
)
from pyopt.syntax.parsing.tokens import RESULT, Token
from pyopt.syntax.resources import Resources, read_resources


class Argument(NamedTuple):
    """A block argument that has been read but not yet made."""

    name: Token
    type: Type
    loc: LocationAttr | None = None


class DeferredLoc(LocationAttr):
    """A location alias that the file defines further down."""

    alias: str
    offset: int

    def spell_body(self, nested: Speller) -> str:
        return self.alias


class _Scope:
    """An open region."""

    __slots__ = ("block", "blocks", "names", "region", "undefined_blocks", "undefined_values")

    def __init__(self) -> None:
        self.region = Region()
        self.block: Block | None = None
        self.names: list[str] = []
        self.blocks: dict[str, Block] = {}
        self.undefined_blocks: dict[Block, Token] = {}
        self.undefined_values: dict[str, list[tuple[Value, Token]]] = {}


class Reader:
    def __init__(self, source: Source, start: int, end: int, allow_unregistered: bool) -> None:
        self.source = source
        self._span = start, end
        self.allow_unregistered = allow_unregistered
        self.aliases: dict[str, Attribute] = {}
        self.distinct: dict[int, DistinctAttr] = {}
        self.foreign_resources: dict[str, dict[str, str | bool]] = {}
        self.stated_locations: list[Location] = []
        # What the names in the affine expression being read stand for.
        self.affine_names: dict[str, AffineExpr] = {}
        self.affine_operands: dict[str, tuple[AffineExpr, Value]] = {}
        self._sizes: dict[Attribute, tuple[int, int]] = {}
        self._values: dict[str, Value] = {}
        self._scopes = [_Scope()]
        self._entry_arguments: Sequence[Argument] = ()

    @cached_property
    def resources(self) -> Resources:
        return read_resources(self.source, *self._span)

    def location(self, offset: int, stated: LocationAttr | None = None) -> Location:
        location = Location(self.source, offset, stated)
        if stated is not None:
            self.stated_locations.append(location)
        return location

    def error(self, where: Token | int, message: str) -> CompileError:
        offset = where if isinstance(where, int) else where.offset
        return CompileError(self.location(offset), message)

    def define_alias(self, name: Token, value: Attribute) -> None:
        if "." in name.value:
            raise self.error(name, "alias names with a '.' are reserved for dialect-defined names")
        if name.value in self.aliases:
            kind = "attribute" if name.type == "ATTR_DEF" else "type"
            raise self.error(name, f"redefinition of {kind} alias id '{name.value[1:]}'")
        if not self.is_within_limits(value):
            raise self.error(name, f"alias '{name.value}' is too large or deep once expanded")
        self.aliases[name.value] = value

    def is_within_limits(self, attribute: Attribute) -> bool:
        depth, length = self._expanded_size(attribute)
        most = MAX_ALIAS_GROWTH + 2 * len(self.source.text)
        return depth <= MAX_BRACKET_NESTING and length <= most

    def _expanded_size(self, attribute: Attribute) -> tuple[int, int]:
        """Its depth and length. Aliases of aliases can make these huge in a few lines."""
        if isinstance(attribute, DeferredLoc):  # only an op or an argument may look ahead
            raise self.error(attribute.offset, f"undefined symbol alias id '{attribute.alias[1:]}'")
        if attribute not in self._sizes:
            inner: list[tuple[int, int]] = []

            def measure(nested: Attribute) -> str:
                inner.append(self._expanded_size(nested))
                return ""

            length = len(attribute.spell(measure))
            if not isinstance(attribute, LocationAttr | MetadataAttr):  # printed under aliases
                length += sum(size for _, size in inner)
            self._sizes[attribute] = 1 + max((depth for depth, _ in inner), default=0), length
        return self._sizes[attribute]

    def alias(self, name: str, offset: int, may_be_deferred: bool = False) -> Attribute:
        if name in self.aliases:
            return self.aliases[name]
        if may_be_deferred:
            return DeferredLoc(name, offset)
        suggestion = did_you_mean(name, self.aliases)
        raise self.error(offset, f"undefined symbol alias id '{name[1:]}'{suggestion}")

    def use(self, name: Token, type_: Type) -> Value:
        """The value that `name` refers to, which must have this type."""
        value = self._values.get(name.value) or self._values.get(name.value.removesuffix("#0"))
        if value is None:
            if name.value.partition("#")[0] in self._values:
                raise self.error(name, "reference to invalid result number")
            value = Value(type_)
            pending = self._scopes[-1].undefined_values
            pending.setdefault(name.value.removesuffix("#0"), []).append((value, name))
        elif value.type is not type_:
            raise self._type_mismatch(name, type_, value)
        return value

    def uses(self, names: Sequence[Token], types: Sequence[Type] | Type) -> list[Value]:
        """Resolves `names` with one type each, or with one type for all."""
        if isinstance(types, Type):
            values = []
            for name in names:  # most are known, and spare the call
                value = self._values.get(name.value)
                values.append(value if value and value.type is types else self.use(name, types))
            return values
        if len(names) != len(types):
            raise ValueError(f"{len(names)} operands present, but expected {len(types)}")
        return list(map(self.use, names, types))

    def index(self, name: Token) -> Value:
        return self.use(name, INDEX)

    def _type_mismatch(self, use: Token, wanted: Type, value: Value) -> CompileError:
        message = (
            f"use of value '{use.value}' expects different type than prior uses: "
            f"'{wanted}' vs '{value.type}'"
        )
        return self.error(use, message).with_note(value.loc, "prior use here")

    def _define(self, name: str, value: Value) -> None:
        if (previous := self._values.setdefault(name, value)) is not value:
            error = CompileError(value.loc, f"redefinition of SSA value '{name}'")
            raise error.with_note(previous.loc, "previously defined here")
        value.name = name[1:]
        scope = self._scopes[-1]
        scope.names.append(name)
        if name not in scope.undefined_values:
            return
        for placeholder, use in scope.undefined_values.pop(name):
            if placeholder.type is not value.type:
                raise self._type_mismatch(use, placeholder.type, value)
            placeholder.replace_uses_with(value)

    def add_op(self, _: None, head: Token, op: Operation, stated: LocationAttr | None) -> None:
        """The builder of a statement. `head` holds nothing, a name, or a result list and `=`."""
        offset = head.offset
        op.loc = self.location(offset, stated) if stated else Location(self.source, offset)
        for region in op.regions:
            implied = region.blocks[-1].last if region.blocks else None
            while implied and implied.loc is UNKNOWN_LOCATION:  # a terminator, or a whole body
                implied.loc, implied = op.loc, implied.prev
        scope = self._scopes[-1]
        if scope.block is None:
            scope.block = scope.region.add(Block())
        scope.block.insert(op)
        if len(op.results) == 1 and head.value and head.value[-1] != "=":
            self._define(head.value, op.results[0])
        elif head.value:
            self._name_results(head, op)

    def _name_results(self, head: Token, op: Operation) -> None:
        groups = [(name, int(count or 1)) for name, count in RESULT.findall(head.value) if name]
        if not op.results:
            raise self.error(head, "cannot name an operation with no results")
        if (bound := sum(count for _, count in groups)) != len(op.results):
            message = (
                f"operation defines {len(op.results)} results but was provided {bound} to bind"
            )
            raise self.error(head, message)
        results = iter(op.results)
        for name, count in groups:
            if not count:
                raise self.error(head, "expected named operation to have at least 1 result")
            for number in range(count):
                self._define(f"{name}#{number}" if number else name, next(results))

    def declare_entry(self, arguments: Iterable[Argument]) -> None:
        """Gives the next region's entry block the arguments that an op's header has named."""
        self._entry_arguments = list(arguments)

    def open_region(self) -> None:
        if len(self._scopes) > MAX_REGION_NESTING:
            raise ValueError(f"regions are nested more than {MAX_REGION_NESTING} deep")
        self._scopes.append(_Scope())
        arguments, self._entry_arguments = self._entry_arguments, ()
        if arguments:
            self._enter(Block(), arguments)

    def _enter(self, block: Block, arguments: Sequence[Argument]) -> None:
        scope = self._scopes[-1]
        scope.block = scope.region.add(block)
        for name, type_, stated in arguments:
            if "#" in name.value:
                raise self.error(name, "result number not allowed in argument list")
            self._define(name.value, block.add_argument(type_, self.location(name.offset, stated)))

    def start_block(self, label: Token, arguments: Sequence[Argument]) -> None:
        scope = self._scopes[-1]
        if scope.block is not None and not scope.blocks and scope.block.first is None:
            raise self.error(label, "invalid block name in region with named arguments")
        block = self.successor(label)
        if scope.undefined_blocks.pop(block, None) is None:
            raise self.error(label, f"redefinition of block '{label.value}'")
        self._enter(block, arguments)

    def successor(self, label: Token) -> Block:
        scope = self._scopes[-1]
        if label.value not in scope.blocks:
            scope.blocks[label.value] = block = Block()
            scope.undefined_blocks[block] = label
        return scope.blocks[label.value]

    def close_region(self) -> Region:
        scope = self._scopes.pop()
        for label in scope.undefined_blocks.values():
            raise self.error(label, "reference to an undefined block")
        for name, uses in scope.undefined_values.items():
            if not self._scopes:
                raise self._undeclared(uses[0][1])
            self._scopes[-1].undefined_values.setdefault(name, []).extend(uses)
        for name in scope.names:
            del self._values[name]
        return scope.region

    def _undeclared(self, use: Token) -> CompileError:
        return self.error(use, f"use of undeclared SSA value name '{use.value}'")
