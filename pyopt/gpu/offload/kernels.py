"""Emits one kernel as a `gpu.launch`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from pyopt.analysis.index import ZERO, Index, Variable, maximum
from pyopt.build.control import for_range, if_else, if_then
from pyopt.build.scalars import Natural, index_cast
from pyopt.build.threads import digits
from pyopt.dialects import arith, gpu, memref
from pyopt.dialects.arrays import size_of
from pyopt.gpu.offload.planning import GridNest
from pyopt.gpu.offload.residence import Residence, large_locals, symbol_for
from pyopt.gpu.offload.sums import PartialSum, SharedSums
from pyopt.ir import I64, INDEX, Block, Builder, Mixed, Rewriter, Value, constant_int
from pyopt.loops import emit
from pyopt.loops.codegen.values import Values
from pyopt.loops.ir import Container, Invariant, Loop, Node, Rewrite, Statement, scope
from pyopt.loops.transforms.distribution import undeclared

_THREADS = 256  # in a block
# A kernel that reads little keeps the memory busy only with several points in flight per thread.
_POINTS_IN_FLIGHT, _FEW_READS = 4, 3
_MOST_BLOCKS = 2**20
# Enough to fill any device, for kernels in which each block or thread has a cost of its own.
_MOST_COSTLY_BLOCKS = 2**11

Bindings = Mapping[Variable, Index]  # of the indices of the loops that the host runs
Sums = Sequence[Value]  # a thread's partial ones
Visit = Callable[[Builder, Value, Sums], Sums]


def launch_serial(b: Builder, memory: Residence, node: Node, bindings: Bindings) -> None:
    """One thread runs `node`, so that its data need not leave the device."""
    launch, body = _start(b, memory, 1, 1)
    emit(body, node.rewritten(memory.rewrite(bindings)))
    _finish(launch)


def launch_parallel(b: Builder, memory: Residence, kernel: GridNest, bindings: Bindings) -> None:
    rows, lanes = _Box(b, kernel.rows, bindings), _Box(b, kernel.lanes, bindings)
    scratch = large_locals(kernel.body)
    chunk = _THREADS * (_POINTS_IN_FLIGHT if _is_streaming(kernel.body) else 1)
    if kernel.rows:  # no block at all for empty rows, whose totals may have no element to go to
        wanted = Natural(b, lanes.count).minimum(1) * rows.count
    else:
        wanted = Natural(b, lanes.count).ceildiv(chunk)
    is_costly = scratch or (kernel.contested and not kernel.rows)
    blocks = wanted.minimum(_MOST_COSTLY_BLOCKS if is_costly else _MOST_BLOCKS)
    with memory.copies_for_threads(b, scratch, (blocks * _THREADS).value) as own_copies:
        launch, body = _start(b, memory, blocks.value, _THREADS)
        block, thread = Natural(body, launch.block_ids[0]), launch.thread_ids[0]
        number = (block * _THREADS + thread).value
        own = {a: (copy, (), [symbol_for(number)]) for a, copy in own_copies.items()}
        kernel = kernel._replace(body=undeclared(kernel.body, scratch))
        sums = SharedSums(kernel, memory.rewrite({}))
        sums.body = sums.body.rewritten(Rewrite(arrays=own))
        if kernel.rows:
            row = for_range(body, block.value, rows.count, blocks.value)
            bindings = {**bindings, **rows.point(row.b, row.counter)}
            _Share(memory, sums, lanes, bindings, chunk).run(row.b, thread, chunk)
        else:
            first, stride = block * chunk + thread, Natural(body, blocks.value) * chunk
            _Share(memory, sums, lanes, bindings, chunk).run(body, first.value, stride.value)
        sums.make_atomic()
        _finish(launch)


class _Box:
    """The points of some nested loops, numbered from zero."""

    def __init__(self, b: Builder, loops: Sequence[Loop], bindings: Bindings) -> None:
        self._loops = [loop.with_header(Rewrite(bindings)) for loop in loops]
        values = Values(b)
        self._sizes = [values.index(maximum(o.upper - o.lower, ZERO)) for o in self._loops]
        self.count = Natural.product(b, self._sizes).value

    def point(self, b: Builder, number: Value) -> Bindings:
        steps = zip(self._loops, digits(b, number, self._sizes), strict=True)
        return {loop.index: loop.lower + symbol_for(step) for loop, step in steps}


def _is_streaming(body: Node) -> bool:
    reads = {read for statement in body.statements for read in statement.reads if read.variables}
    return isinstance(body, Container) and not body.inner_loops and len(reads) <= _FEW_READS


class _Share(NamedTuple):
    """One thread's share of the points of `lanes`, which its block takes a `chunk` at a time."""

    memory: Residence
    sums: SharedSums
    lanes: _Box
    bindings: Bindings
    chunk: int

    def run(self, b: Builder, first: Value, stride: Mixed) -> None:
        partial = list(self.sums.partial.values())
        identities = [b.value(arith.ConstantOp(p.reduction.identity.value)) for p in partial]
        visit = self._point if self.chunk == _THREADS else self._points_in_chunk
        own = self._loop(b, first, stride, identities, visit)
        if partial:
            totals = [_block_total(b, *pair) for pair in zip(partial, own, strict=True)]
            updates = scope(map(self.sums.add_total, partial, totals))
            is_leader = Natural(b, b.value(gpu.ThreadIdOp("x"))) == 0
            emit(if_then(b, is_leader.value), updates.rewritten(Rewrite(self.bindings)))

    def _loop(self, b: Builder, first: Value, stride: Mixed, so_far: Sums, visit: Visit) -> Sums:
        loop = for_range(b, first, self.lanes.count, stride, so_far)
        return loop.carry_on(visit(loop.b, loop.counter, loop.carried))

    def _points_in_chunk(self, b: Builder, first: Value, so_far: Sums) -> Sums:
        """No branch parts those of a whole chunk, so that their loads can start together."""
        points = [Natural(b, first) + step for step in range(0, self.chunk, _THREADS)]

        def whole(b: Builder) -> Sums:
            return reduce(lambda sums, point: self._point(b, point.value, sums), points, so_far)

        def last(b: Builder) -> Sums:
            return self._loop(b, first, _THREADS, so_far, self._point)

        return if_else(b, (points[-1] < self.lanes.count).value, whole, last)

    def _point(self, b: Builder, number: Value, so_far: Sums) -> Sums:
        registers = [partial.register[()] for partial in self.sums.partial.values()]
        resumed = [
            Statement("resume", r, Invariant(v)) for r, v in zip(registers, so_far, strict=True)
        ]
        here = self.memory.rewrite({**self.bindings, **self.lanes.point(b, number)})
        return emit(b, scope([*resumed, self.sums.body.rewritten(here)]), registers)


