"""Asks isl. Each question may take a fixed number of its steps, and else is a TooComplexError."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from pyopt.analysis.index import Index, Leaf, Variable
from pyopt.analysis.sets.formulas import (
    Formula,
    TooComplexError,
    all_of,
    equal,
    set_text,
    set_text_and_coordinates,
)

if TYPE_CHECKING:
    import islpy

# A set of signs is a mask of these.
NEGATIVE, EQUAL, POSITIVE = 1, 2, 4
ANY_SIGN = NEGATIVE | EQUAL | POSITIVE
Signs = tuple[int, ...]

_MOST_OPERATIONS = 400_000  # a count, so that no answer depends on the clock

Answer = TypeVar("Answer")


def is_satisfiable(formulas: Iterable[Formula]) -> bool:
    """Whether all can hold at once. With terms that are not affine, only False is sure."""
    return not _ask(_is_empty, set_text(all_of(formulas)))


def implies(known: Sequence[Index], claim: Index) -> bool:
    if claim.static is not None:
        return claim.constant >= 0
    if any(fact.terms == claim.terms and fact.constant <= claim.constant for fact in known):
        return True
    return not is_satisfiable([*connected(known, claim.variables, symbols=True), -claim - 1])


def connected(
    constraints: Sequence[Index], variables: Iterable[Variable], symbols: bool = False
) -> list[Index]:
    """The constraints that bear on `variables`, through indices or also through `symbols`."""
    reached = {v for v in variables if symbols or v.kind != "symbol"}
    while True:
        found = [c for c in constraints if not reached.isdisjoint(c.variables)]
        size = len(reached)
        reached.update(v for c in found for v in c.variables if symbols or v.kind != "symbol")
        if len(reached) == size:
            return found


def sign_patterns(differences: Sequence[Index], formulas: Iterable[Formula]) -> tuple[Signs, ...]:
    """The signs that `differences` take together, where `formulas` hold."""
    unknowns = [Variable("difference") for _ in differences]
    text = set_text(all_of([*map(equal, differences, unknowns), *formulas]), unknowns)
    return _ask(_leading_signs, text, len(unknowns))


def projection(formulas: Iterable[Formula], unknowns: Sequence[Leaf]) -> list[list[Index]]:
    """Cases without `unknowns`, of which one holds just if some unknowns satisfy all `formulas`."""
    text, coordinates = set_text_and_coordinates(all_of(formulas), unknowns)
    places, cases = _ask(_without_leading, text, len(unknowns))
    meanings = dict(zip(places, map(Index.of, coordinates[len(unknowns) :]), strict=True))
    return [[index.substitute(meanings) for index in case] for case in cases]


def _ask(question: Callable[..., Answer], text: str, *arguments: int) -> Answer:
    answer: Answer | None = _answer(question, text, *arguments)
    if answer is None:
        raise TooComplexError
    return answer


@lru_cache(maxsize=16384)
def _answer(question: Callable[..., Any], text: str, *arguments: int) -> Any:
    """None if there is no answer, which is then remembered too."""
    import islpy

    context = load_isl()
    context.reset_operations()
    try:
        return question(islpy.Set(text, context), *arguments)
    except islpy.Error:
        return None


@cache
def load_isl() -> islpy.Context:
    """It takes long to import."""
    import islpy

    context = islpy.Context()
    context.set_max_operations(_MOST_OPERATIONS)
    return context


def _is_empty(points: islpy.Set) -> bool:
    return bool(points.is_empty())


def _without_leading(points: islpy.Set, count: int) -> tuple[list[Variable], list[list[Index]]]:
    """A variable for each of the other coordinates, and the cases that they must meet."""
    from islpy import dim_type

    points = points.project_out(dim_type.set, 0, count).coalesce().compute_divs()
    places = [Variable("coordinate") for _ in range(points.dim(dim_type.set))]

    def read(rational: islpy.Aff) -> Index:
        whole = rational.scale_val(denominator := rational.get_denominator_val())
        total = Index(whole.get_constant_val().to_python())
        for number, place in enumerate(places):
            total += Index.of(place) * whole.get_coefficient_val(dim_type.in_, number).to_python()
        for number in range(whole.dim(dim_type.div)):
            if factor := whole.get_coefficient_val(dim_type.div, number).to_python():
                total += read(whole.get_div(number)) * factor
        return total // denominator.to_python()

    return places, [
        [
            read(row.get_aff()) * sign
            for row in case.get_constraints()
            for sign in (1, -1)[: 1 + row.is_equality()]
        ]
        for case in points.get_basic_sets()
    ]


def _leading_signs(points: islpy.Set, count: int) -> tuple[Signs, ...]:
    from islpy import Val, dim_type

    def split(points: islpy.Set, position: int) -> tuple[Signs, ...]:
        if points.is_empty():
            return ()
        if position == count:
            return ((),)
        dimension = (dim_type.set, position)
        parts = {
            NEGATIVE: points.upper_bound_val(*dimension, Val.negone(load_isl())),
            EQUAL: points.fix_val(*dimension, Val.zero(load_isl())),
            POSITIVE: points.lower_bound_val(*dimension, Val.one(load_isl())),
        }
        leading: dict[Signs, int] = {}
        for sign, part in parts.items():
            for rest in split(part, position + 1):
                leading[rest] = leading.get(rest, 0) | sign
        return tuple((signs, *rest) for rest, signs in leading.items())

    return split(points.project_out(dim_type.set, count, points.dim(dim_type.set) - count), 0)
