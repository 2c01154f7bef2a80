"""The op graph: values, operations, blocks and regions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from pyopt.ir.attributes.base import Attribute, Type
from pyopt.ir.attributes.builtin import DenseArrayAttr
from pyopt.ir.attributes.types import I32
from pyopt.ir.declarations.schema import READ, SEGMENT_SIZES, WRITE, EffectKind, Field, Schema
from pyopt.ir.diagnostics import CompileError, lowering_advice
from pyopt.ir.location import UNKNOWN_LOCATION, Location

OpT = TypeVar("OpT", bound="Operation")
TypeT = TypeVar("TypeT", bound=Type)

OP_CLASSES: dict[str, type[Operation]] = {}
_TYPE_OF, _USERS_OF = attrgetter("type"), attrgetter("users")


class Value:
    """An SSA value. `users` counts, for each op that uses it, how many operands it fills."""

    __slots__ = ("defining_op", "name", "type", "users")

    def __init__(self, type_: Type, name: str | None = None) -> None:
        self.type = type_
        self.name = name  # as in the source, without the `%`
        self.users: dict[Operation, int] = {}
        self.defining_op: Operation | None = None

    @property
    def block(self) -> Block:
        """The block that defines the value."""
        raise NotImplementedError

    @property
    def loc(self) -> Location:
        raise NotImplementedError

    def type_as(self, cls: type[TypeT]) -> TypeT:
        """The type, which the caller knows to be a `cls`."""
        assert isinstance(self.type, cls), f"expected a {cls.__name__}, not {self.type}"
        return self.type

    def defined_by(self, cls: type[OpT]) -> OpT | None:
        op = self.defining_op
        return op if isinstance(op, cls) else None

    @property
    def has_one_use(self) -> bool:
        return len(self.users) == 1 and sum(self.users.values()) == 1

    def uses(self) -> list[tuple[Operation, int]]:
        """Each use, as its op and operand number."""
        return [(op, i) for op in self.users for i, v in enumerate(op.operands) if v is self]

    def replace_uses_with(self, new: Value) -> None:
        for user in list(self.users):
            user.replace_operand(self, new)

    def __repr__(self) -> str:
        return f"<%{self.name or '?'}: {self.type}>"


class OpResult(Value):
    __slots__ = ("index",)
    defining_op: Operation

    def __init__(self, type_: Type, op: Operation, index: int) -> None:
        self.type = type_
        self.name = None
        self.users = {}
        self.defining_op = op
        self.index = index

    @property
    def block(self) -> Block:
        return self.defining_op.block

    @property
    def loc(self) -> Location:
        return self.defining_op.loc


class BlockArgument(Value):
    __slots__ = ("_block", "_loc", "index")

    def __init__(self, type_: Type, block: Block, index: int, loc: Location | None) -> None:
        super().__init__(type_)
        self._block = block
        self._loc = loc
        self.index = index

    @property
    def block(self) -> Block:
        return self._block

    @property
    def loc(self) -> Location:
        owner = self._block.parent_op
        return self._loc or (owner.loc if owner else UNKNOWN_LOCATION)

    @loc.setter
    def loc(self, loc: Location) -> None:
        self._loc = loc


class Effect(NamedTuple):
    """Something an op does to the memory behind `value`, or to any memory if that is None."""

    kind: EffectKind
    value: Value | None = None


UNKNOWN_EFFECTS = (Effect(READ), Effect(WRITE))


class _SchemaOnFirstUse:
    """Places the fields of a class when it gets its first op. Most classes of a run never do."""

    def __init__(self, cls: type[Operation]) -> None:
        self._cls = cls

    def __get__(self, op: Operation | None, owner: type) -> Schema:
        cls = self._cls
        declared: dict[str, Field] = {}
        for base in reversed(cls.__mro__):
            declared.update(vars(base).get("_own_fields", ()))
        schema = Schema(declared.values(), cls.equal_operand_groups)
        for key, field in schema.fields.items():
            setattr(cls, key, field)
        cls.schema = schema
        return schema


class Operation:
    """An op. A subclass declares its fields, and `name=` in its header registers it.

    Traits and interfaces are base classes. `attributes` holds the inherent and the discardable
    attributes alike. Change `operands` only through the methods and fields, which keep `users`.
    """

    __slots__ = (
        "_order",
        "attributes",
        "loc",
        "next",
        "operands",
        "parent",
        "prev",
        "regions",
        "results",
        "successors",
    )

    name: str
    operands: tuple[Value, ...]
    results: tuple[OpResult, ...]
    regions: tuple[Region, ...]
    schema: ClassVar[Schema]
    num_successors: ClassVar[int | None] = 0  # None for any number
    # Whether several variadic operand groups are equally long, and so need no segment sizes.
    equal_operand_groups: ClassVar[bool] = False
    # Ops of this dialect drop their prefix directly inside this op; "" for none.
    default_dialect: ClassVar[str] = ""
    _own_fields: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls, name: str | None = None) -> None:
        cls._own_fields = {key: f for key, f in vars(cls).items() if isinstance(f, Field)}
        if name is None:
            return
        cls.name = name
        cls.schema = _SchemaOnFirstUse(cls)  # type: ignore[assignment]
        OP_CLASSES[name] = cls

    def __init__(self, *, successors: Iterable[Block] = (), **fields: Any) -> None:
        """Takes each declared field by name: values for operands, types for results.

        Variadic and optional fields may be left out, and so may regions, which start empty.
        """
        schema = self.schema
        attributes: dict[str, Attribute] = {}
        for field in schema.attributes:
            if field.name in fields:
                field.store(attributes, fields.pop(field.name))
        operands: list[Value] = []
        sizes = []
        for group in schema.operands:
            operands += (values := group.as_items(fields.pop(group.name, None)))
            sizes.append(len(values))
        if schema.segmented:
            attributes[SEGMENT_SIZES] = DenseArrayAttr(I32, tuple(sizes))
        types: list[Type] = []
        for results in schema.results:
            types += results.as_items(fields.pop(results.name, None))
        regions: list[Region] = []
        for nested in schema.regions:
            given = nested.as_items(fields.pop(nested.name, None))
            regions += given or ([Region()] if nested.arity == "one" else [])
        if fields:
            raise TypeError(f"{self.name} has no field {', '.join(fields)}")
        self._set_up(operands, types, attributes, regions, successors)

    @classmethod
    def build(cls, **fields: Any) -> Self:
        """An op from its fields by name, even if the class has a constructor of its own."""
        op = cls.__new__(cls)
        Operation.__init__(op, **fields)
        return op

    @classmethod
    def create(
        cls,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] = (),
        attributes: Mapping[str, Attribute] | None = None,
        regions: Iterable[Region] = (),
        successors: Iterable[Block] = (),
    ) -> Self:
        """An op from the parts of its generic form."""
        op = cls.__new__(cls)
        op._set_up(operands, result_types, attributes, regions, successors)
        return op

    def _set_up(
        self,
        operands: Iterable[Value],
        result_types: Iterable[Type],
        attributes: Mapping[str, Attribute] | None,
        regions: Iterable[Region],
        successors: Iterable[Block],
    ) -> None:
        self.operands = operands = tuple(operands)
        for value in operands:
            users = value.users
            users[self] = users[self] + 1 if self in users else 1
        results: list[OpResult] = []
        for type_ in result_types:
            results.append(OpResult(type_, self, len(results)))
        self.results = tuple(results)
        self.attributes: dict[str, Attribute] = self.schema.stored_defaults.copy()
        if attributes:
            self.attributes.update(attributes)
        self.regions = regions = tuple(regions)
        for region in regions:
            region.parent = self
        self.successors = tuple(successors)
        self.loc = UNKNOWN_LOCATION
        self.parent: Block | None = None
        self.prev: Operation | None = None
        self.next: Operation | None = None
        self._order = 0.0

    def verify_signature(self) -> None:
        """As `verify`, but for what depends on nothing but the op's types and attributes.

        It comes before its class's `verify`, and only for the first of the ops that agree in those.
        """

    def verify(self) -> None:
        """Raises `self.error(...)` if the op is invalid.

        The verifier calls this method of every base class, so an override calls no `super()`.
        By then every op in the module has the shape that its declaration demands.
        """

    def effects(self) -> Sequence[Effect]:
        """The op's own memory effects, without those of the ops nested in it."""
        if not self.schema.effectful:
            return UNKNOWN_EFFECTS
        return [
            Effect(kind, value)
            for group in self.schema.effectful
            for value in group.values(self)
            for kind in group.effects
        ]

    def error(self, message: str) -> CompileError:
        return CompileError(self.loc, f"'{self.name}' op {message}")

    @property
    def result(self) -> OpResult:
        """The first result, whether or not the declaration names one so."""
        return self.results[0]

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def operand_types(self) -> tuple[Type, ...]:
        return tuple(map(_TYPE_OF, self.operands))

    @property
    def result_types(self) -> tuple[Type, ...]:
        return tuple(map(_TYPE_OF, self.results))

    @property
    def discardable_attributes(self) -> dict[str, Attribute]:
        return {k: v for k, v in self.attributes.items() if k not in self.schema.inherent}

    @property
    def is_unused(self) -> bool:
        return not any(map(_USERS_OF, self.results))

    def set_operands(self, operands: Iterable[Value]) -> None:
        operands = tuple(operands)
        for value in self.operands:
            value.users.pop(self, None)
        self.operands = operands
        for value in operands:
            value.users[self] = value.users.get(self, 0) + 1

    def set_operand(self, index: int, value: Value) -> None:
        self.set_operands(value if i == index else old for i, old in enumerate(self.operands))

    def add_result(self, type_: Type) -> OpResult:
        self.results = (*self.results, OpResult(type_, self, len(self.results)))
        return self.results[-1]

    def erase_results(self, indices: Iterable[int]) -> None:
        dropped = set(indices)
        self.results = tuple(result for result in self.results if result.index not in dropped)
        for index, result in enumerate(self.results):
            result.index = index

    def replace_operand(self, old: Value, new: Value) -> None:
        if count := old.users.pop(self, 0):
            self.operands = tuple([new if value is old else value for value in self.operands])
            new.users[self] = new.users.get(self, 0) + count

    @property
    def block(self) -> Block:
        """The block of an op that is known to be in one."""
        assert self.parent is not None, f"{self.name} is in no block"
        return self.parent

    @property
    def parent_op(self) -> Operation | None:
        region = self.parent.parent if self.parent else None
        return region.parent if region else None

    def ancestors(self) -> Iterator[Operation]:
        """The ops around this one, innermost first."""
        op = self.parent_op
        while op is not None:
            yield op
            op = op.parent_op

    def enclosing(self, cls: type[OpT]) -> OpT | None:
        op = self.parent_op
        while op is not None and not isinstance(op, cls):
            op = op.parent_op
        return op

    def contains(self, other: Operation) -> bool:
        """Whether `other` is this op or is nested in it."""
        op: Operation | None = other
        while op is not None and op is not self:
            op = op.parent_op
        return op is self

    def defines_inside(self, value: Value) -> bool:
        """Whether `value` is defined in one of this op's regions, at any depth."""
        owner = value.block.parent_op
        return owner is not None and self.contains(owner)

    def is_before(self, other: Operation) -> bool:
        """Whether this op precedes `other`, which is in the same block."""
        if not (block := self.block)._is_ordered:
            block._renumber()
        return self._order < other._order

    def walk(self) -> list[Operation]:
        """This op and all nested ones, parents first. The list is safe to use while rewriting."""
        found: list[Operation] = [self]
        for region in self.regions:
            region._collect(found)
        return found

    def find(self, cls: type[OpT]) -> list[OpT]:
        return [op for op in self.walk() if isinstance(op, cls)]

    def detach(self) -> Self:
        """Takes the op out of its block; its operands and uses stay."""
        if (block := self.parent) is not None:
            if self.prev is None:
                block.first = self.next
            else:
                self.prev.next = self.next
            if self.next is None:
                block.last = self.prev
            else:
                self.next.prev = self.prev
            self.parent = self.prev = self.next = None
        return self

    def move_before(self, anchor: Operation) -> None:
        anchor.block.insert(self.detach(), anchor)

    def move_after(self, anchor: Operation) -> None:
        self.detach()
        anchor.block.insert(self, anchor.next)

    def erase(self) -> None:
        """Removes the op and all in it. The caller sees to it that no use of a result remains."""
        self.detach()
        for op in self.walk() if self.regions else (self,):
            for value in op.operands:
                value.users.pop(op, None)
            op.operands, op.parent = (), None

    def recreate(
        self,
        operands: Iterable[Value],
        result_types: Iterable[Type] | None = None,
        regions: Iterable[Region] = (),
    ) -> Self:
        """A new op of this kind, with the same attributes, successors and location."""
        types = self.result_types if result_types is None else result_types
        op = self.create(operands, types, self.attributes, regions, self.successors)
        op.loc = self.loc
        return op

    def clone(self, mapping: dict[Value, Value] | None = None) -> Self:
        """A deep copy. `mapping` substitutes operands, and gains each value that is copied."""
        mapping = {} if mapping is None else mapping
        operands = [mapping.get(value, value) for value in self.operands]
        op = self.recreate(operands, regions=[region.clone(mapping) for region in self.regions])
        for old, new in zip(self.results, op.results, strict=True):
            new.name = old.name
            mapping[old] = new
        return op

    def __repr__(self) -> str:
        return f"<{self.name} at {self.loc}>"


