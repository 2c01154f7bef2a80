"""Emits one kernel as a `gpu.launch`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt.dialects import arith, gpu, memref, scf
from pyopt.gpu.building import compare, compute, counted_loop, digits, product, times_plus, when
from pyopt.gpu.offload.planning import Kernel
from pyopt.gpu.offload.residence import Residence, large_locals, symbol_for
from pyopt.gpu.offload.sums import PartialSum, SharedSums
from pyopt.ir import I64, INDEX, Block, Builder, Mixed, Rewriter, Value, constant_int
from pyopt.loops import emit
from pyopt.loops.codegen.values import Values
from pyopt.loops.ir import (
    ZERO,
    Affine,
    Invariant,
    Loop,
    Node,
    Rewrite,
    Statement,
    Variable,
    greatest,
    scope,
)
from pyopt.loops.transforms.distribution import undeclared

_THREADS = 256  # in a block
_MOST_BLOCKS = 2**20
# Enough to fill any device, for kernels in which each block or thread has a cost of its own.
_MOST_COSTLY_BLOCKS = 2**11

Bindings = Mapping[Variable, Affine]  # of the indices of the loops that the host runs


def launch_serial(b: Builder, memory: Residence, node: Node, bindings: Bindings) -> None:
    """One thread runs `node`, so that its data need not leave the device."""
    launch, body = _start(b, memory, 1, 1)
    emit(body, node.rewritten(memory.rewrite(bindings)))
    _finish(launch)


def launch_parallel(b: Builder, memory: Residence, kernel: Kernel, bindings: Bindings) -> None:
    rows, lanes = _Box(b, kernel.rows, bindings), _Box(b, kernel.lanes, bindings)
    scratch = large_locals(kernel.body)
    if kernel.rows:  # no block at all for empty rows, whose totals may have no element to go to
        wanted = compute(b, arith.MulIOp, rows.count, compute(b, arith.MinSIOp, lanes.count, 1))
    else:
        wanted = compute(b, arith.CeilDivSIOp, lanes.count, _THREADS)
    is_costly = scratch or (kernel.contested and not kernel.rows)
    blocks = compute(b, arith.MinSIOp, wanted, _MOST_COSTLY_BLOCKS if is_costly else _MOST_BLOCKS)
    threads = compute(b, arith.MulIOp, blocks, _THREADS)
    with memory.copies_for_threads(b, scratch, threads) as own_copies:
        launch, body = _start(b, memory, blocks, _THREADS)
        block, thread = launch.block_ids[0], launch.thread_ids[0]
        number = times_plus(body, block, _THREADS, thread)
        own = {a: (copy, (), [symbol_for(number)]) for a, copy in own_copies.items()}
        kernel = kernel._replace(body=undeclared(kernel.body, scratch))
        sums = SharedSums(kernel, memory.rewrite({}))
        sums.body = sums.body.rewritten(Rewrite(arrays=own))
        if kernel.rows:
            each_row = counted_loop(body, block, rows.count, blocks)
            body = body.at(each_row.body)
            bindings = {**bindings, **rows.point(body, each_row.induction_var)}
            _run_lanes(body, memory, sums, lanes, (thread, _THREADS), bindings)
            body.insert(scf.YieldOp())
        else:
            _run_lanes(body, memory, sums, lanes, (number, threads), bindings)
        sums.make_atomic()
        _finish(launch)


class _Box:
    """The points of some nested loops, numbered from zero."""

    def __init__(self, b: Builder, loops: Sequence[Loop], bindings: Bindings) -> None:
        self._loops = [loop.with_header(Rewrite(bindings)) for loop in loops]
        values = Values(b)
        self._sizes = [values.index(greatest([o.upper - o.lower, ZERO])) for o in self._loops]
        self.count = product(b, self._sizes)

    def point(self, b: Builder, number: Value) -> Bindings:
        steps = zip(self._loops, digits(b, number, self._sizes), strict=True)
        return {loop.index: loop.lower + symbol_for(step) for loop, step in steps}


def _run_lanes(
    b: Builder,
    memory: Residence,
    sums: SharedSums,
    lanes: _Box,
    share: tuple[Value, Mixed],
    bindings: Bindings,
) -> None:
    """`share` is the thread's first point, and the distance to its next one."""
    partial = list(sums.partial.values())
    identities = [b.value(arith.ConstantOp(p.reduction.identity.value)) for p in partial]
    loop = counted_loop(b, share[0], lanes.count, share[1], identities)
    body, registers = b.at(loop.body), [p.register[()] for p in partial]
    so_far = map(Statement, ["resume"] * len(partial), registers, map(Invariant, loop.iter_args))
    here = memory.rewrite({**bindings, **lanes.point(body, loop.induction_var)})
    body.insert(scf.YieldOp(emit(body, scope([*so_far, sums.body.rewritten(here)]), registers)))
    if partial:
        totals = [_block_total(b, p, own) for p, own in zip(partial, loop.results, strict=True)]
        with when(b, compare(b, "eq", b.value(gpu.ThreadIdOp("x")), 0)) as first:
            emit(first, scope(map(sums.add_total, partial, totals)).rewritten(Rewrite(bindings)))


def _block_total(b: Builder, partial: PartialSum, own: Value) -> Value:
    """Indices reduce as 64-bit integers, since `gpu.all_reduce` takes none."""
    is_index = own.type is INDEX
    op = b.insert(gpu.AllReduceOp(None, b.value(arith.IndexCastOp(own, I64)) if is_index else own))
    op.uniform = True
    body = b.at(op.body.add(Block([op.result.type] * 2)))
    combiner = partial.reduction.operator._replace(type=op.result.type)
    body.insert(gpu.YieldOp([Values(body).apply(combiner, *op.body.entry.arguments)]))
    return b.value(arith.IndexCastOp(op.result, INDEX)) if is_index else op.result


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
        known = arith.index_value(host, memref.size_of(host, size.source, axis))
        Rewriter.before(size).replace(size, known)
