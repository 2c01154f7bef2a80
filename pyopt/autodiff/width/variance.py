"""What in a derivative differs from lane to lane. All else is uniform, and is done once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pyopt.analysis.memory.aliasing import Aliases, Origin, is_memref
from pyopt.analysis.memory.flows import Flows
from pyopt.autodiff.analysis.callees import Callees
from pyopt.dialects import affine, cf, func, scf
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import READ, Effect, LoopLike, Operation, Terminator, Value
from pyopt.ir.declarations.structured import SelectsRegion

# The ops that hold uniform and varying ops side by side.
Structured = LoopLike | SelectsRegion | scf.WhileOp


class NeedsCopies(Exception):
    """The derivative does something that a loop over the lanes cannot."""


class Variance:
    """`ops` run once for each lane, with all that is in them, and change no uniform memory."""

    def __init__(
        self,
        function: func.FuncOp,
        given: Iterable[Value],
        callees: Callees,
        whole: Iterable[Operation] = (),
    ) -> None:
        self._callees, self._flows = callees, Flows()
        self.aliases = Aliases()
        self.values: set[Value] = set()
        self.ops: set[Operation] = set()
        self._function, self._given = function, list(given)
        self._pending = list(self._given)
        for op in whole:
            self._add(op)
        while self._pending:
            if (value := self._pending.pop()) not in self.values:
                self.values.add(value)
                self._follow(value)

    def effects(self, op: Operation) -> Iterator[Effect]:
        """Those of `op` and of all in it."""
        for inner in op.walk():
            if isinstance(inner, func.CallOp):
                yield from self._callees.effects(inner)
            elif not isinstance(inner, cf.AssertOp):
                yield from inner.effects()

    def is_mixed(self, op: Operation) -> bool:
        """Whether it is uniform, but holds or hands on something that varies."""
        ops = op.walk() if op.regions and op not in self.ops else ()
        return any(inner in self.ops or not self.values.isdisjoint(inner.operands) for inner in ops)

    def _follow(self, value: Value) -> None:
        for root, origin in self.aliases.roots(value).items() if is_memref(value) else ():
            if origin is not Origin.ALLOCATION and root not in self._given:
                raise NeedsCopies
            self._pending += self.aliases.views(root)
        if value.defining_op is not None and not value.defining_op.regions:
            self._add(value.defining_op)
        for user in value.users:
            owner = next(op for op in (user, *user.ancestors()) if not isinstance(op, Terminator))
            if owner is self._function:
                continue
            if not isinstance(owner, Structured) or not holds_floats(value.type):
                self._add(owner)
            elif isinstance(owner, affine.ParallelOp):
                pairs = zip(user.operands, owner.results, strict=True)
                self._pending += (total for term, total in pairs if term is value)
            else:
                self._pending += self._flows.targets(value, user)

    def _add(self, op: Operation) -> None:
        for parent in op.ancestors():
            if parent is self._function:
                break
            op = op if isinstance(parent, Structured | scf.ReduceOp) else parent
        if op not in self.ops:
            self.ops.add(op)
            self._pending += op.results
            for kind, buffer in self.effects(op):
                if kind is not READ and buffer is None:
                    raise NeedsCopies
                self._pending += [buffer] if buffer and kind is not READ else []
