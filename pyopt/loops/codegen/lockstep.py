"""Spells out vectorized and unrolled loops as loops with larger steps, and their remainders."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pyopt.analysis.index import ZERO, Index, maximum, minimum
from pyopt.loops.analysis.windows import is_read_only_at_ends, windows_of
from pyopt.loops.codegen.copies import Copies
from pyopt.loops.codegen.relaying import relay
from pyopt.loops.codegen.remainders import (
    can_mask,
    can_repeat,
    interior_of,
    is_cheap_in_scalars,
    is_one_wide_vector,
    is_slowed_by_padding,
    iterations_to_align,
)
from pyopt.loops.codegen.sliding import slide
from pyopt.loops.ir import Container, Guard, Loop, Node, Rewrite, Statement, scope
from pyopt.loops.transforms.tiling import tile_range

_NOTHING = Guard()


def expand_lockstep(node: Node, parent: Container = _NOTHING) -> Node:
    """A nest without marks for lanes or unrolling, in which a lane variable makes vectors."""
    if isinstance(node, Statement):
        return node
    if isinstance(node, Loop) and node.block_size > 1:
        node = _Range(node, parent).expanded()
    elif isinstance(node, Loop) and node.is_carrying:
        node = relay(node)
    return node.with_body(expand_lockstep(child, node) for child in node.body)


class _Range:
    """Cuts the range of a loop into blocks, and the ends that fill no block."""

    def __init__(self, whole: Loop, parent: Container, may_pad: bool = True) -> None:
        self.whole = whole
        self.parent = parent
        self.loop = interior_of(whole) if whole.lanes > 1 else whole
        self.lanes = whole.lanes
        self.copies = Copies(self.loop, may_pad)

    def expanded(self) -> Guard:
        loop = self.loop
        parts: Iterable[Node]
        if self.copies.is_padded:
            parts = self._with_padded_end()
        elif self.lanes == 1 or loop is not self.whole or not can_mask(loop):
            parts = self._with_scalar_ends()
        elif not is_cheap_in_scalars(loop) or _is_one_panel(loop):
            parts = self._with_masked_end()
        else:
            parts = self._with_repeats() if can_repeat(loop) else self._with_scalar_ends()
        return self.copies.with_partial_sums(parts)

    def _with_padded_end(self) -> Iterator[Node]:
        loop, start = self.loop, self.loop.lower
        if is_slowed_by_padding(loop):
            start += maximum(loop.upper - start, ZERO) // loop.unroll * loop.unroll
            yield _Range(loop, self.parent, may_pad=False)._in_blocks(
                loop.unroll, loop.lower, start
            )
        yield self._in_blocks(loop.unroll, start, loop.upper)

    def _with_scalar_ends(self) -> Iterator[Node]:
        loop, whole = self.loop, self.whole
        start = loop.lower + iterations_to_align(loop)
        if start != whole.lower:
            yield self._in_scalars(whole.lower, minimum(start, whole.upper))
        has_single_vectors = self.lanes > 1 and (loop is not whole or is_cheap_in_scalars(loop))
        blocks, stop = self._blocks_from(start, has_single_vectors)
        yield from blocks
        yield self._in_scalars(stop, whole.upper)

    def _with_masked_end(self) -> Iterator[Node]:
        loop = self.loop
        if loop.most_trips > loop.block_size:
            blocks, stop = self._blocks_from(loop.lower, has_single_vectors=False)
            yield from (*blocks, self._masked(stop))
            return
        # There is one block at most, and a branch costs LLVM far less time than a loop does.
        surplus = loop.upper - loop.lower - loop.block_size
        if loop.most_trips == loop.block_size:
            yield self._once(loop.lower, loop.unroll, surplus)
        if surplus != ZERO:
            yield Guard((-surplus - 1,)).with_body([self._masked(loop.lower)])

    def _with_repeats(self) -> Iterator[Node]:
        """The first and the last vector overlap their neighbours."""
        loop, lanes = self.loop, self.lanes
        surplus, gap = loop.upper - loop.lower - lanes, iterations_to_align(loop)
        blocks, stop = self._blocks_from(loop.lower + gap, has_single_vectors=True)
        if gap:
            yield self._once(loop.lower, 1, surplus)
        yield from blocks
        yield self._once(loop.upper - lanes, 1, surplus, loop.upper - stop - 1)
        few = self._in_scalars(loop.lower, minimum(loop.upper, loop.lower + (lanes - 1)))
        yield _guarded(Guard((-surplus - 1,)).with_body([few]))

    def _blocks_from(self, start: Index, has_single_vectors: bool) -> tuple[list[Node], Index]:
        """Whole blocks and then perhaps whole vectors, with the index at which they stop."""
        count, unroll = maximum(self.loop.upper - start, ZERO), self.loop.unroll
        parts, first = [], start
        for copies in (unroll, 1) if has_single_vectors and unroll > 1 else (unroll,):
            stop = first + count // (copies * self.lanes) * (copies * self.lanes)
            parts.append(self._in_blocks(copies, start, stop))
            start = stop
        return parts, start

    def _in_blocks(self, copies: int, start: Index, stop: Index) -> Node:
        plain = replace(self.loop, lanes=1, unroll=1, step=Index.of(copies * self.lanes))
        if copies > 1 and self.lanes > 1 and is_one_wide_vector(self.loop):
            wide = Copies(replace(self.loop, lanes=copies * self.lanes, unroll=1))
            return wide.with_partial_sums([wide.body(plain, [0]).between([start], [stop])])
        blocks = self.copies.body(plain, range(copies)).between([start], [stop])
        if blocks.most_trips <= 0:
            return _NOTHING
        if self.lanes == 1 or self.loop.unroll > 1:
            return blocks
        others = scope(node for node in self.parent.body if node is not self.whole)
        expendable = [
            array
            for array, window in windows_of(self.loop).items()
            if array in self.parent.locals and is_read_only_at_ends(window, self.loop, others)
        ]
        return slide(blocks, self.lanes, expendable)

    def _once(self, start: Index, copies: int, *conditions: Index) -> Node:
        block = Guard(conditions, body=self.loop.body, locals=self.loop.locals)
        copied = self.copies.body(block, range(copies))
        return _guarded(copied.rewritten(Rewrite({self.loop.index: start})))

    def _in_scalars(self, start: Index, stop: Index) -> Node:
        scalars = replace(self.whole, lanes=1, unroll=1).between([start], [stop])
        return scalars if scalars.most_trips > 0 else _NOTHING

    def _masked(self, start: Index) -> Node:
        """The iterations from `start` on, which fill no whole block, one vector at a time."""
        loop = self.loop
        is_active = loop.upper - self.copies.offset - loop.index - 1
        rest = replace(loop, lanes=1, unroll=1, step=Index.of(self.lanes))
        rest = rest.between([start], loop.uppers)
        if rest.most_trips <= 0:
            return _NOTHING
        if min(rest.most_trips, loop.block_size) <= self.lanes:
            return self._once(start, 1, is_active)
        return rest.with_body([self._once(Index.of(loop.index), 1, is_active)], ())


def _is_one_panel(loop: Loop) -> bool:
    """Whether it runs over a tile of just one block, so that all runs but the last are whole."""
    return (tile := tile_range(loop)) is not None and tile[1] == loop.block_size


def _guarded(guard: Guard) -> Guard:
    """Nothing, if a condition is known to fail."""
    return _NOTHING if any((c.static or 0) < 0 for c in guard.conditions) else guard
