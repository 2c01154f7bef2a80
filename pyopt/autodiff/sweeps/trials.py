"""The plain reverse of an op is built first, to see what it costs. This takes it back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt.autodiff.context import Context
from pyopt.ir import Operation, Terminator, Value


class Trial:
    """Notes how `op` and the adjoints stand before the reverse of `op` is built."""

    def __init__(
        self, op: Operation, adjoints: Sequence[Mapping[Value, Value]], context: Context
    ) -> None:
        self._op, self._context = op, context
        self._primal = dict.fromkeys(op.walk())
        self._augmented = {call for call in self._primal if call in context.augmented}
        self.adjoints = [dict(lane) for lane in adjoints]

    def discard(self, reverse: Sequence[Operation]) -> None:
        """What loops have come to carry stays, for the next reverse to find."""
        for op in reversed(reverse):
            op.erase()
        for op in reversed(self._op.walk()):
            if op in self._context.augmented and op not in self._augmented:
                self._context.augmented.pop(op).take_back()
            elif self._is_left_over(op):
                op.erase()

    def _is_left_over(self, op: Operation) -> bool:
        is_new = op not in self._primal and op.parent_op in self._primal
        return is_new and op.is_unused and not isinstance(op, Terminator)
