"""Questions about systems of affine constraints, which isl answers. A constraint means `>= 0`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import islpy as isl

from pyopt.loops.ir import Affine, Variable

# A set of signs is a mask of these.
NEGATIVE, EQUAL, POSITIVE = 1, 2, 4
ANY_SIGN = NEGATIVE | EQUAL | POSITIVE
Signs = tuple[int, ...]

_MOST_OPERATIONS = 400_000  # for one question; a count, so that no result depends on the clock
_CONTEXT = isl.Context()
_CONTEXT.set_max_operations(_MOST_OPERATIONS)


class TooComplexError(Exception):
    """The nest would take too long to analyse."""


@contextmanager
def _bounded() -> Iterator[None]:
    _CONTEXT.reset_operations()
    try:
        yield
    except isl.Error as error:
        raise TooComplexError from error


class _Names(dict[Variable, str]):
    """Numbers variables as they are met, so that systems of one form share their text."""

    def __missing__(self, variable: Variable) -> str:
        self[variable] = f"x{len(self)}"
        return self[variable]

    def conjunction(self, constraints: Iterable[Affine], zeros: Iterable[Affine] = ()) -> str:
        rows = [f"{zero.spell(self.__getitem__)} = 0" for zero in zeros]
        rows += (f"{constraint.spell(self.__getitem__)} >= 0" for constraint in constraints)
        return " and ".join(rows) or "true"


def _set_text(constraints: Iterable[Affine], zeros: Iterable[Affine], names: _Names) -> str:
    body = names.conjunction(constraints, zeros)
    return f"{{ [{', '.join(names.values())}] : {body} }}"


@lru_cache(maxsize=8192)
def _is_empty(text: str) -> bool:
    with _bounded():
        return bool(isl.Set(text, _CONTEXT).is_empty())


def is_satisfiable(constraints: Iterable[Affine]) -> bool:
    return not _is_empty(_set_text(constraints, (), _Names()))


def implies(known: Sequence[Affine], claim: Affine) -> bool:
    if claim.as_int is not None:
        return claim.constant >= 0
    if any(fact.terms == claim.terms and fact.constant <= claim.constant for fact in known):
        return True
    return not is_satisfiable([*connected(known, claim.variables, symbols=True), -claim - 1])


def connected(
    constraints: Sequence[Affine], variables: Iterable[Variable], symbols: bool = False
) -> list[Affine]:
    """The constraints that bear on `variables`, through indices or also through `symbols`."""
    reached = {v for v in variables if symbols or v.kind != "symbol"}
    while True:
        found = [c for c in constraints if not reached.isdisjoint(c.variables)]
        size = len(reached)
        reached.update(v for c in found for v in c.variables if symbols or v.kind != "symbol")
        if len(reached) == size:
            return found


def sign_patterns(
    differences: Sequence[Affine], constraints: Iterable[Affine], zeros: Iterable[Affine]
) -> tuple[Signs, ...]:
    """The signs that `differences` take together, where `zeros` are 0 and `constraints` hold."""
    names = _Names()
    unknowns = [Variable("difference") for _ in differences]
    for unknown in unknowns:
        names.__missing__(unknown)
    definitions = [value - unknown for value, unknown in zip(differences, unknowns, strict=True)]
    return _sign_patterns(_set_text(constraints, [*definitions, *zeros], names), len(unknowns))


@lru_cache(maxsize=8192)
def _sign_patterns(text: str, count: int) -> tuple[Signs, ...]:
    def split(points: isl.Set, position: int) -> tuple[Signs, ...]:
        if points.is_empty():
            return ()
        if position == count:
            return ((),)
        dimension = (isl.dim_type.set, position)
        parts = {
            NEGATIVE: points.upper_bound_val(*dimension, isl.Val.negone(_CONTEXT)),
            EQUAL: points.fix_val(*dimension, isl.Val.zero(_CONTEXT)),
            POSITIVE: points.lower_bound_val(*dimension, isl.Val.one(_CONTEXT)),
        }
        leading: dict[Signs, int] = {}
        for sign, part in parts.items():
            for rest in split(part, position + 1):
                leading[rest] = leading.get(rest, 0) | sign
        return tuple((signs, *rest) for rest, signs in leading.items())

    with _bounded():
        points = isl.Set(text, _CONTEXT)
        others = points.dim(isl.dim_type.set) - count
        return split(points.project_out(isl.dim_type.set, count, others), 0)


def is_covered(
    points: Sequence[Affine],
    covers: Iterable[tuple[Sequence[Variable], Sequence[Affine], Sequence[Affine]]],
) -> bool:
    """Whether each point is in a cover: some values of its variables, constraints and zeros."""
    names = _Names()
    inside = names.conjunction(points)
    choices = []
    bound: set[Variable] = set()
    for variables, constraints, zeros in covers:
        body = names.conjunction(constraints, zeros)
        own = ", ".join(names[variable] for variable in variables)
        choices.append(f"(exists ({own} : {body}))" if own else f"({body})")
        bound.update(variables)
    space = ", ".join(name for variable, name in names.items() if variable not in bound)
    with _bounded():
        covered = isl.Set(f"{{ [{space}] : {' or '.join(choices) or 'false'} }}", _CONTEXT)
        return bool(isl.Set(f"{{ [{space}] : {inside} }}", _CONTEXT).is_subset(covered))
