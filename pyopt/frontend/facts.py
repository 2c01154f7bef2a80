"""What is known of the integers at a place in the function that is being written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pyopt.analysis.index import Index, IndexReader, Leaf, Size
from pyopt.analysis.index.limits import Limits, is_at_most
from pyopt.analysis.index.reader import LARGEST_COUNT, nesting_of
from pyopt.ir import Block, ShapedType, Value

_MOST_FACTS = 12  # that are tried for one question, the latest first


class Facts(IndexReader):
    """A fact holds in the rest of its block, and in the blocks within that."""

    def __init__(self) -> None:
        super().__init__()
        self._natural: dict[Block, list[Index]] = defaultdict(list)
        self._replaced: dict[Block, list[dict[Leaf, Index]]] = defaultdict(list)
        # What is natural where a boolean is false, and where it is true.
        self.implied: dict[Value, tuple[list[Index], list[Index]]] = defaultdict(lambda: ([], []))

    def size(self, array: Value, dim: int) -> Index:
        """It is not traced, since that could lead into a loop that is not yet whole."""
        size = array.type_as(ShapedType).shape[dim]
        return Index.of(Size(array, dim) if size is None else size)

    def equate(self, value: Value, index: Index) -> None:
        self._known[value] = index

    def limit(self, value: Value, low: Index, high: Index | None = None) -> None:
        """Makes `value` a leaf that lies between these, inclusive."""
        self._known[value] = Index.of(value)
        self._ranges[value] = Limits(low, high or Index(2**63 - 1), nesting_of(value))

    def limit_size(self, size: Size, least: int) -> None:
        self._ranges[size] = Limits(Index(least), Index(LARGEST_COUNT))

    def assume_natural(self, block: Block, indices: Iterable[Index]) -> None:
        self._natural[block] += (index for index in indices if index.terms)

    def assume_zero(self, block: Block, index: Index) -> None:
        self.assume_natural(block, [index, -index])
        index = self._normal(block, index)
        for leaf in reversed(list(index.leaves())):
            if (factor := index.coefficient(leaf)) in (1, -1):
                self._replaced[block].append({leaf: Index.of(leaf) - index * factor})
                return

    def count_in(self, block: Block) -> tuple[int, int]:
        return len(self._natural[block]), len(self._replaced[block])

    def forget_since(self, block: Block, count: tuple[int, int]) -> None:
        del self._natural[block][count[0] :], self._replaced[block][count[1] :]

    def is_natural(self, block: Block, index: Index) -> bool:
        if not index.terms:
            return index.constant >= 0
        facts = (fact for outer in _outwards(block) for fact in reversed(self._natural[outer]))
        related = [fact for fact in facts if not fact.leaves().isdisjoint(index.leaves())]
        rests = (index, *(index - fact for fact in related[:_MOST_FACTS]))
        return any(is_at_most(-rest, 0, self.range) for rest in rests)

    def is_zero(self, block: Block, index: Index) -> bool:
        if (number := self._normal(block, index).static) is not None:
            return number == 0
        return self.is_natural(block, index) and self.is_natural(block, -index)

    def _normal(self, block: Block, index: Index) -> Index:
        for outer in reversed(list(_outwards(block))):
            for replacement in self._replaced[outer]:
                index = index.substitute(replacement)
        return index


def _outwards(block: Block | None) -> Iterator[Block]:
    while block is not None:
        yield block
        block = block.parent_op.parent if block.parent_op else None


def is_known_in(block: Block, index: Index) -> bool:
    """Whether `index`, which may come from within `block`, can be computed there."""
    may_trap = any(term.may_trap for term in index.nonlinear_terms())
    return not may_trap and {value.block for value in index.values} <= set(_outwards(block))
