"""Runs an outermost parallel loop on the OpenMP runtime, through the GOMP interface.

The loop becomes a function that runs one of `count` chunks, and a worker that calls it for the
chunks of one thread. The chunks, and the order in which their totals are combined, do not depend
on how many threads the runtime grants, so results reproduce.
"""

from __future__ import annotations

from pyopt.backend.llvm.code import Code, Parts, Range
from pyopt.backend.llvm.values import FALSE, NULL, TRUE, Val, index, int32, poison, struct_of
from pyopt.backend.runtime.arithmetic_checks import with_checked_step
from pyopt.backend.runtime.faults import recovers
from pyopt.backend.runtime.threads.workload import estimate_work
from pyopt.backend.translation.affine_values import trip_count
from pyopt.backend.translation.captures import Captures
from pyopt.backend.translation.parallel import ParallelLoop
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import scf
from pyopt.ir import INDEX, LoopLike, Value
from pyopt.ir.carried import control_operands

_LEAST_WORK = 20_000.0  # operations: a few times what it costs to start and join the threads


def translate_parallel(t: Translator, loop: ParallelLoop) -> Parts:
    loop = loop._replace(ranges=[with_checked_step(t, loop.op, each) for each in loop.ranges])
    dim = _dimension_to_split(t, loop) if t.may_use_threads else None
    if dim is None or _combiners_use_the_trip(loop.op):
        return loop.run_serially(t)
    is_weighed = scf.ParallelOp.WORKERS in loop.op.attributes
    work = _LEAST_WORK if is_weighed else estimate_work(t, loop.op)
    if not isinstance(work, Val) and work < _LEAST_WORK:
        return loop.run_serially(t)
    threads = index(t.options.threads)
    if t.options.threads == 0:
        threads = t.resize(t.library_call("omp_get_max_threads", "i32"), "i64")
    count = t.intrinsic("smin", threads, trip_count(t, loop.ranges[dim]))
    if isinstance(work, Val):
        is_large = t.value("i1", f"freeze {t.compare('oge', work, _LEAST_WORK)}")
        count = t.select(is_large, count, 1)
    count = t.intrinsic("smax", count, index(1))
    with t.stack_scope():
        return _Threaded(t, loop, dim).run(threads, count)


def _dimension_to_split(t: Translator, loop: ParallelLoop) -> int | None:
    """The outermost that may have a trip for each thread, or else the longest."""
    trips = [trip_count(t, counter).number for counter in loop.ranges]
    for dim, count in enumerate(trips):
        if count is None or count >= max(t.options.threads, 2):
            return dim
    longest = max((count or 0 for count in trips), default=0)
    return trips.index(longest) if longest > 1 else None


def _combiners_use_the_trip(op: LoopLike) -> bool:
    """They could then not combine the totals after the loop."""
    combining = op.body.terminator.walk()[1:]
    return any(value.block is op.body for inner in combining for value in inner.operands)


def _is_triangular(op: LoopLike, dim: int) -> bool:
    """Whether exactly one bound of an inner loop follows the counter, so that trips are uneven."""
    moving: set[Value] = {op.induction_vars[dim]}
    for inner in op.walk()[1:]:
        if isinstance(inner, LoopLike):
            bounds = control_operands(inner)
            if sum(bound in moving for bound in bounds) == 1:
                return True
            if not moving.isdisjoint(bounds):
                moving.update(inner.induction_vars)
        elif not moving.isdisjoint(inner.operands) and inner.name != "affine.min":
            moving.update(result for result in inner.results if result.type is INDEX)
    return False


