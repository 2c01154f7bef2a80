"""Binomial checkpointing, after Griewank and Walther's Revolve, scheduled at run time."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, minimum
from pyopt.autodiff.checkpoints.state import Snapshots, State
from pyopt.autodiff.context import Derivatives
from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import if_then
from pyopt.build.indices import compare, emit_value
from pyopt.dialects import func, memref
from pyopt.ir import INDEX, Builder, Value

# With s slots and r repetitions, B(s, r) = (s + r choose s) steps can be reversed. Take the least r
# for which that is n or more; then min(B(s, r - 1), n - B(s - 1, r - 1)) is an optimal first leg.
_FIRST_LEG = """
func.func private @revolve_first_leg(%n: index, %s: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %row:4 = scf.while (%r = %c0, %older = %c0, %old = %c0, %reach = %c1)
      : (index, index, index, index) -> (index, index, index, index) {
    %is_short = arith.cmpi slt, %reach, %n : index
    scf.condition(%is_short) %r, %older, %old, %reach : index, index, index, index
  } do {
  ^bb0(%r: index, %older: index, %old: index, %reach: index):
    %more = arith.addi %r, %c1 : index
    %total = arith.addi %s, %more : index
    %product = arith.muli %reach, %total : index
    %further = arith.divui %product, %more : index
    scf.yield %more, %old, %reach, %further : index, index, index, index
  }
  %rest = arith.subi %row#2, %row#1 : index
  %latest = arith.subi %n, %rest : index
  %leg = arith.minsi %row#2, %latest : index
  return %leg : index
}
"""

_TOP, _NEXT = 0, 1


class Revolve:
    """A stack of snapshots, each with the step before which it was taken."""

    def __init__(
        self,
        b: Builder,
        library: Derivatives,
        slots: int,
        steps: Index,
        carried: Sequence[Value],
        state: State,
    ) -> None:
        self._slots = slots
        self._first_leg = library.helper(_FIRST_LEG)
        room = minimum(steps + 1, slots)
        self._snapshots = Snapshots(b, room, carried, state.changing, state.on_device)
        self._steps = allocate(b, [room], INDEX)
        # The top of the stack, and the step before which the next snapshot is due.
        self._cursor = allocate(b, [2], INDEX)
        self._set(b, _TOP, Index(-1))
        self._set(b, _NEXT, Index(0))

    def _get(self, b: Builder, field: int) -> Index:
        return Index.of(load(b, self._cursor, field))

    def _set(self, b: Builder, field: int, value: Index) -> None:
        store(b, emit_value(b, value), self._cursor, field)

    def _plan_next(self, b: Builder, step: Index, end: Index, top: Index) -> None:
        arguments = [emit_value(b, end - step), emit_value(b, top * -1 + self._slots)]
        leg = b.value(func.CallOp(self._first_leg, arguments, [INDEX]))
        self._set(b, _NEXT, step + Index.of(leg))

    def save_if_due(self, b: Builder, step: Index, end: Index, carried: Sequence[Value]) -> None:
        """Before each step on the way to the last one under `end`."""
        b = if_then(b, compare(b, "eq", step, self._get(b, _NEXT)))
        top = self._get(b, _TOP) + 1
        self._set(b, _TOP, top)
        store(b, emit_value(b, step), self._steps, top)
        self._snapshots.save(b, top, carried)
        self._plan_next(b, step, end, top)

    def restore(self, b: Builder, end: Index) -> tuple[Index, list[Value]]:
        """Goes back to the latest snapshot, and gives its step and carried values."""
        top = self._get(b, _TOP)
        step = Index.of(load(b, self._steps, top))
        carried = self._snapshots.restore(b, top)
        self._plan_next(b, step, end, top)
        is_last_use = if_then(b, compare(b, "eq", step + 1, end))
        self._snapshots.release(is_last_use, top)
        self._set(is_last_use, _TOP, top - 1)
        return step, carried

    def free(self, b: Builder) -> None:
        self._snapshots.free(b)
        for array in (self._steps, self._cursor):
            b.insert(memref.DeallocOp(array))
