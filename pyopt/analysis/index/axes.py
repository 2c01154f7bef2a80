"""The counter of a loop and the values that it takes."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.analysis.index.algebra import Index, maximum
from pyopt.ir import Value


class Axis(NamedTuple):
    """A counter that runs from `first` to below `end`."""

    counter: Value
    first: Index
    end: Index
    step: Index
    # If false, the loop compares without sign and a bound may look negative, which says nothing.
    is_exact: bool = True

    @property
    def trips(self) -> Index:
        return maximum((self.end - self.first).ceildiv(self.step), 0)

    @property
    def ordinal(self) -> Index:
        """How many iterations precede the current one."""
        return (Index.of(self.counter) - self.first) // self.step

    def at(self, ordinal: Index) -> Index:
        return self.first + ordinal * self.step

    def mirrored(self, counter: Value) -> Index:
        """What is as far from the last value as `counter` is from the first."""
        last = self.at((self.end - self.first - 1) // self.step)
        return self.first + last - Index.of(counter)
