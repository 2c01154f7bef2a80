"""Guesses at the sizes that are known only at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.analysis.index import Index, Nonlinear, Variable
from pyopt.loops.analysis.dependences import references
from pyopt.loops.ir import Loop, Node, loops_of

# An array worth optimizing for has some 100,000 elements, however many dimensions share them.
_EXTENT_BY_RANK = (4096, 4096, 512, 96, 32)
_WINDOW = 6  # the inner index of a subscript such as `i + p`
_UNRELATED = 256


class Sizes:
    def __init__(self, nest: Node) -> None:
        self._symbols: dict[Variable, float] = {}
        for reference in references(nest):
            array, loops = reference.access.array, loops_of(reference.path)
            extent = _EXTENT_BY_RANK[min(len(array.shape), len(_EXTENT_BY_RANK) - 1)]
            for subscript in filter(None, reference.access.indices if array.source else ()):
                added = [loop for loop in loops if subscript.coefficient(loop.index)]
                for position, loop in enumerate(added):
                    is_window = position > 0 and loop.lower.static is not None
                    is_window &= all(v.kind == "symbol" for v in loop.upper.variables)
                    for symbol in loop.upper.variables - loop.lower.variables:
                        guess = _WINDOW if is_window else extent
                        self._symbols[symbol] = min(self._symbols.get(symbol, guess), guess)

    def of(self, size: Index) -> float:
        return size.estimate(lambda symbol: self._symbols.get(symbol, _UNRELATED))

    def trips(self, loops: Sequence[Loop]) -> list[float]:
        """The mean trip count of each of some nested loops."""
        middles: dict[Variable, float] = {}

        def value_of(variable: Variable) -> float:
            return middles.get(variable, self._symbols.get(variable, _UNRELATED))

        trips = []
        for loop in loops:
            lower = loop.lower.estimate(value_of)
            trip = loop.upper.estimate(value_of) - lower
            if loop.index.kind == "tile":
                trip = _tiles(loop.upper, value_of) - lower
            elif trip < 1 and (loop.upper - loop.lower).terms:
                trip = _UNRELATED / 4
            trips.append(max(trip, 1))
            middles[loop.index] = lower + (trips[-1] - 1) / 2
        return trips


def _tiles(count: Index, value_of: Callable[[Variable], float]) -> float:
    """A number of tiles in which the last counts by how full it is."""
    total = float(count.constant)
    for atom, factor in count.terms.items():
        if isinstance(atom, Nonlinear) and atom.operator == "floordiv" and atom.divisor:
            total += (
                factor * (atom.operands[0].estimate(value_of) + 1 - atom.divisor) / atom.divisor
            )
        else:
            total += factor * Index.of(atom).estimate(value_of)
    return total