class _Threaded:
    def __init__(self, t: Translator, loop: ParallelLoop, dim: int) -> None:
        self.t = t
        self.loop = loop
        self.dim = dim
        self.chunk_loop = _without_inits(loop)
        self.total_types = [part.type for part in self.chunk_loop.inits]
        bounds = [bound for counter in loop.ranges for bound in counter[:3]]
        self.captures = Captures(t, loop.op, bounds)

    def run(self, threads: Val, count: Val) -> Parts:
        t, totals = self.t, NULL
        if self.total_types:
            totals = t.grow_stack(struct_of(self.total_types), count)
        shared = [count, totals, *self.captures.registers]
        chunk = self._define_chunk()

        def in_parallel() -> Parts:
            worker = self._define_worker(chunk, [value.type for value in shared])
            team = t.resize(threads, "i32")
            arguments = worker, t.spill(shared), team, int32(0)
            start = t.unit.library_function(
                "GOMP_parallel", "void", "ptr, ptr, i32, i32", "nounwind"
            )
            if recovers(t):
                t.library_call("pyopt.parallel", "void", start, *arguments)
            else:
                t.call("void", start, *arguments)
            return ()

        def in_this_thread() -> Parts:
            t.call("void", chunk, index(0), *shared)
            return ()

        def add_chunk(number: Val, so_far: Parts) -> Parts:
            total = t.load_fields(self.total_types, self._total_address(t, totals, number))
            if self.loop.identities is not None:
                return self.loop.combine(t, so_far, total)
            return t.choose(
                total[0], lambda: self.loop.combine(t, so_far, total[1:]), lambda: so_far
            )

        t.choose(t.compare("sgt", count, 1), in_parallel, in_this_thread)
        return (
            t.loop(Range(index(0), count), self.loop.inits, add_chunk) if self.total_types else ()
        )

    def _total_address(self, code: Code, totals: Val, number: Val) -> Val:
        return code.advance(totals, struct_of(self.total_types), number)

    def _define_chunk(self) -> Val:
        name = f"{self.t.name}.chunk"
        t = Translator(self.t.program, self.loop.op, name)
        t.may_use_threads, t.special_rules = False, self.t.special_rules
        number, count, totals = t.register("i64"), t.register("i64"), t.register("ptr")
        parameters, received = self.captures.receive(t)
        ranges = [counter.map(lambda b: received.get(b, b)) for counter in self.loop.ranges]
        ranges[self.dim] = self._share(t, ranges[self.dim], number, count)
        total = self.chunk_loop._replace(ranges=ranges).run_serially(t)
        if total:
            t.store_fields(total, self._total_address(t, totals, number))
        t.emit("ret void")
        symbol = t.unit.local_symbol(name)
        t.finish(symbol, "internal void", [number, count, totals, *parameters], "noinline")
        return t.unit.shared(symbol)

    def _share(self, code: Code, whole: Range, number: Val, count: Val) -> Range:
        """Neighboring trips; or every `count`-th, where that evens out the work."""

        def after(trips: Val) -> Val:
            return code.add(whole.lower, code.multiply(trips, whole.step))

        if _is_triangular(self.loop.op, self.dim):
            step = code.multiply(whole.step, count)
            return Range(after(number), whole.upper, step, may_wrap=True)
        trips = trip_count(code, whole)
        ends = number, code.add(number, index(1))
        first, last = (after(code.binary("udiv", code.multiply(trips, n), count)) for n in ends)
        return Range(first, last, whole.step)

    def _define_worker(self, chunk: Val, shared_types: list[str]) -> Val:
        code = Code(self.t.unit)
        block = code.register("ptr")
        shared = code.load_fields(shared_types, block)
        first, step = (
            code.resize(code.library_call(name, "i32"), "i64")
            for name in ("omp_get_thread_num", "omp_get_num_threads")
        )
        code.repeat(Range(first, shared[0], step), lambda n: code.call("void", chunk, n, *shared))
        code.emit("ret void")
        symbol = code.unit.local_symbol(f"{self.t.name}.worker")
        code.define(symbol, "internal void", [block])
        return code.unit.shared(symbol)


def _without_inits(loop: ParallelLoop) -> ParallelLoop:
    """The loop of one chunk. Lacking identities, its total starts with whether it has a term."""
    if loop.identities is not None:
        return loop._replace(inits=loop.identities)

    def combine(t: Translator, total: Parts, terms: Parts) -> Parts:
        return [TRUE, *t.choose(total[0], lambda: loop.combine(t, total[1:], terms), lambda: terms)]

    return loop._replace(
        inits=[FALSE, *(poison(init.type) for init in loop.inits)], combine=combine
    )