class UnregisteredOp(Operation):
    """An op of an unknown dialect. Nothing is assumed about it."""

    schema = Schema((), equal_operand_groups=False)
    properties: Attribute | None = None

    def error(self, message: str) -> CompileError:
        return super().error(message + lowering_advice(self.dialect))

    def recreate(
        self,
        operands: Iterable[Value],
        result_types: Iterable[Type] | None = None,
        regions: Iterable[Region] = (),
    ) -> Self:
        op = super().recreate(operands, result_types, regions)
        op.name, op.properties = self.name, self.properties
        return op


class Block:
    """Arguments and a doubly linked list of ops."""

    __slots__ = ("_is_ordered", "arguments", "first", "last", "parent")

    def __init__(self, argument_types: Iterable[Type] = ()) -> None:
        self.arguments: list[BlockArgument] = []
        for type_ in argument_types:
            self.add_argument(type_)
        self.first: Operation | None = None
        self.last: Operation | None = None
        self.parent: Region | None = None
        self._is_ordered = True

    @property
    def ops(self) -> list[Operation]:
        """A snapshot, safe to use while rewriting."""
        ops, op = [], self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    @property
    def terminator(self) -> Operation:
        assert self.last is not None, "the block is empty"
        return self.last

    @property
    def successors(self) -> tuple[Block, ...]:
        return self.last.successors if self.last else ()

    @property
    def argument_types(self) -> tuple[Type, ...]:
        return tuple(map(_TYPE_OF, self.arguments))

    @property
    def parent_op(self) -> Operation | None:
        return self.parent.parent if self.parent else None

    def add_argument(
        self, type_: Type, loc: Location | None = None, index: int | None = None
    ) -> BlockArgument:
        argument = BlockArgument(type_, self, len(self.arguments), loc)
        self.arguments.insert(argument.index if index is None else index, argument)
        if index is not None:
            self._number_arguments()
        return argument

    def erase_arguments(self, indices: Iterable[int]) -> None:
        dropped = set(indices)
        self.arguments = [a for a in self.arguments if a.index not in dropped]
        self._number_arguments()

    def _number_arguments(self) -> None:
        for index, argument in enumerate(self.arguments):
            argument.index = index

    def insert(self, op: OpT, before: Operation | None = None) -> OpT:
        """Puts a detached op before `before`, or at the end."""
        assert op.parent is None, f"{op.name} is already in a block"
        assert before is None or before.parent is self, f"{before.name} is not in this block"
        after = self.last if before is None else before.prev
        op.parent, op.prev, op.next = self, after, before
        if after is None:
            self.first = op
        else:
            after.next = op
        if before is None:
            self.last = op
            op._order = after._order + 1 if after else 0
        else:
            before.prev = op
            low = after._order if after else before._order - 2
            op._order = (low + before._order) / 2
            self._is_ordered &= low < op._order < before._order
        return op

    def _renumber(self) -> None:
        for order, op in enumerate(self.ops):
            op._order = order
        self._is_ordered = True

    def ancestor_of(self, op: Operation) -> Operation | None:
        """The op in this block that is `op` or contains it."""
        found: Operation | None = op
        while found is not None and found.parent is not self:
            found = found.parent_op
        return found


