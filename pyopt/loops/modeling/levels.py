"""A loop as the cost model sees it, so that a schedule can be weighed without being built."""

from __future__ import annotations

from math import ceil

from pyopt.analysis.index import Variable


class Level:
    __slots__ = ("index", "is_exact", "iterations", "lanes", "size", "trip", "unroll")

    def __init__(self, index: Variable, trip: float, is_exact: bool) -> None:
        self.index = index
        self.trip = trip
        self.is_exact = is_exact  # whether the trip count is known, or a guess
        self.lanes = self.unroll = self.size = 1
        self.iterations = trip  # of the unrolled body; one of the remainder counts as part of one

    def marked(self, lanes: int, unroll: int, can_mask: bool = True) -> Level:
        level, trip, size = Level(self.index, self.trip, self.is_exact), self.trip, lanes * unroll
        level.lanes, level.unroll, level.size = lanes, unroll, size
        step, weight = lanes if can_mask else 1, min(1, 1.6 / unroll)
        if lanes == 1:
            level.iterations = (
                ceil(trip / size) if self.is_exact else (trip + (size - 1) / 2) / size
            )
        elif self.is_exact:
            level.iterations = trip // size + ceil(trip % size / step) * weight
        else:
            level.iterations = trip / size + ((size / step + 1) * weight - 1) / 2
        return level
