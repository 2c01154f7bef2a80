"""Writes a loop nest over whole arrays as `linalg.generic`, if that says the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import ONE, ZERO, Index, IndexReader
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.build.indices import emit_all
from pyopt.dialects import linalg, memref, scf
from pyopt.ir import AffineMap, Builder, Operation, Pure, Value


class _Window(NamedTuple):
    """A view, and the loop that runs along each of its dimensions."""

    buffer: Value
    offsets: tuple[Index, ...]
    steps: tuple[Index, ...]
    loops: tuple[int | None, ...]  # None for a dimension of the buffer that the view lacks

    def view(self, b: Builder, reader: IndexReader, trips: Sequence[Index]) -> Value:
        sizes = [ONE if loop is None else trips[loop] for loop in self.loops]
        own = [reader.size(self.buffer, dim) for dim in range(len(sizes))]
        dropped = [dim for dim, loop in enumerate(self.loops) if loop is None]
        if sizes == own and not dropped and {*self.offsets} <= {ZERO} and {*self.steps} <= {ONE}:
            return self.buffer
        offsets, lengths, steps = (emit_all(b, part) for part in (self.offsets, sizes, self.steps))
        return b.value(memref.SubViewOp(self.buffer, offsets, lengths, steps, dropped))


def _window(
    access: memref.LoadOp | memref.StoreOp, nest: Sequence[scf.ForOp], reader: IndexReader
) -> _Window | None:
    offsets, steps, loops = [], [], []
    for index in map(reader.read, access.indices):
        moving = [n for n, loop in enumerate(nest) if loop.induction_var in index.leaves()]
        step = index.coefficient(nest[moving[0]].induction_var) if moving else 1
        if step is None or len(moving) > 1 or (moving and moving[0] in loops):
            return None
        offset = index - Index.of(nest[moving[0]].induction_var) * step if moving else index
        if any(map(nest[0].defines_inside, offset.values)) or (offset.static or 0) < 0:
            return None
        offsets.append(offset)
        steps.append(Index(step))
        loops.append(moving[0] if moving else None)
    return _Window(access.memref, tuple(offsets), tuple(steps), tuple(loops))


def raise_to_linalg(outermost: Operation, reader: IndexReader, aliases: Aliases) -> None:
    nest = outermost.find(scf.ForOp)
    store = nest[-1].body.terminator.prev
    loads = [op for op in nest[-1].body.ops if isinstance(op, memref.LoadOp)]
    others = [op for op in outermost.walk() if op not in (*nest, *loads, store)]
    if not isinstance(store, memref.StoreOp) or not all(isinstance(op, Pure) for op in others):
        return
    if any(loop.results for loop in nest) or not (output := _window(store, nest, reader)):
        return
    windows = {load: _window(load, nest, reader) for load in loads}
    inputs = list(dict.fromkeys(w for w in windows.values() if w and w != output))
    operands = [*inputs, output]
    if None in windows.values() or any(aliases.may_alias(w.buffer, output.buffer) for w in inputs):
        return
    if len({loop for window in operands for loop in window.loops} - {None}) < len(nest):
        return
    b, trips = Builder.before(outermost), [reader.read(loop.upper_bound) for loop in nest]
    *ins, out = (window.view(b, reader, trips) for window in operands)
    maps = [
        AffineMap.projection(len(nest), [n for n in w.loops if n is not None]) for w in operands
    ]
    kinds = [linalg.PARALLEL if n in output.loops else linalg.REDUCTION for n in range(len(nest))]
    generic = b.insert(linalg.GenericOp(ins, [out], maps, kinds))
    body = b.at(generic.body)
    copies: dict[Value, Value] = {
        loop.induction_var: body.value(linalg.IndexOp(n)) for n, loop in enumerate(nest)
    }
    for load, window in windows.items():
        assert window is not None
        copies[load.result] = generic.body.arguments[operands.index(window)]
    for op in others:
        if not isinstance(op, scf.YieldOp):
            body.clone(op, copies)
    body.insert(linalg.YieldOp([copies.get(store.value, store.value)]))
    outermost.erase()
