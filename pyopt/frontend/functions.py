"""Writes the functions of IR: the entry, those that recursion needs, and those of others."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import BoundArguments, Signature
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pyopt.dialects import func
from pyopt.dialects.func import libm
from pyopt.frontend.arrays.storage import NdArray
from pyopt.frontend.interface import (
    LARGEST_STATIC_SIZE,
    CallType,
    CollectionType,
    NDArrayType,
    NumberType,
    Specializable,
    StaticType,
    Translation,
    ValueType,
    leaves,
    type_of,
)
from pyopt.frontend.language.scopes import Closure, Scope, parts_of
from pyopt.frontend.language.sources import location_of
from pyopt.frontend.language.surroundings import OutsideReader
from pyopt.frontend.linking import link
from pyopt.frontend.signatures import (
    as_result,
    from_values,
    leaves_of,
    to_values,
    type_of_thing,
)
from pyopt.frontend.writer import AliasClass, Dynamic, Thing, UnreachableError, Writer
from pyopt.ir import (
    UNIT,
    DictAttr,
    FunctionType,
    Value,
)

_MOST_VERSIONS = 64  # of the recursive functions, for their different types


class StartOverError(Exception):
    """The findings have grown in a way that the code written so far does not allow for."""


class Outcome(NamedTuple):
    """What a caller must know of a function."""

    result: ValueType | None = None  # None if it is not known to return
    written: frozenset[int] = frozenset()
    shares: bool = False  # whether a result may be, in Python, an argument


@dataclass
class Findings:
    """What one attempt at a translation tells the next."""

    sharing_joins: set[Hashable] = field(default_factory=set)
    captured: list[np.ndarray[Any, Any]] = field(default_factory=list)
    outcomes: dict[Hashable, Outcome] = field(default_factory=dict)


class _Frame:
    """A function while it is being written."""

    def __init__(self, op: func.FuncOp, may_overlap: bool) -> None:
        self.op = op
        self.captured: list[NdArray] = []
        self.memories: dict[int, AliasClass] = {}  # of the parameters that are arrays
        self.overlap = [AliasClass()] * may_overlap


class FunctionWriter(Writer):
    def __init__(self, findings: Findings, may_overlap: bool) -> None:
        super().__init__(findings.sharing_joins)
        self.outside = OutsideReader(self, self._capture)
        self.defined: list[func.FuncOp] = []
        self.is_provisional = False  # whether it has relied on an outcome that was wrong
        self._findings, self._may_overlap = findings, may_overlap
        self._frames: list[_Frame] = []
        self._versions: dict[Hashable, tuple[str, int]] = {}
        self._linked: dict[int, tuple[Translation, str]] = {}

    def entry(
        self, function: Callable[..., Any], signature: Signature, types: Sequence[ValueType]
    ) -> Translation:
        if code := getattr(function, "__code__", None):
            self.b.loc = location_of(code)
        name = getattr(function, "__name__", "function")

        def body(arguments: Sequence[Thing]) -> Thing:
            bound = BoundArguments(
                signature, dict(zip(signature.parameters, arguments, strict=True))
            )
            return self.call(function, *bound.args, **bound.kwargs)

        op = self._declare(name, is_private=False)
        named = dict(zip(signature.parameters, types, strict=True))
        outcome = self._define(op, named, body, self._may_overlap)
        if any(isinstance(part, Closure) for part in _static_parts(outcome.result)):
            raise self.error("a compiled function cannot return a function")
        return Translation(
            self.module,
            op.sym_name,
            outcome.result or StaticType(None),
            outcome.written,
            tuple(self._findings.captured),
            tuple(self.outside.dependencies.values()),
        )

    def _declare(self, name: str, is_private: bool) -> func.FuncOp:
        name = name.strip("<>") if name.isascii() else "function"
        name = f"py.{name}" if is_private else f"py_{name}" if name in libm.SYMBOLS else name
        op = func.FuncOp(name, FunctionType((), ()), private=is_private)
        op.loc = self.b.loc
        self.symbols.add(self.module, op)
        self.defined.append(op)
        return op

    def _parameter(self, type_: ValueType, name: str) -> Thing:
        frame = self._frames[-1]
        entry = frame.op.body.entry

        def take(leaf: NumberType | NDArrayType) -> Value:
            argument = entry.add_argument(leaf.ir, frame.op.loc)
            argument.name = name if name.isascii() and name.isidentifier() else None
            return argument

        def memories() -> set[AliasClass]:
            return {
                frame.memories.setdefault(len(entry.arguments) - 1, AliasClass()),
                *frame.overlap,
            }

        return from_values(self, type_, take, memories)

    def _capture(self, array: np.ndarray[Any, Any]) -> NdArray:
        known, frame = self._findings.captured, self._frames[-1]
        number = next((n for n, other in enumerate(known) if other is array), len(known))
        if number == len(known):
            try:
                type_of(array)
            except TypeError as error:
                raise self.error(str(error)) from None
            known.append(array)
        if number == len(frame.captured):
            if len(self._frames) > 1:
                raise StartOverError
            frame.captured.append(self._parameter(type_of(array), "captured"))
        return frame.captured[number]

    def _define(
        self,
        op: func.FuncOp,
        types: dict[str, ValueType],
        body: Callable[[Sequence[Thing]], Thing],
        may_overlap: bool,
        least: ValueType | None = None,
    ) -> Outcome:
        """The result has a type that also covers `least`."""
        frame, entry = _Frame(op, may_overlap), op.body.entry
        end = self.b.at(entry).insert(func.ReturnOp())
        result_type, shares = None, False
        with self._inside(frame), self.at(entry, end):
            arguments = [self._parameter(type_, name) for name, type_ in types.items()]
            for array in self._findings.captured:
                frame.captured.append(self._parameter(type_of(array), "captured"))
            try:
                result = body(arguments)
                arrays = (leaf for leaf in leaves_of(result) if isinstance(leaf, NdArray))
                shares = any(memory.born < 0 for x in arrays for memory in x.data.memories)
                result_type = type_of_thing(self, result := as_result(self, result))
                result_type = self._cover(least, result_type) if least else result_type
                end.set_operands(to_values(self, result, result_type))
            except UnreachableError:
                result_type = None
        op.function_type = FunctionType(entry.argument_types, end.operand_types)
        if not may_overlap:
            promise = DictAttr.of({"llvm.noalias": UNIT})
            numbers = range(len(entry.arguments))
            op.arg_attrs = tuple(
                promise if n in frame.memories else DictAttr.of({}) for n in numbers
            )
        written = frozenset(n for n, memory in frame.memories.items() if memory.is_mutated())
        return Outcome(result_type, written, shares)

    @contextmanager
    def _inside(self, frame: _Frame) -> Iterator[None]:
        outside = self.loop, self.loops_entered
        self.loop = self.loops_entered = None
        self._frames.append(frame)
        try:
            yield
        finally:
            self._frames.pop()
            self.loop, self.loops_entered = outside

    def _cover(self, first: ValueType, second: ValueType) -> ValueType:
        match first, second:
            case NDArrayType(dtype, shape), NDArrayType() if dtype == second.dtype and len(
                shape
            ) == len(second.shape):
                pairs = zip(shape, second.shape, strict=True)
                return NDArrayType(dtype, tuple(a if a == b else None for a, b in pairs))
            case CollectionType(items), CollectionType() if len(items) == len(second.items):
                return replace(second, items=tuple(map(self._cover, items, second.items)))
        return second

    # Calls

    def call_version(
        self,
        closure: Closure,
        arguments: dict[str, Thing],
        inline: Callable[[dict[str, Thing], Hashable], Thing],
    ) -> Thing:
        """Calls a function of IR for these types. What its closures read is passed along."""
        cells = list(_cells_of([closure, arguments], set()))
        things = [*arguments.values(), *(scope.variables[name] for scope, name in cells)]
        names = [*arguments, *(f"{name}_{number}" for number, (_, name) in enumerate(cells))]
        types = [_loosened(type_of_thing(self, thing)) for thing in things]
        captured = self._frames[-1].captured
        may_overlap = _may_overlap([things, captured])
        key = closure, tuple(types), may_overlap

        def body(parameters: Sequence[Thing]) -> Thing:
            saved = [(scope, scope.variables) for scope, _ in cells]
            for (scope, name), thing in zip(cells, parameters[len(arguments) :], strict=True):
                scope.variables = scope.variables | {name: thing}
            try:
                return inline(dict(zip(arguments, parameters, strict=False)), key)
            finally:
                for scope, variables in saved:
                    scope.variables = variables

        assumed = self._findings.outcomes.get(key, Outcome())
        if key not in self._versions:
            if len(self._versions) == _MOST_VERSIONS:
                raise self.error("this recursion keeps changing the types of its arguments")
            op = self._declare(closure.definition.name, is_private=True)
            self._versions[key] = op.sym_name, len(captured)
            named = dict(zip(names, types, strict=True))
            found = self._define(op, named, body, may_overlap, assumed.result)
            found = Outcome(
                found.result, found.written | assumed.written, found.shares | assumed.shares
            )
            self.is_provisional |= found != assumed
            self._findings.outcomes[key] = assumed = found
        name, count = self._versions[key]
        if assumed.result is None and key in self._findings.outcomes and not self._is_open(name):
            self._emit_call(name, [*things, *captured[:count]], types, Outcome(StaticType(None)))
        if assumed.result is None:
            self.fail(RecursionError, f"{closure.definition.name}() never returns")
        return self._emit_call(name, [*things, *captured[:count]], types, assumed)

    def _is_open(self, name: str) -> bool:
        return any(frame.op.sym_name == name for frame in self._frames)

    def call_other(self, function: Specializable, arguments: Sequence[Thing]) -> Thing:
        """Calls what another part of pyopt has made, such as a derivative."""
        for name, thing in _held_by_closures(arguments):
            if any(isinstance(part, Dynamic) for part in parts_of(thing)):
                message = f"a function that is passed to a derivative cannot read '{name}' from"
                raise self.error(f"{message} around it; make that an argument")
        types = tuple(type_of_thing(self, thing) for thing in arguments)
        try:
            translation = function.specialize(CallType(types, _may_overlap(arguments)))
            captured = list(map(self._capture, translation.captured))
            if _may_overlap([arguments, captured]) != _may_overlap(arguments):
                translation = function.specialize(CallType(types, may_overlap=True))
        except (TypeError, ValueError) as error:
            raise self.error(str(error)) from None
        for dependency in translation.dependencies:
            self.outside.depend_on(dependency)
        outcome = Outcome(translation.result, translation.written)
        if id(translation) not in self._linked:
            self._linked[id(translation)] = (
                translation,
                link(translation, self.module, self.symbols),
            )
        return self._emit_call(
            self._linked[id(translation)][1], [*arguments, *captured], types, outcome
        )

    def _emit_call(
        self, name: str, things: Sequence[Thing], types: Sequence[ValueType], outcome: Outcome
    ) -> Thing:
        """The things beyond `types` are captured arrays."""
        assert outcome.result is not None
        types = [*types, *(type_of_thing(self, array) for array in things[len(types) :])]
        values = to_values(self, tuple(things), CollectionType(tuple(types)))
        results = [leaf.ir for leaf in leaves(outcome.result)]
        supply = iter(self.b.insert(func.CallOp(name, values, results)).results)
        shared = set[AliasClass]()
        for number, leaf in enumerate(leaves_of(tuple(things))):
            if isinstance(leaf, NdArray):
                shared |= leaf.data.memories if outcome.shares else set()
                if number in outcome.written:
                    leaf.data.note_change(self)

        def memories() -> set[AliasClass]:
            own = {AliasClass(self.now()), *shared}
            if shared:
                message = "this call gives a copy of its argument, so neither may be written later"
                self.expect_unwritten(frozenset(own), self.error(f"{message}; return a .copy()"))
            return own

        return from_values(self, outcome.result, lambda _: next(supply), memories)


def _static_parts(type_: ValueType | None) -> Iterator[object]:
    if isinstance(type_, StaticType):
        yield type_.value
    for item in type_.items if isinstance(type_, CollectionType) else ():
        yield from _static_parts(item)


def _loosened(type_: ValueType) -> ValueType:
    """So that a recursion on ever shorter arrays needs few versions."""
    if isinstance(type_, CollectionType):
        return replace(type_, items=tuple(map(_loosened, type_.items)))
    if isinstance(type_, NDArrayType):
        shape = (n if n is not None and n <= LARGEST_STATIC_SIZE else None for n in type_.shape)
        return replace(type_, shape=tuple(shape))
    return type_


def _may_overlap(things: Thing) -> bool:
    arrays = [leaf for leaf in leaves_of(things) if isinstance(leaf, NdArray)]
    return any(a.data.memories & b.data.memories for a, b in combinations(arrays, 2))


def _held_by_closures(thing: Thing) -> Iterator[tuple[str, Thing]]:
    yield from ((name, scope.variables[name]) for scope, name in _cells_of(thing, set()))
    for closure in (part for part in parts_of(thing) if isinstance(part, Closure)):
        yield from ((p.name, p.default) for p in closure.signature.parameters.values())


def _cells_of(thing: Thing, seen: set[tuple[Scope, str]]) -> Iterator[tuple[Scope, str]]:
    """The variables of other scopes that the closures in `thing` can read."""
    for part in parts_of(thing):
        if isinstance(part, Closure) and part.parent:
            for name in sorted(part.definition.free):
                owner = part.parent.owner_of(name)
                if owner and name in owner.variables and (owner, name) not in seen:
                    seen.add((owner, name))
                    yield owner, name
                    yield from _cells_of(owner.variables[name], seen)
