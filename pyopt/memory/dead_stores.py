"""The eliminate-dead-stores pass. It knows no dialect, only effects and aliases."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from pyopt.analysis.memory.aliasing import (
    Aliases,
    lies_within,
    must_alias,
    nested_effects,
    underlying,
)
from pyopt.ir import (
    FREE,
    READ,
    WRITE,
    AffineExpr,
    AffineSymbol,
    Asynchronous,
    Block,
    Effect,
    FunctionLike,
    NoEffect,
    Operation,
    Overwrites,
    RecursiveEffects,
    ReturnLike,
    Rewriter,
    StoreLike,
    Terminator,
    Type,
    Value,
    constant_int,
)
from pyopt.ir.declarations.structured import IfLike, SelectsRegion
from pyopt.ir.nesting import nested_ops
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

# Only the nearest overwrites are remembered, which keeps the pass linear.
_MOST_OVERWRITES = 64
_SHARED = 1  # the bit below those of the roots

# Which part of a memref is overwritten: what a store of that type at those indices fills, "view"
# for all its elements, or "buffer" for all that lies behind it.
Extent = tuple[tuple[AffineExpr, ...], Type] | str
Overwrite = tuple[Value, Extent]


@register_pass("eliminate-dead-stores")
def eliminate_dead_stores(root: Operation, options: CompileOptions) -> None:
    """Erase stores, copies and fills whose values nothing can read."""
    for function in root.find(FunctionLike):
        _Sweep().sweep_function(function)


class _Future:
    """What happens to memory after some point."""

    def __init__(self, read_roots: int = 0, overwrites: Iterable[Overwrite] = ()) -> None:
        self.read_roots = read_roots  # a bit for each local buffer that may yet be read
        self.overwrites = list(overwrites)  # each certainly comes before any read of its part

    def copy(self) -> _Future:
        return _Future(self.read_roots, self.overwrites)

    def note_overwrite(self, memref: Value, extent: Extent) -> None:
        self.overwrites = [*self.overwrites[1 - _MOST_OVERWRITES :], (memref, extent)]


class _Sweep:
    """Goes through one function backwards."""

    def __init__(self) -> None:
        self._aliases = Aliases()
        self._bits: dict[Value, int] = {}
        self._symbols: dict[Value, AffineSymbol] = {}
        self._reach = cache(self._reach_of)
        self._position = cache(self._position_of)
        self._reads = cache(self._reads_in)

    def sweep_function(self, function: FunctionLike) -> None:
        anywhere = _Future()  # after a branch, any block may run
        if len(function.body.blocks) > 1:
            self._note_reads(function, anywhere)
        for block in function.body.blocks:
            returns = isinstance(block.last, ReturnLike)
            self._sweep_block(block, _Future() if returns else anywhere.copy())

    def _sweep_block(self, block: Block, future: _Future) -> _Future:
        for op in reversed(block.ops):
            if isinstance(op, NoEffect) and not op.regions:
                continue
            if self._is_dead(op, future):
                if isinstance(op, Asynchronous):
                    op.erase_keeping_order(Rewriter.before(op))
                else:
                    op.erase()
            elif isinstance(op, SelectsRegion) and all(len(r.blocks) <= 1 for r in op.regions):
                future = self._sweep_branches(op, future)
            else:
                if isinstance(op, RecursiveEffects):
                    self._sweep_repeated(op, future)
                self._note_overwrites(op, future)
                self._note_reads(op, future)
        return future

    def _sweep_branches(self, op: SelectsRegion, after: _Future) -> _Future:
        paths = [self._sweep_block(b, after.copy()) for r in op.regions for b in r.blocks]
        if isinstance(op, IfLike) and op.else_block is None:
            paths.append(after)
        before = paths[0]
        for path in paths[1:]:
            before.read_roots |= path.read_roots
            shared = set(path.overwrites)
            before.overwrites = [each for each in before.overwrites if each in shared]
        return before

    def _sweep_repeated(self, op: Operation, after: _Future) -> None:
        again = after.copy()
        self._note_reads(op, again)
        for region in op.regions:
            for block in region.blocks:
                future = again.copy()
                if len(region.blocks) == 1:
                    future.read_roots &= ~self._confined_roots(block)
                self._sweep_block(block, future)

    def _confined_roots(self, block: Block) -> int:
        """The buffers that are made anew each time `block` runs, and end with it."""
        confined = 0
        for root in (result for op in block.ops for result in op.results if result in self._bits):
            if all(underlying(view) is root for view in self._aliases.views(root)):
                confined |= self._bits[root]
        return confined

    def _is_dead(self, op: Operation, future: _Future) -> bool:
        if isinstance(op, Terminator) or not (op.is_unused or isinstance(op, Asynchronous)):
            return False
        if not any(effect.kind is WRITE for effect in op.effects()):
            return False
        return all(
            kind is WRITE and value is not None and self._is_unseen(op, value, future)
            for kind, value in nested_effects(op)
            if kind is not READ
        )

    def _is_unseen(self, op: Operation, memref: Value, future: _Future) -> bool:
        """Whether nothing reads what `op` writes to `memref`."""
        if self._aliases.is_local(memref) and not self._root_bits(memref) & future.read_roots:
            return True
        reach = self._reach(memref)
        for later, extent in future.overwrites:
            if not self._reach(later) & reach:
                continue
            if extent == "buffer":
                is_covered = underlying(memref) is later
            elif extent == "view":
                is_covered = lies_within(memref, later)
            else:
                is_covered = extent == self._position(op) and must_alias(memref, later)
            if is_covered:
                return True
        return False

    def _note_overwrites(self, op: Operation, future: _Future) -> None:
        if isinstance(op, StoreLike) and (position := self._position(op)):
            future.note_overwrite(op.accessed_memref, position)
        for memref in op.overwritten if isinstance(op, Overwrites) else ():
            future.note_overwrite(memref, "view")
        for kind, value in op.effects():
            if kind is FREE and value is not None:
                future.note_overwrite(underlying(value), "buffer")

    def _reads_in(self, op: Operation) -> tuple[set[Effect], int]:
        """Those of `op` and of the ops in it, and the bits of their roots."""
        reads = {effect for effect in op.effects() if effect.kind is READ}
        roots = 0
        for read in reads:
            roots |= 0 if read.value is None else self._root_bits(read.value)
        for nested in nested_ops(op) if op.regions else ():
            if isinstance(nested, NoEffect) and not nested.regions:
                continue
            more, bits = self._reads(nested)
            reads |= more
            roots |= bits
        return reads, roots

    def _note_reads(self, op: Operation, future: _Future) -> None:
        reads, roots = self._reads(op)
        if not reads:
            return
        future.read_roots |= roots
        roots |= _SHARED
        future.overwrites = [
            each
            for each in future.overwrites
            if not self._reach(each[0]) & roots
            or not any(self._aliases.may_affect(read, each[0]) for read in reads)
        ]

    def _reach_of(self, memref: Value) -> int:
        """The bits of its roots, and `_SHARED` unless only views of those roots may alias it."""
        return self._root_bits(memref) | _SHARED * self._aliases.may_affect(Effect(READ), memref)

    def _root_bits(self, memref: Value) -> int:
        roots = self._aliases.roots(memref)
        return sum(self._bits.setdefault(root, 2 << len(self._bits)) for root in roots)

    def _position_of(self, store: Operation) -> Extent | None:
        if not isinstance(store, StoreLike):
            return None
        map_, operands = store.access
        inputs = [
            self._symbols.setdefault(operand, AffineSymbol(len(self._symbols)))
            if (known := constant_int(operand)) is None
            else known
            for operand in operands
        ]
        return map_.apply(inputs), store.stored_value.type