class Region:
    """A list of blocks, of which the first is the entry."""

    __slots__ = ("blocks", "parent")

    def __init__(self, *blocks: Block) -> None:
        self.blocks: list[Block] = []
        self.parent: Operation | None = None
        for block in blocks:
            self.add(block)

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    def add(self, block: Block, index: int | None = None) -> Block:
        block.parent = self
        self.blocks.insert(len(self.blocks) if index is None else index, block)
        return block

    def take(self) -> Region:
        """Moves the blocks to a new region, for another op to own."""
        blocks, self.blocks = self.blocks, []
        return Region(*blocks)

    def walk(self) -> list[Operation]:
        found: list[Operation] = []
        self._collect(found)
        return found

    def _collect(self, found: list[Operation]) -> None:
        for block in self.blocks:
            op = block.first
            while op is not None:
                found.append(op)
                if op.regions:  # most have none, and this is the hottest loop of all
                    for region in op.regions:
                        region._collect(found)
                op = op.next

    def clone(self, mapping: dict[Value, Value] | None = None) -> Region:
        """A deep copy. `mapping` substitutes operands, and gains each value that is copied."""
        mapping = {} if mapping is None else mapping
        copies = {block: Block() for block in self.blocks}
        for block, copy in copies.items():
            for argument in block.arguments:
                mapping[argument] = copy.add_argument(argument.type, argument._loc)
                mapping[argument].name = argument.name
            for op in block.ops:  # forget any earlier copy, lest a forward reference find it
                for result in op.results:
                    mapping.pop(result, None)
        for block, copy in copies.items():
            for op in block.ops:
                clone = copy.insert(op.clone(mapping))
                if op.successors:
                    clone.successors = tuple(copies[successor] for successor in op.successors)
        region = Region(*copies.values())
        if len(copies) > 1:  # a block may use a value of one that is listed after it
            for op in region.walk():
                op.set_operands(mapping.get(value, value) for value in op.operands)
        return region
