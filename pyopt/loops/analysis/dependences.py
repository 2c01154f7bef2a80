"""Which instances of which statements touch the same element, and in which order."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from pyopt.analysis.index import Index, Variable
from pyopt.analysis.sets import (
    ANY_SIGN,
    EQUAL,
    NEGATIVE,
    POSITIVE,
    Signs,
    any_of,
    connected,
    equal,
    is_satisfiable,
    sign_patterns,
)
from pyopt.ir import Operation
from pyopt.loops.ir import (
    Access,
    Array,
    Loop,
    Node,
    Path,
    Statement,
    constraints_of,
    loops_of,
    reduction_of,
    walk,
)

_SPELLINGS = {NEGATIVE: "-", EQUAL: "0", POSITIVE: "+", 3: "-0", 5: "+-", 6: "0+", ANY_SIGN: "*"}


class Reference(NamedTuple):
    """One access of one statement. A reduction's read and write of its target are one."""

    statement: Statement
    access: Access
    is_write: bool
    combiner: type[Operation] | None  # the op by which it reduces
    path: Path
    position: int  # of the statement in the text

    @property
    def is_read(self) -> bool:
        return not self.is_write or self.combiner is not None


class Dependence(NamedTuple):
    """Instances of `sink` touch an element after instances of `source`, and one of them writes.

    `signs` has, for each of the `loops` around both, the signs of sink's index minus source's.
    """

    source: Reference
    sink: Reference
    loops: tuple[Loop, ...]
    signs: Signs

    @property
    def is_reduction(self) -> bool:
        """Whether both only accumulate, by one operator, so that their order is free."""
        return self.source.combiner is not None and self.source.combiner is self.sink.combiner

    @property
    def carrier(self) -> Loop | None:
        """The outermost loop in which the two are at different iterations."""
        pairs = zip(self.loops, self.signs, strict=True)
        return next((loop for loop, sign in pairs if sign != EQUAL), None)

    def __str__(self) -> str:
        source, sink = self.source, self.sink
        kind = "anti" if not source.is_write else "output" if sink.is_write else "flow"
        pairs = zip(self.loops, self.signs, strict=True)
        signs = ", ".join(f"{loop.index}: {_SPELLINGS[sign]}" for loop, sign in pairs)
        return (
            f"the {'reduction' if self.is_reduction else kind} dependence from {source.access} in "
            f"{source.statement.name} to {sink.access} in {sink.statement.name} ({signs})"
        )


@lru_cache(maxsize=256)
def references(node: Node) -> tuple[Reference, ...]:
    return tuple(_references(node))


def references_to(array: Array, node: Node) -> list[Reference]:
    return [reference for reference in references(node) if reference.access.array is array]


def _references(node: Node) -> Iterator[Reference]:
    for position, (statement, path) in enumerate(walk(node)):
        reduction = reduction_of(statement)
        guarding = [read for around in path for read in around.own_reads]
        for read in (*guarding, *statement.reads):
            if not (reduction and read is statement.target):
                yield Reference(statement, read, False, None, path, position)
        combiner = reduction.operator.op if reduction else None
        yield Reference(statement, statement.target, True, combiner, path, position)


@lru_cache(maxsize=256)
def dependences(node: Node, known: tuple[Index, ...] = ()) -> tuple[Dependence, ...]:
    """All dependences within one run of `node`, where the `known` constraints hold.

    They are exact for affine accesses; any other subscript, or its base, may take every value.
    """
    by_array: dict[Array, list[Reference]] = {array: [] for array in node.written}
    for reference in references(node):
        by_array.get(reference.access.array, []).append(reference)
    return tuple(
        dependence
        for group in by_array.values()
        for count, first in enumerate(group)
        for second in group[count:]
        if first.is_write or second.is_write
        for dependence in between(first, second, known)
    )


def between(first: Reference, second: Reference, known: tuple[Index, ...]) -> Iterator[Dependence]:
    """The dependences, either way, between two references of which `first` is not the later."""
    shared: Path = tuple(a for a, b in zip(first.path, second.path, strict=False) if a is b)
    loops = loops_of(shared)
    declared_at = [i for i, around in enumerate(shared) if first.access.array in around.locals]
    private_depth = len(loops_of(shared[: declared_at[0] + 1])) if declared_at else 0
    ties = _ties(first, second) if loops_of(first.path) == loops == loops_of(second.path) else ()
    patterns = _conflicts(_side(first), _side(second), len(loops), private_depth, known, ties)
    for signs in patterns:
        for level, sign in enumerate(signs):
            start, rest = (*[EQUAL] * level, POSITIVE), signs[level + 1 :]
            if sign & POSITIVE:
                yield Dependence(first, second, loops, (*start, *rest))
            if sign & NEGATIVE and first is not second:
                yield Dependence(second, first, loops, (*start, *map(opposite, rest)))
            if not sign & EQUAL:
                break
        else:
            if first.position != second.position:
                yield Dependence(first, second, loops, (EQUAL,) * len(loops))


