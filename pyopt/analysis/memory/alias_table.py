"""Finds what may alias a memref without asking about each of the others."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from pyopt.analysis.memory.aliasing import Aliases, Origin
from pyopt.ir import READ, Effect, Value

Item = TypeVar("Item")

_SHARED, _EXPOSED, _UNKNOWN = "arguments and globals", "within reach of other code", "unknown"


class AliasTable(Generic[Item]):
    """Items filed under memrefs. None stands for any memory that other code can reach."""

    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self.items: dict[Value | None, list[Item]] = {}
        self._shelves: dict[Hashable, dict[Value | None, None]] = {}

    def add(self, memref: Value | None, item: Item) -> None:
        if memref not in self.items:
            for key in self._keys(memref, if_exposed=_EXPOSED, if_unknown=_UNKNOWN):
                self._shelves.setdefault(key, {})[memref] = None
        self.items.setdefault(memref, []).append(item)

    def aliases_of(self, memref: Value | None) -> Iterator[Value | None]:
        """The memrefs in the table that may share memory with `memref`."""
        seen = set[Value | None]()
        for key in self._keys(memref, if_exposed=_UNKNOWN, if_unknown=_EXPOSED):
            for other in self._shelves.get(key, ()):
                if other not in seen and self._aliases.may_share(memref, other):
                    yield other
                seen.add(other)

    def take(self, memref: Value | None) -> list[Item]:
        """Removes and gives the items of all that may share memory with `memref`."""
        taken = []
        for other in list(self.aliases_of(memref)):
            taken += self.items.pop(other)
            for key in self._keys(other, if_exposed=_EXPOSED, if_unknown=_UNKNOWN):
                del self._shelves[key][other]
        return taken

    def _keys(self, memref: Value | None, if_exposed: str, if_unknown: str) -> list[Hashable]:
        if memref is None:
            return [if_exposed, if_unknown]
        keys: list[Hashable] = []
        for root, origin in self._aliases.roots(memref).items():
            is_shared = origin in (Origin.ARGUMENT, Origin.GLOBAL)
            keys.append(if_unknown if origin is Origin.UNKNOWN else _SHARED if is_shared else root)
        if self._aliases.may_affect(Effect(READ), memref):
            keys.append(if_exposed)
        return list(dict.fromkeys(keys or [memref]))
