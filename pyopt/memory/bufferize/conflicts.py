"""Whether writing into a tensor's buffer would spoil a tensor that is still to be read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyopt.dialects import tensor
from pyopt.ir import Operation, Value
from pyopt.memory.bufferize.order import Order, When
from pyopt.memory.bufferize.places import Place, Storage
from pyopt.memory.bufferize.rules import Use, use_of

# How many insertions elsewhere in a tensor to look past, for one that replaces what is spoilt.
_FOLLOWED_INSERTIONS = 16


class LaterRead(NamedTuple):
    user: Operation
    operand: int
    when: When

    @property
    def value(self) -> Value:
        return self.user.operands[self.operand]


class Tenants:
    """The place of each tensor that has been met so far, in the order of the program."""

    def __init__(self) -> None:
        self._places: dict[Value, Place] = {}
        self._order = Order()

    def __getitem__(self, value: Value) -> Place:
        return self._places[value]

    def __setitem__(self, value: Value, place: Place) -> None:
        self._places[value] = place
        for buffer in place.buffers:
            buffer.tensors.append(value)

    def join(self, offers: Mapping[Value, Sequence[Place]], op: Operation) -> None:
        """Gives each tensor one of the places on offer, as of `op`.

        Buffers that only these tensors lead to become one, lest a chain of choices pile them up.
        """
        choices = {value: places for value, places in offers.items() if len(set(places)) > 1}
        for value, places in offers.items():
            if value not in choices:
                self[value] = places[0] if places else Place.fresh(is_writable=False)
        heirs: dict[Storage, dict[Value, None]] = {}
        for value, places in choices.items():
            for buffer in (buffer for place in places for buffer in place.buffers):
                heirs.setdefault(buffer, {})[value] = None
        merged: dict[tuple[object, ...], Storage] = {}
        successors = {buffer: buffer for buffer in heirs}
        for buffer, values in heirs.items():
            if not buffer.is_borrowed and not self._tensors_in_sight(buffer, op):
                key = (buffer.is_writable, *values)
                successors[buffer] = merged.setdefault(key, Storage(buffer.is_writable))
        for value, places in choices.items():
            self[value] = Place(successors[b] for place in places for b in place.buffers)

    def _tensors_in_sight(self, buffer: Storage, op: Operation) -> list[Value]:
        buffer.tensors = [value for value in buffer.tensors if self._order.is_in_sight(value, op)]
        return buffer.tensors

    def later_reads(self, op: Operation, written: Place, is_taken: bool) -> Iterator[LaterRead]:
        """The uses that need what `written` holds once `op` has begun.

        If the memory is taken for good, then even an op that would replace its contents needs it.
        """
        for buffer in written.buffers:
            for value in self._tensors_in_sight(buffer, op):
                if not (place := self[value]).overlaps(written):
                    continue
                for user, index in value.uses():
                    when = self._order.of_use(value, user, op)
                    if when is When.NEVER or use_of(user, index) is Use.SHAPE:
                        continue
                    is_exact = when is When.LATER and not is_taken
                    if not is_exact or _reads(user, index, place, written, _FOLLOWED_INSERTIONS):
                        yield LaterRead(user, index, when)

    def operands_in(self, op: Operation, written: Place, writer: int) -> list[int]:
        """The other operands of `op` that it needs while it writes through operand `writer`."""
        tenants = {v for buffer in written.buffers for v in self._tensors_in_sight(buffer, op)}
        if tenants == {op.operands[writer]} and op.operands[writer].users[op] == 1:
            return []  # at once, as each of the many operands of a return asks
        found = []
        for index, value in enumerate(op.operands):
            place = self._places.get(value)
            if index != writer and place is not None and place.overlaps(written):
                use = use_of(op, index)
                if use is not Use.SHAPE and not (use is Use.READ_IN_STEP and place is written):
                    found.append(index)
        return found


def _reads(user: Operation, index: int, place: Place, spoilt: Place, depth: int) -> bool:
    """Whether a use of the tensor at `place` depends on the elements at `spoilt`."""
    if isinstance(user, tensor.ExtractSliceOp):
        return place.box(user).overlaps(spoilt)
    if isinstance(user, tensor.SliceInsertion) and index == 1:
        # The trips of a parallel loop write only into the slices that they insert.
        if not user.results or place.box(user).covers(spoilt):
            return False
        uses = user.result.uses()
        return not depth or any(_reads(op, i, place, spoilt, depth - 1) for op, i in uses)
    return use_of(user, index) not in (Use.SHAPE, Use.OVERWRITE)
