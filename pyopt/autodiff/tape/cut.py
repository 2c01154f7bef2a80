"""Minimum cuts, by Dinic's algorithm."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from itertools import pairwise


class Network:
    def __init__(self) -> None:
        self._residual: dict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def connect(self, tail: Hashable, head: Hashable, capacity: float) -> None:
        self._residual[tail][head] = self._residual[tail].get(head, 0) + capacity
        self._residual[head].setdefault(tail, 0)

    def source_side(self, source: Hashable, sink: Hashable) -> set[Hashable]:
        """The smallest source side of a minimum cut. Some cut must be finite."""
        while sink in (levels := self._levels(source)):
            self._saturate(source, sink, levels)
        return set(levels)

    def _levels(self, source: Hashable) -> dict[Hashable, int]:
        levels, queue = {source: 0}, [source]
        for node in queue:  # grows as it goes
            for head, capacity in self._residual[node].items():
                if capacity > 0 and head not in levels:
                    levels[head] = levels[node] + 1
                    queue.append(head)
        return levels

    def _saturate(self, source: Hashable, sink: Hashable, levels: dict[Hashable, int]) -> None:
        """Pushes flow until no shortest path is left."""
        residual = self._residual
        exits = {
            node: [head for head in residual[node] if levels.get(head) == level + 1]
            for node, level in levels.items()
        }
        path = [source]
        while path:
            node = path[-1]
            if node == sink:
                edges = list(pairwise(path))
                flow = min(residual[tail][head] for tail, head in edges)
                for tail, head in edges:
                    residual[tail][head] -= flow
                    residual[head][tail] += flow
                path = [source]
            elif not exits[node]:
                path.pop()
                if path:
                    exits[path[-1]].pop()
            elif residual[node][exits[node][-1]] > 0:
                path.append(exits[node][-1])
            else:
                exits[node].pop()
