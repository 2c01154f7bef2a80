"""A loop as the cost model sees it, so that a schedule can be weighed without being built."""

from __future__ import annotations

from math import ceil

from pyopt.loops.ir import Variable


class Level:
    __slots__ = ("index", "is_exact", "iterations", "lanes", "size", "trip", "unroll")

    def __init__(
        self, index: Variable, trip: float, is_exact: bool, lanes: int = 1, unroll: int = 1
    ) -> None:
        self.index = index
        self.trip = trip
        self.is_exact = is_exact  # whether the trip count is known, or a guess
        self.lanes = lanes
        self.unroll = unroll
        self.size = lanes * unroll
        self.iterations = trip if self.size == 1 else self._unrolled_iterations()

    def marked(self, lanes: int, unroll: int) -> Level:
        return Level(self.index, self.trip, self.is_exact, lanes, unroll)

    def _unrolled_iterations(self) -> float:
        """Of the unrolled body. An iteration of the remainder counts as part of one."""
        trip, size = self.trip, self.size
        if self.lanes == 1:
            return ceil(trip / size) if self.is_exact else (trip + (size - 1) / 2) / size
        weight = min(1, 1.6 / self.unroll)
        if self.is_exact:
            return trip // size + ceil(trip % size / self.lanes) * weight
        return trip / size + (self.unroll * weight - 1 + weight) / 2
