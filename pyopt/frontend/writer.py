"""The place at which the translator writes, with what it knows there and how it fails."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from math import inf
from typing import Any, NamedTuple, NoReturn, TypeAlias

from pyopt.analysis.index import Index, maximum, minimum
from pyopt.build.indices import compare, emit_value
from pyopt.dialects import arith, cf, func
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import libm
from pyopt.frontend.facts import Facts
from pyopt.frontend.interface import NumberType
from pyopt.ir import (
    I1,
    UNIT,
    UNKNOWN_LOCATION,
    Block,
    Builder,
    CompileError,
    Operation,
    Region,
    StringAttr,
    Symbols,
    Value,
)

# What a Python expression stands for: the object itself if that is known when translating, a
# `Dynamic` if not, or a tuple, list or dict of such things.
Thing: TypeAlias = Any

_HEAVIEST_SIZE = 24  # slices of slices would double it each time


class Dynamic:
    """A thing that exists only when the function runs."""

    description = "a value"


class UnreachableError(Exception):
    """The code that was last written always raises, so nothing is to follow it."""


class StaticNeededError(CompileError):
    """The loop around this must be unrolled."""


class Bookmark(NamedTuple):
    """A point to which the writer can return. `loop` is the innermost one of the program's."""

    marker: Operation
    loop: object
    time: int
    facts: tuple[int, int]


@dataclass(eq=False)
class AliasClass:
    """Arrays that have none of these in common do not overlap. The numbers are times."""

    born: int = -1  # if negative, others may hold it too
    changed: int = -1
    mutations: list[int] = field(default_factory=list)  # by statements of the program's
    is_listed: bool = False  # whether a list holds a copy, where Python's would hold the array

    def is_mutated(self, after: int = -1, before: float = inf) -> bool:
        return any(after < time < before for time in self.mutations)


class Immutability(NamedTuple):
    """An array was copied where Python would share it, which is right unless either is written."""

    memories: frozenset[AliasClass]
    since: int
    remedy: Hashable  # a `CompileError`, or the key of a join that must share it after all


