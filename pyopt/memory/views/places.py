"""The values and signatures that have to change their type together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from pyopt.dialects import func
from pyopt.ir import ForwardsValues, FunctionType, Operation, Symbols, Terminator, Type, Value

Slot = tuple[func.FuncOp, str, int]  # one of a function's "inputs" or "results"
Place = Value | Slot


def type_at(place: Place) -> Type:
    if isinstance(place, Value):
        return place.type
    function, side, index = place
    types: Sequence[Type] = getattr(function.function_type, side)
    return types[index]


def _links(op: Operation, symbols: Symbols) -> Iterator[tuple[Place, Place]]:
    """The pairs of places that `op` forces to have one type. Each place is also its own pair."""

    def signature(
        function: func.FuncOp, side: str, values: Sequence[Value]
    ) -> Iterator[tuple[Place, Place]]:
        return ((value, (function, side, index)) for index, value in enumerate(values))

    yield from ((result, result) for result in op.results)
    if isinstance(op, ForwardsValues):
        yield from op.flows()
    elif isinstance(op, func.FuncOp):
        for side in ("inputs", "results"):
            count = len(getattr(op.function_type, side))
            yield from (((op, side, index), (op, side, index)) for index in range(count))
        yield from signature(op, "inputs", () if op.is_declaration else op.arguments)
    elif isinstance(op, func.ReturnOp) and (function := op.enclosing(func.FuncOp)):
        yield from signature(function, "results", op.values)
    elif isinstance(op, func.CallOp):
        callee = func.find_function(op, op.callee, symbols)
        yield from signature(callee, "inputs", op.arguments)
        yield from signature(callee, "results", op.results)


def linked_groups(root: Operation, is_wanted: Callable[[Type], bool]) -> Iterator[list[Place]]:
    """The sets of linked places of a wanted type, less those in a function used as a value."""
    symbols = Symbols()
    neighbours: dict[Place, list[Place]] = {}
    for op in root.walk():
        for a, b in _links(op, symbols):
            if is_wanted(type_at(a)):
                neighbours.setdefault(a, []).append(b)
                neighbours.setdefault(b, []).append(a)
    taken = {symbols.lookup(op, op.value) for op in root.find(func.ConstantOp)}
    seen: set[Place] = set()
    for start in neighbours:
        if start not in seen:
            group = [start]
            seen.add(start)
            for place in group:  # grows as it goes
                fresh = dict.fromkeys(other for other in neighbours[place] if other not in seen)
                seen.update(fresh)
                group += fresh
            if not any(isinstance(place, tuple) and place[0] in taken for place in group):
                yield group


def only_hands_on(op: Operation | None) -> bool:
    if isinstance(op, Terminator):
        return isinstance(op, ForwardsValues) or only_hands_on(op.parent_op)
    return isinstance(op, ForwardsValues | func.FuncOp | func.CallOp)


def sees_all_calls(root: Operation, function: func.FuncOp) -> bool:
    return root.contains(function) and (function is not root or root.parent is None)


def retype_slot(slot: Slot, type_: Type) -> None:
    function, side, index = slot
    sides = dict(vars(function.function_type))
    sides[side] = (*sides[side][:index], type_, *sides[side][index + 1 :])
    function.function_type = FunctionType(**sides)
