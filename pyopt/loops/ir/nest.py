"""The immutable tree of loops, guards and statements."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

from pyopt.analysis.index import ONE, Index, Nonlinear, Variable, maximum, minimum
from pyopt.ir import UNKNOWN_LOCATION, Location
from pyopt.loops.ir.expressions import Access, Array, Expr, Rewrite


@dataclass(frozen=True, eq=False)
class Statement:
    """`target = value`: a store, or the update of a scalar."""

    name: str
    target: Access
    value: Expr
    loc: Location = UNKNOWN_LOCATION

    @cached_property
    def reads(self) -> tuple[Access, ...]:
        return tuple(dict.fromkeys((*self.value.reads, *self.target.address_reads)))

    @cached_property
    def arrays(self) -> dict[Array, None]:
        return dict.fromkeys(access.array for access in (*self.reads, self.target))

    @property
    def statements(self) -> tuple[Statement, ...]:
        return (self,)

    @property
    def written(self) -> dict[Array, None]:
        return {self.target.array: None}

    def rewritten(self, rewrite: Rewrite, suffix: str = "") -> Statement:
        target, value = rewrite.access(self.target), rewrite(self.value)
        return Statement(self.name + suffix, target, value, self.loc)

    def __repr__(self) -> str:
        return f"{self.name}: {self.target} = {self.value}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Container:
    """A body, and the arrays that start anew, with no contents, each time that it runs."""

    body: tuple[Node, ...] = ()
    locals: tuple[Array, ...] = ()

    @cached_property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(statement for node in self.body for statement in node.statements)

    @cached_property
    def arrays(self) -> dict[Array, None]:
        """All that are read or written inside, in order."""
        own = [read.array for read in self.own_reads]
        return dict.fromkeys([*own, *(array for node in self.body for array in node.arrays)])

    @cached_property
    def written(self) -> dict[Array, None]:
        return dict.fromkeys(statement.target.array for statement in self.statements)

    @cached_property
    def all_locals(self) -> tuple[Array, ...]:
        inner = (node.all_locals for node in self.body if isinstance(node, Container))
        return (*self.locals, *(array for arrays in inner for array in arrays))

    @cached_property
    def inner_loops(self) -> tuple[Loop, ...]:
        """The loops inside, at any depth, parents first."""
        found: list[Loop] = []
        for node in self.body:
            found += [node] if isinstance(node, Loop) else []
            found += node.inner_loops if isinstance(node, Container) else []
        return tuple(found)

    @property
    def own_reads(self) -> tuple[Access, ...]:
        return ()

    @property
    def constraints(self) -> tuple[Index, ...]:
        """Expressions that are not negative wherever the body runs."""
        raise NotImplementedError

    def with_body(self, nodes: Iterable[Node], locals_: Iterable[Array] | None = None) -> Self:
        """A copy around `nodes`, less empty ones, with plain scopes dissolved."""
        body: list[Node] = []
        declared = list(self.locals if locals_ is None else locals_)
        for node in nodes:
            if isinstance(node, Guard) and node.is_scope:
                body += node.body
                declared += node.locals
            elif node.statements:
                body.append(node)
        arrays = set[Array]().union(*[node.arrays for node in body]) if declared else ()
        used = tuple([array for array in declared if array in arrays])
        if tuple(body) == self.body and used == self.locals:
            return self  # with all that is known about it
        return replace(self, body=tuple(body), locals=used)

    def rewritten(self, rewrite: Rewrite, suffix: str = "") -> Self:
        """A copy under `rewrite`, with `suffix` on the names of its statements."""
        renamed = (rewrite.arrays[a][0] if a in rewrite.arrays else a for a in self.locals)
        body = (node.rewritten(rewrite, suffix) for node in self.body)
        return self.with_body(body, renamed).with_header(rewrite)

    def with_header(self, rewrite: Rewrite) -> Self:
        """A copy in which only the bounds or conditions are rewritten."""
        raise NotImplementedError

    def duplicate(self, suffix: str = "") -> Self:
        """A copy with locals of its own, which can stand in the same nest."""
        fresh = {array: (replace(array), (), ()) for array in self.all_locals}
        return self.rewritten(Rewrite(arrays=fresh), suffix)

    def _spell(self, header: str) -> str:
        lines = [f"local {array}{list(array.shape) or ''}" for array in self.locals]
        lines += (line for node in self.body for line in repr(node).splitlines())
        return "\n  ".join([header, *lines])


@dataclass(frozen=True, eq=False)
class Loop(Container):
    """Runs from the greatest of `lowers` up to, but without, the least of `uppers`."""

    index: Variable
    lowers: tuple[Index, ...]
    uppers: tuple[Index, ...]
    # What a schedule asks of code generation:
    lanes: int = 1  # iterations in one vector
    unroll: int = 1  # vectors, or iterations, that run in lockstep
    is_threaded: bool = False
    is_carrying: bool = False  # whether stored elements reach later iterations in registers
    prefetched: tuple[str, ...] = ()  # the names of arrays
    staged: str | None = None  # that of one whose columns are copied first
    # Analyses and transformations take unit steps only; code generation makes the others.
    step: Index = ONE
    loc: Location = UNKNOWN_LOCATION

    @cached_property
    def lower(self) -> Index:
        return maximum(*self.lowers)

    @cached_property
    def upper(self) -> Index:
        return minimum(*self.uppers)

    @property
    def block_size(self) -> int:
        """How many iterations run in lockstep."""
        return self.lanes * self.unroll

    @cached_property
    def most_trips(self) -> float:
        """The limit that the bounds alone set to the trip count, or infinity."""
        spans = ((upper - lower).static for lower in self.lowers for upper in self.uppers)
        return min((span for span in spans if span is not None), default=math.inf)

    @cached_property
    def constraints(self) -> tuple[Index, ...]:
        above = (-lower + self.index for lower in self.lowers)
        below = (upper - self.index - 1 for upper in self.uppers)
        return tuple(map(_without_quotient, (*above, *below)))

    def between(self, lowers: Iterable[Index], uppers: Iterable[Index]) -> Loop:
        lower, upper = maximum(*lowers), minimum(*uppers)
        return replace(self, lowers=lower.alternatives("max"), uppers=upper.alternatives("min"))

    def with_header(self, rewrite: Rewrite) -> Loop:
        return self.between(rewrite.affines(self.lowers), rewrite.affines(self.uppers))

    def __repr__(self) -> str:
        notes = [f" step {self.step}"] if self.step != ONE else []
        notes += [f" lanes {self.lanes}"] if self.lanes > 1 else []
        notes += [f" unroll {self.unroll}"] if self.unroll > 1 else []
        notes += [" threaded"] if self.is_threaded else []
        notes += [" carrying"] if self.is_carrying else []
        notes += (f" prefetch {name}" for name in self.prefetched)
        notes += [f" stage {self.staged}"] if self.staged else []
        return self._spell(f"for {self.index} in [{self.lower}, {self.upper}){''.join(notes)}:")


@dataclass(frozen=True, eq=False)
class Guard(Container):
    """Runs its body if no condition is negative and `predicate`, which it never changes, holds."""

    conditions: tuple[Index, ...] = ()
    predicate: Expr | None = None

    @property
    def is_scope(self) -> bool:
        return not self.conditions and self.predicate is None

    @property
    def own_reads(self) -> tuple[Access, ...]:
        return self.predicate.reads if self.predicate else ()

    @property
    def constraints(self) -> tuple[Index, ...]:
        return self.conditions

    def with_header(self, rewrite: Rewrite) -> Guard:
        predicate = rewrite(self.predicate) if self.predicate else None
        return replace(self, conditions=rewrite.affines(self.conditions), predicate=predicate)

    def __repr__(self) -> str:
        tests = [f"{condition} >= 0" for condition in self.conditions]
        tests += [repr(self.predicate)] if self.predicate else []
        return self._spell(f"if {' and '.join(tests)}:" if tests else "scope:")


Node = Statement | Loop | Guard
Parent = TypeVar("Parent", bound=Container)
Path = tuple[Loop | Guard, ...]  # what stands around a node, outermost first


def _without_quotient(constraint: Index) -> Index:
    """An equivalent constraint, multiplied out if it has one quotient with a unit factor."""
    quotients = [
        t for t in constraint.terms if isinstance(t, Nonlinear) and t.operator == "floordiv"
    ]
    if len(quotients) != 1 or abs(sign := constraint.terms[quotients[0]]) != 1:
        return constraint
    if (divisor := quotients[0].divisor) is None:
        return constraint
    dividend, rest = quotients[0].operands[0], constraint - Index(0, {quotients[0]: sign})
    return rest * divisor + (dividend if sign > 0 else -dividend + (divisor - 1))


def scope(nodes: Iterable[Node], locals_: Iterable[Array] = ()) -> Guard:
    """Several nodes as one."""
    return Guard().with_body(nodes, locals_)


def walk(node: Node, path: Path = ()) -> Iterator[tuple[Statement, Path]]:
    """Each statement in order, with what stands around it."""
    if isinstance(node, Statement):
        yield node, path
    else:
        for child in node.body:
            yield from walk(child, (*path, node))


def with_statements(node: Parent, replacements: Mapping[Statement, Node]) -> Parent:
    """`node` with some of the statements inside it replaced."""
    return node.with_body(
        replacements.get(child, child)
        if isinstance(child, Statement)
        else with_statements(child, replacements)
        for child in node.body
    )


def loops_of(path: Path) -> tuple[Loop, ...]:
    return tuple(node for node in path if isinstance(node, Loop))


def constraints_of(path: Path) -> tuple[Index, ...]:
    return tuple(constraint for node in path for constraint in node.constraints)


def band_of(loop: Loop) -> tuple[Loop, ...]:
    """`loop` and the loops that are perfectly nested in it."""
    band = [loop]
    while len(loop.body) == 1 and not loop.locals and isinstance(loop.body[0], Loop):
        band.append(loop := loop.body[0])
    return tuple(band)


def stack(headers: Sequence[Loop], nodes: Iterable[Node], locals_: Iterable[Array] = ()) -> Node:
    """The loops of `headers`, each inside the one before, around `nodes`."""
    nest: Node = scope(nodes, locals_)
    for header in reversed(headers):
        nest = header.with_body([nest], ())
    return nest
