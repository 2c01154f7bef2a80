"""The variables of a running function, and the things that only the translator has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from inspect import Signature
from types import FunctionType
from typing import TypeAlias

from pyopt.analysis.index import ZERO, Index
from pyopt.frontend.interface import CollectionType, ValueType
from pyopt.frontend.language.definitions import Definition
from pyopt.frontend.writer import Dynamic, Thing
from pyopt.ir import Value

# A variable that is left out is dead. A state without any is that of code which cannot be reached.
State: TypeAlias = dict[str, Thing]

# The translator's own variables. `continue` sets the first, `break` two and `return` all.
STOPPED, BROKE, RETURNED, RESULT = "$stopped", "$broke", "$returned", "$result"
RUNNING = {STOPPED: False, BROKE: False, RETURNED: False}
UNBOUND = object()


@dataclass(eq=False)
class Scope:
    definition: Definition
    function: FunctionType  # this or one around it, whose globals and cells it sees
    parent: Scope | None
    born: int
    variables: State = field(default_factory=dict)

    def owner_of(self, name: str) -> Scope | None:
        if name in self.definition.locals:
            return self
        return self.parent and self.parent.owner_of(name)


@dataclass(frozen=True)
class Closure:
    """A function that has a source. One that translated code defines has a `parent`."""

    definition: Definition
    function: FunctionType
    signature: Signature = field(compare=False)
    parent: Scope | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Maybe(Dynamic):
    """A thing, or else None or UNBOUND."""

    thing: Thing
    is_present: Value
    otherwise: object

    description = "a value that may be None"


@dataclass(frozen=True)
class Conflict:
    """A variable that may not be read, since the paths to it disagree on what it is."""

    reason: str


@dataclass(frozen=True, eq=False)
class Series(Dynamic):
    """What a loop can count through: `at(n)` for n from `first` to below `end`."""

    end: Index
    at: Callable[[Index], Thing]
    held: Sequence[Thing] = ()  # what `at` reads
    first: Index = ZERO
    is_range: bool = False

    description = "an iterator"

    def item(self, ordinal: Index) -> Thing:
        return self.at(self.first + ordinal)


@dataclass(frozen=True, eq=False)
class Generator(Dynamic):
    """`fold(step, total)` runs `total = step(total, item)` for each item, and gives the total."""

    fold: Callable[[Thing, Thing], Thing]
    search: Callable[[bool], Thing]  # whether an item has this truth; it stops at the first
    as_list: Callable[[], Thing]

    description = "a generator"


@dataclass(frozen=True, eq=False)
class PartialCall(Dynamic):
    """A function with some of its arguments, such as a method with its object."""

    function: Thing
    arguments: tuple[Thing, ...]
    named: dict[str, Thing] = field(default_factory=dict)

    description = "a function"


@dataclass(frozen=True)
class Builtin:
    """A function of the translator's, which takes the writer and then the call's arguments."""

    function: Callable[..., Thing]
    name: str = ""


def is_iterator(thing: Thing) -> bool:
    return isinstance(thing, Generator) or (isinstance(thing, Series) and not thing.is_range)


def container_type(container: Thing, items: Sequence[ValueType] = ()) -> CollectionType:
    keys = tuple(container) if isinstance(container, dict) else ()
    return CollectionType(tuple(items), type(container), keys)


def items_of(thing: Thing) -> Sequence[Thing] | None:
    """Those of a container."""
    if isinstance(thing, dict):
        return list(thing.values())
    return thing if isinstance(thing, tuple | list) else None


def parts_of(thing: Thing) -> Iterator[Thing]:
    """The thing, and all that it holds."""
    yield thing
    match thing:
        case Maybe():
            held: Sequence[Thing] = [thing.thing]
        case Series():
            held = thing.held
        case PartialCall():
            held = [thing.function, thing.arguments, thing.named]
        case Closure():
            held = [parameter.default for parameter in thing.signature.parameters.values()]
        case slice():
            held = [thing.start, thing.stop, thing.step]
        case _:
            held = items_of(thing) or ()
    for item in held:
        yield from parts_of(item)