class Writer:
    def __init__(self, sharing_joins: Container[Hashable]) -> None:
        self.sharing_joins = sharing_joins
        self.module = ModuleOp()
        self.symbols = Symbols()
        self.b = Builder(self.module.body, loc=UNKNOWN_LOCATION)
        self.facts = Facts()
        self.call_site: Hashable = None  # with those of the calls around it
        self.loop: object = None
        self.loops_entered: int | None = None  # when the outermost of them was
        self.immutable: list[Immutability] = []
        self.as_of: float = inf  # the time of the bookmark that it has gone back to
        self.copies = 1  # how often the array loop that is being written repeats its body
        self.loads: list[tuple[Any, list[Index]]] = []  # what that has read, and where
        # By their ids: the lists and dicts that may be changed, in the blocks that made them.
        self.changeable: dict[int, tuple[object, Block, int]] = {}
        # The types that a loop's numbers came to have in an earlier attempt at the loops around it.
        self.settled_types: dict[Hashable, NumberType] = {}
        # The tests of subscripts, each with the loads and stores that may take its place.
        self.spare_tests: dict[Operation, list[Operation]] = {}
        # By their places: the steps that would give other values if their operands were promoted.
        self.quirks: dict[Hashable, CompileError] = {}
        self.reads: list[AliasClass] = []
        self.early_reads: list[AliasClass] = []  # by generators, whose items are made at once
        self.array_loops: list[Operation] = []
        self._clock = count()

    def call(self, function: Thing, /, *arguments: Thing, **named: Thing) -> Thing:
        """What a call in the program does."""
        raise NotImplementedError

    def now(self) -> int:
        return next(self._clock)

    @contextmanager
    def at(self, block: Block, anchor: Operation | None = None) -> Iterator[None]:
        outside, self.b = self.b, self.b.at(block, anchor)
        try:
            yield
        finally:
            self.b = outside

    def mark(self) -> Bookmark:
        marker = self.b.insert(arith.constant_op(I1, 0))
        return Bookmark(marker, self.loop, self.now(), self.facts.count_in(marker.block))

    def erase_since(self, place: Bookmark) -> None:
        while (op := place.marker.next) is not self.b.anchor and op is not None:
            op.erase()
        self.facts.forget_since(place.marker.block, place.facts)

    def own(self, container: Thing) -> Thing:
        """Of a new list or dict."""
        self.changeable[id(container)] = container, self.b.block, self.now()
        return container

    def date_back(self, container: Thing, time: int) -> None:
        if made := self.changeable.get(id(container)):
            self.changeable[id(container)] = container, made[1], min(made[2], time)

    def is_made_since(self, container: Thing, time: int) -> bool:
        return id(container) in self.changeable and self.changeable[id(container)][2] > time

    def is_changeable(self, container: Thing) -> bool:
        return (
            id(container) in self.changeable and self.changeable[id(container)][1] is self.b.block
        )

    def expect_changeable(self, container: Thing) -> int:
        """Gives the time at which it was made."""
        if not self.is_changeable(container):
            raise StaticNeededError(
                self.b.loc,
                f"this {'dict' if isinstance(container, dict) else 'list'} cannot be changed "
                "here, since it may have another name or come from outside; "
                "make a new one, or use an array",
            )
        return self.changeable[id(container)][2]

    @contextmanager
    def back_at(self, place: Bookmark) -> Iterator[None]:
        state = self.loop, self.copies, self.loads, self.as_of
        self.loop, self.copies, self.loads, self.as_of = place.loop, 1, [], place.time
        try:
            with self.at(place.marker.block, place.marker):
                self.b.loc = place.marker.loc
                yield
        finally:
            self.loop, self.copies, self.loads, self.as_of = state

    def expect_unwritten(
        self, memories: frozenset[AliasClass], remedy: Hashable, since: int | None = None
    ) -> None:
        """What stands earlier in a loop also runs later."""
        times = (self.loops_entered, since, self.now())
        self.immutable.append(
            Immutability(memories, min(time for time in times if time is not None), remedy)
        )

    def note_quirk(self, what: str) -> None:
        advice = "start the loop's variables with the shape and dtype that it gives them"
        message = f"{what} here, but only on the first trip of a loop; {advice}"
        self.quirks[self.b.loc.stated, what] = self.error(message)

    def expect_listed(self, memories: frozenset[AliasClass]) -> None:
        for memory in memories:
            memory.is_listed = True
        message = "a list holds this array, which is also written; append a .copy() of it"
        self.expect_unwritten(memories, self.error(message))

    def call_libm(self, symbol: str, *arguments: Value) -> Value:
        type_ = libm.type_of(symbol)
        if symbol not in self.symbols.table(self.module):
            self.symbols.add(self.module, func.FuncOp(symbol, type_, Region(), private=True))
        return self.b.value(func.CallOp(symbol, arguments, type_.results))

    # Integers

    def value_of(self, index: Index) -> Value:
        value = emit_value(self.b, index)
        self.facts.equate(value, index)
        return value

    def is_natural(self, index: Index) -> bool:
        return self.facts.is_natural(self.b.block, index)

    def are_equal(self, first: Index, second: Index) -> bool:
        return first == second or self.facts.is_zero(self.b.block, first - second)

    def least(self, first: Index, second: Index) -> Index:
        if self.is_natural(second - first):
            return first
        return second if self.is_natural(first - second) else minimum(first, second)

    def as_size(self, index: Index) -> Index:
        """`index`, or 0 if that is more."""
        if not self.is_natural(index):
            index = Index(0) if self.is_natural(-index) else maximum(index, 0)
        if index.weight <= _HEAVIEST_SIZE:
            return index
        self.facts.limit(value := emit_value(self.b, index), Index(0))
        return Index.of(value)

    # Failures

    def error(self, message: str) -> CompileError:
        return CompileError(self.b.loc, message)

    def require(self, holds: Value, kind: type[Exception], message: str) -> Operation:
        assertion = self.b.insert(cf.AssertOp(holds, message))
        if kind is not AssertionError:
            assertion.attributes[cf.RAISES] = StringAttr(kind.__name__)
        return assertion

    def fail(self, kind: type[Exception], message: str) -> NoReturn:
        """Raises when the function runs, if it gets here."""
        self.require(arith.constant(self.b, I1, 0), kind, message)
        raise UnreachableError

    def require_natural(self, index: Index, kind: type[Exception], message: str) -> None:
        if not self.is_natural(index):
            self._require_sign("sge", index, kind, message)
            self.facts.assume_natural(self.b.block, [index])

    def require_equal(
        self, first: Index, second: Index, message: str, kind: type[Exception] = ValueError
    ) -> None:
        if not self.are_equal(first, second):
            self._require_sign("eq", first - second, kind, message)
            self.facts.assume_zero(self.b.block, first - second)

    def _require_sign(
        self, predicate: str, index: Index, kind: type[Exception], message: str
    ) -> None:
        if not index.terms:
            self.fail(kind, message)
        assertion = self.require(compare(self.b, predicate, index, 0), kind, message)
        assertion.attributes[cf.HOISTABLE] = UNIT