def _block_total(b: Builder, partial: PartialSum, own: Value) -> Value:
    """Indices reduce as 64-bit integers, since `gpu.all_reduce` takes none."""
    op = b.insert(gpu.AllReduceOp(None, index_cast(b, own, I64) if own.type is INDEX else own))
    op.uniform = True
    body = b.at(op.body.add(Block([op.result.type] * 2)))
    combiner = partial.reduction.operator._replace(type=op.result.type)
    body.insert(gpu.YieldOp([Values(body).apply(combiner, *op.body.entry.arguments)]))
    return index_cast(b, op.result, own.type)


def _start(
    b: Builder, memory: Residence, blocks: Mixed, threads: int
) -> tuple[gpu.LaunchOp, Builder]:
    grid, block = ([arith.index_value(b, n) for n in (first, 1, 1)] for first in (blocks, threads))
    launch = memory.enqueue(b, gpu.LaunchOp(grid, block, memory.token))
    return launch, b.at(launch.entry)


def _finish(launch: gpu.LaunchOp) -> None:
    Builder(launch.entry, loc=launch.loc).insert(gpu.TerminatorOp())
    host = Builder.before(launch)
    for size in launch.find(memref.DimOp):  # of the host's buffers, which the kernel is not to see
        axis = constant_int(size.index)
        assert axis is not None
        known = arith.index_value(host, size_of(host, size.source, axis))
        Rewriter.before(size).replace(size, known)
