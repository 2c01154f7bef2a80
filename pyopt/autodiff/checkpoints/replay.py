"""The reverse of a loop whose iterations are run again, a segment at a time, from snapshots."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import isqrt

from pyopt.analysis.index import Index, axes_of, index_of, maximum, minimum
from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.iterations import carry_adjoints
from pyopt.autodiff.checkpoints.loops import drop_outputs, state_to_keep
from pyopt.autodiff.checkpoints.revolve import Revolve
from pyopt.autodiff.checkpoints.state import Snapshots, State
from pyopt.autodiff.marks import copy_user_attributes
from pyopt.autodiff.prepare.loops import run_iteration
from pyopt.autodiff.sweeps.reverse import ReverseSweep
from pyopt.autodiff.tape.remarks import name_of
from pyopt.build.accesses import store
from pyopt.build.buffers import allocate
from pyopt.build.control import for_each, if_then
from pyopt.build.indices import compare, emit_value
from pyopt.build.scalars import Scalar
from pyopt.dialects.enzyme.checkpointing import checkpointing_of
from pyopt.ir import Builder, LoopLike, Value, remark
from pyopt.ir.nesting import ops_between


def reverse_checkpointed(loop: LoopLike, sweep: ReverseSweep) -> bool:
    """Says whether the loop asks for it."""
    if (kind := checkpointing_of(loop)) is None:
        return False
    state = state_to_keep(loop, sweep.memory, sweep.context.callees)
    with _Replay(loop, sweep, state).guarding_memory() as replay:
        (replay.binomially if kind.is_binomial else replay.periodically)(kind.snapshots)
    return True


def replay_each_iteration(loop: LoopLike, sweep: ReverseSweep, state: State) -> None:
    with _Replay(loop, sweep, state).guarding_memory() as replay:
        replay.each_iteration()


class _Replay:
    """Each schedule builds the reverse first, so that its copies of the body take no snapshots."""

    def __init__(self, loop: LoopLike, sweep: ReverseSweep, state: State) -> None:
        self._loop, self._sweep, self._state = loop, sweep, state
        (self._axis,) = axes_of(loop)
        self._trips = index_of(emit_value(self._before, self._axis.trips))

    @property
    def _before(self) -> Builder:
        return Builder.before(self._loop)

    @property
    def _inside(self) -> Builder:
        return self._before.at_start(self._loop.body)

    @contextmanager
    def guarding_memory(self) -> Iterator[_Replay]:
        """A replay must see memory as the loop did, and leave it as the caller expects."""
        sweep, state, b = self._sweep, self._state, self._sweep.b
        stale = Snapshots(self._before, 1, (), state.stale, state.on_device)
        stale.save(self._before, 0)
        seen = [
            buffer
            for buffer in (*state.written, *state.stale)
            if sweep.is_fused or not self._is_done_with(buffer)
        ]
        final = Snapshots(b, 1, (), seen, state.on_device)
        final.save(b, 0)
        stale.restore(b, 0)
        with _escaping(self._loop):
            yield self
        final.restore(b, 0)
        final.free(b)
        stale.free(b)
        if sweep.context.library.options.remarks:
            kept = [*self._loop.iter_args, *state.changing]
            names = ", ".join(map(name_of, kept)) or "nothing"
            remark(self._loop.loc, f"the reverse runs this loop again, from snapshots of {names}")

    def _is_done_with(self, buffer: Value) -> bool:
        sweep = self._sweep
        is_private = sweep.memory.aliases.is_local(buffer) or buffer in sweep.context.expendable
        return is_private or sweep.is_replay  # the outer replay puts it right

    def _iteration(self, b: Builder, ordinal: Index, carried: Sequence[Value]) -> list[Value]:
        previous = b.anchor.prev if b.anchor else None
        mapping, yielded = run_iteration(b, self._loop, ordinal, carried)
        self._sweep.context.adopt(mapping)
        drop_outputs(ops_between(b.block, previous, b.anchor), self._sweep.context.callees)
        return yielded

    def _iterations(
        self,
        b: Builder,
        first: Index,
        end: Index,
        carried: Sequence[Value],
        before_each: Callable[[Builder, Index, Sequence[Value]], None] | None = None,
    ) -> Sequence[Value]:
        loop = for_each(b, [end - first], carried)
        ordinal = first + Index.of(loop.counter)
        if before_each is not None:
            before_each(loop.b, ordinal, loop.carried)
        loop.carry_on(self._iteration(loop.b, ordinal, loop.carried))
        # The results stand for those of the whole loop, and for the arguments of the next segment.
        arguments, results = self._loop.iter_args, self._loop.results
        for old, new in ((arguments, carried), (arguments, loop.results), (results, loop.results)):
            self._sweep.context.activity.extend(dict(zip(old, new, strict=True)))
        return loop.results

    def _count_down(self, count: Index) -> tuple[LoopLike, Builder, Index]:
        (mirror,) = for_each(self._sweep.b, [count]).ops
        copy_user_attributes(self._loop, mirror)
        return mirror, Builder.before_end(mirror.body), count - 1 - Index.of(mirror.induction_var)

    def _reverse(
        self, mirror: LoopLike, carried: Sequence[Value], run: Callable[[], Sequence[Value]]
    ) -> None:
        """`run` emits primal code that starts from `carried`, which is then reversed."""
        end = mirror.body.terminator
        previous = end.prev
        yielded = run()
        ops = ops_between(mirror.body, previous, end)
        sweep = self._sweep
        carry_adjoints(
            sweep, self._loop, mirror, lambda: sweep.nested(ops, True), (carried, yielded)
        )

    def _snapshots(self, count: Index) -> Snapshots:
        state = self._state
        return Snapshots(self._before, count, self._loop.iter_args, state.changing, state.on_device)

    def each_iteration(self) -> None:
        snapshots = self._snapshots(self._trips)
        mirror, b, ordinal = self._count_down(self._trips)
        carried = snapshots.restore(b, ordinal)
        self._reverse(mirror, carried, lambda: self._iteration(b, ordinal, carried))
        snapshots.free(self._sweep.b)
        snapshots.save(self._inside, self._axis.ordinal, self._loop.iter_args)

    def periodically(self, count: int) -> None:
        trips, before = self._trips, self._before
        wanted = trips.ceildiv(count) if count else _square_root(before, trips)
        length = index_of(emit_value(before, maximum(wanted, 1)))
        segments = trips.ceildiv(length)
        snapshots = self._snapshots(segments)
        mirror, b, segment = self._count_down(segments)
        carried = snapshots.restore(b, segment)
        snapshots.release(b, segment)
        first = segment * length
        end = minimum(first + length, trips)
        self._reverse(mirror, carried, lambda: self._iterations(b, first, end, carried))
        snapshots.free(self._sweep.b)
        inside, ordinal = self._inside, self._axis.ordinal
        is_due = if_then(inside, compare(inside, "eq", ordinal % length, 0))
        snapshots.save(is_due, ordinal // length, self._loop.iter_args)

    def binomially(self, count: int) -> None:
        """The loop has lost its last iteration to the ordinary tape, but is scheduled with it."""
        trips, carried, library = self._trips, self._loop.iter_args, self._sweep.context.library
        revolve = Revolve(self._before, library, count, trips, carried, self._state)
        mirror, b, step = self._count_down(trips)
        first, restored = revolve.restore(b, step + 1)

        def save_if_due(b: Builder, ordinal: Index, values: Sequence[Value]) -> None:
            revolve.save_if_due(b, ordinal, step + 1, values)

        reached = self._iterations(b, first, step, restored, save_if_due)
        self._reverse(mirror, reached, lambda: self._iteration(b, step, reached))
        revolve.free(self._sweep.b)
        revolve.save_if_due(self._inside, self._axis.ordinal, trips + 1, carried)


@contextmanager
def _escaping(loop: LoopLike) -> Iterator[None]:
    """Stores the memrefs that `loop` carries, for as long as its snapshots do not.

    Alias analysis would otherwise take a restored memref for none of the function's own.
    """
    b, following = Builder.after(loop), loop.next
    for buffer in filter(is_memref, (*loop.carried_inits, *loop.results)):
        store(b, buffer, allocate(b, [], buffer.type))
    stand_ins = ops_between(loop.block, loop, following)
    yield
    for op in reversed(stand_ins):
        op.erase()


def _square_root(b: Builder, count: Index) -> Index:
    if count.static is not None:
        return Index(isqrt(count.static))
    return Index.of(Scalar(b, emit_value(b, count)).to("f64").math("sqrt").to("index").value)