def may_meet(
    first: Reference, second: Reference, known: tuple[Index, ...], ahead: int | None = None
) -> bool:
    """Whether references in different nests may touch one element.

    With `ahead`, the outermost index of `first` must then exceed that of `second` by as much.
    """
    if first.access.array is not second.access.array:
        return False
    later = {loop.index: Index.of(Variable(loop.index.name)) for loop in loops_of(second.path)}
    system = [*known, *constraints_of(first.path)]
    system += (constraint.substitute(later) for constraint in constraints_of(second.path))
    for a, b in zip(first.access.indices, second.access.indices, strict=True):
        system += (a - b.substitute(later), b.substitute(later) - a) if a and b else ()
    if ahead is not None:
        leading, trailing = (loops_of(reference.path)[0].index for reference in (first, second))
        system.append(-later[trailing] + leading - ahead)
    return is_satisfiable(system)


def opposite(sign: int) -> int:
    return sign & EQUAL | (POSITIVE if sign & NEGATIVE else 0) | (sign & POSITIVE and NEGATIVE)


class _Side(NamedTuple):
    subscripts: tuple[Index | None, ...]
    indices: tuple[Variable, ...]
    domain: tuple[Index, ...]


def _side(reference: Reference) -> _Side:
    indices = tuple(loop.index for loop in loops_of(reference.path))
    return _Side(reference.access.indices, indices, constraints_of(reference.path))


class _Tie(NamedTuple):
    """Two subscripts that add `first` and `second` to one base, which only `indices` change."""

    first: Index
    second: Index
    indices: tuple[Variable, ...]


def _ties(first: Reference, second: Reference) -> tuple[_Tie, ...]:
    if None not in first.access.indices:
        return ()
    indices = [loop.index for loop in loops_of(first.path)]
    return tuple(
        _Tie(a.affine, b.affine, tuple(index for index in indices if index in a.base_variables))
        for a, b in zip(first.access.displacements, second.access.displacements, strict=True)
        if a and b and a.base and a.base == b.base and indices and a.slope(indices[-1])
    )


@lru_cache(maxsize=8192)
def _conflicts(
    first: _Side,
    second: _Side,
    depth: int,
    private_depth: int,
    known: tuple[Index, ...],
    ties: tuple[_Tie, ...],
) -> tuple[Signs, ...]:
    """The signs, in the `depth` shared loops, with which the two can touch one element."""
    pairs = [(a, b) for a, b in zip(first.subscripts, second.subscripts, strict=True) if a and b]
    used = {variable for a, b in pairs for variable in a.variables | b.variables}
    used.update(
        v for tie in ties for v in (*tie.first.variables, *tie.second.variables, *tie.indices)
    )
    bearing = connected([*first.domain, *second.domain], used)
    used.update(variable for constraint in bearing for variable in constraint.variables)
    shared = first.indices[:depth]
    signs = {index: EQUAL if index in shared[:private_depth] else ANY_SIGN for index in shared}
    for a, b in pairs:
        if a.terms == b.terms and len(a.terms) == 1 and a.constant == b.constant:
            signs.update((index, EQUAL) for index in shared if index in a.terms)
    for index in reversed(shared):
        is_tile = index.kind == "tile" and signs[index] != EQUAL
        if is_tile and any(signs.get(v) == EQUAL for v in _tiled_by(index, first, second)):
            signs[index] = EQUAL
    unknown = [index for index in shared if index in used and signs[index] != EQUAL]
    if not unknown and all(a == b for a, b in pairs):
        return (tuple(signs.values()),)
    later = {i: Index.of(Variable(i.name)) for i in second.indices if signs.get(i) != EQUAL}
    constraints = [c for c in first.domain if c in bearing]
    constraints += (c.substitute(later) for c in second.domain if c in bearing)
    constraints += connected(known, used)
    zeros = [equal(a, b.substitute(later)) for a, b in pairs]
    for tie in ties:
        moves = [later[index] - index for index in tie.indices if index in later]
        apart = (side - 1 for move in moves for side in (move, -move))
        zeros.append(any_of([*apart, equal(tie.first, tie.second.substitute(later))]))
    differences = [later[index] - index for index in unknown]
    return tuple(
        tuple((signs | dict(zip(unknown, pattern, strict=True))).values())
        for pattern in sign_patterns(differences, [*zeros, *dict.fromkeys(constraints)])
    )


def _tiled_by(tile: Variable, first: _Side, second: _Side) -> Iterator[Variable]:
    """The indices that both sides keep within one tile, so that each decides which tile it is."""
    for above in first.domain:
        if len(above.terms) == 2 and (size := -above.terms.get(tile, 0)) > 0:
            below, index = -above + (size - 1), (above + Index.of(tile) * size).sole_term
            is_bounded = below in first.domain and above in second.domain and below in second.domain
            if is_bounded and isinstance(index, Variable):
                yield index
