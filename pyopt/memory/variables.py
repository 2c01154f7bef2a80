"""Replaces the loads and stores of variables by values that loops carry and branches yield."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cache

from pyopt.dialects import arith, scf, ub
from pyopt.ir import (
    INTEGER_OR_INDEX,
    Block,
    BranchLike,
    Builder,
    ComplexType,
    FloatType,
    LoopLike,
    Operation,
    StoreLike,
    Type,
    TypedAttr,
    Value,
    constant_value,
)
from pyopt.ir.carried import append_operands
from pyopt.ir.declarations.structured import IfLike

State = dict[Hashable, Value]
Slot = tuple[Operation, int]  # an operand


def replace_by_values(
    accesses: Mapping[Operation, Hashable], block: Block, crosses_blocks: bool = False
) -> None:
    """`accesses` tells the variable of each. Within `block`, their control flow is structured.

    With `crosses_blocks`, it is the first of its region, and accesses are in the others too.
    """
    variables = _Variables(accesses, block)
    if crosses_blocks:
        variables.run_blocks(block)
    else:
        variables.run(block, {})
    variables.settle_constants()
    variables.starve_unused()


class _Variables:
    def __init__(self, accesses: Mapping[Operation, Hashable], block: Block) -> None:
        self._accesses = accesses
        self._around = {owner for op in accesses for owner in op.ancestors()}
        self._fed_by: dict[Value, list[Slot]] = {}  # for each new argument and result
        self._constant = cache(lambda n: Builder(block, block.first).value(arith.ConstantOp(n)))
        self._zero = cache(lambda type_: Builder(block, block.first).value(_unset(type_)))

    def run_blocks(self, entry: Block) -> None:
        """Every later block takes every variable as an argument."""
        assert entry.parent is not None
        moved = {
            op: op.operands[0] if isinstance(op, StoreLike) else op.result for op in self._accesses
        }
        types = {self._accesses[op]: value.type for op, value in moved.items()}
        for block in entry.parent.blocks:
            given = {} if block is entry else {v: block.add_argument(t) for v, t in types.items()}
            state, end = self.run(block, dict(given)), block.terminator
            passed = [self._value(state, *each) for each in types.items()]
            if isinstance(end, BranchLike):
                for edge in range(len(end.successors)):
                    end.set_successor_operands(edge, [*end.successor_operands(edge), *passed])

    def run(self, block: Block, state: State) -> State:
        for op in block.ops:
            if op in self._accesses:
                if isinstance(op, StoreLike):
                    state[self._accesses[op]] = op.stored_value
                else:
                    op.result.replace_uses_with(
                        self._value(state, self._accesses[op], op.result.type)
                    )
                op.erase()
            elif op in self._around:
                self._thread_through(op, state)
        return state

    def _value(self, state: State, variable: Hashable, type_: Type) -> Value:
        return state.get(variable) or self._zero(type_)

    def _thread_through(self, op: Operation, state: State) -> None:
        stores = (store for store in op.find(StoreLike) if store in self._accesses)
        written = {self._accesses[store]: store.stored_value.type for store in stores}
        if not written:
            for block in (block for region in op.regions for block in region.blocks):
                self.run(block, state)
            return

        def passed(user: Operation, current: State) -> list[Slot]:
            start = len(user.operands)
            append_operands(user, [self._value(current, *each) for each in written.items()])
            return [(user, start + place) for place in range(len(written))]

        def entered(block: Block) -> tuple[list[Value], list[Slot]]:
            arguments = [block.add_argument(t) for t in written.values()] if is_loop else []
            inner = self.run(block, state | dict(zip(written, arguments, strict=False)))
            return list[Value](arguments), passed(block.terminator, inner)

        is_loop = isinstance(op, LoopLike | scf.WhileOp)
        if isinstance(op, IfLike) and op.else_block is None:
            op.else_region.add(Block()).insert(op.then_block.terminator.clone())
        inits = passed(op, state) if is_loop else []
        arguments, ends = zip(*(entered(b) for r in op.regions for b in r.blocks), strict=True)
        results = list[Value](op.add_result(type_) for type_ in written.values())
        if isinstance(op, scf.WhileOp):
            feeds = [
                (arguments[0], [inits, ends[1]]),
                (arguments[1], ends[:1]),
                (results, ends[:1]),
            ]
        else:
            feeds = [
                (values, [inits, *ends] if is_loop else ends) for values in (*arguments, results)
            ]
        for values, sources in feeds:
            self._fed_by.update(
                (v, [slots[at] for slots in sources]) for at, v in enumerate(values)
            )
        state.update(zip(written, results, strict=True))

    def _sources(self, value: Value) -> list[Value]:
        return [op.operands[place] for op, place in self._fed_by.get(value, ())]

    def settle_constants(self) -> None:
        """Finds the variables that hold the same number wherever they are passed on."""
        targets: dict[Value, list[Value]] = {}
        for value in self._fed_by:
            for source in self._sources(value):
                targets.setdefault(source, []).append(value)
        known = {
            v: constant_value(v) for v in targets if v not in self._fed_by
        }  # None if it varies
        pending = list(known)
        while pending:
            number = known[source := pending.pop()]
            for target in targets.get(source, ()):
                if target not in known or known[target] not in (number, None):
                    known[target] = None if target in known else number
                    pending.append(target)
        for value in self._fed_by:
            if isinstance(number := known.get(value), TypedAttr):
                value.replace_uses_with(self._constant(number))

    def starve_unused(self) -> None:
        """Values that only feed each other get zeros, so that canonicalization can drop them."""
        slots = {slot: None for each in self._fed_by.values() for slot in each}
        pending = [v for v in self._fed_by if any(use not in slots for use in v.uses())]
        live = set(pending)
        for value in pending:  # grows as it goes
            pending += (source for source in self._sources(value) if source not in live)
            live.update(self._sources(value))
        needed = {slot for value in live for slot in self._fed_by.get(value, ())}
        for op, place in slots:
            if (op, place) not in needed:
                op.set_operand(place, self._zero(op.operands[place].type))


def _unset(type_: Type) -> Operation:
    """What a variable holds before its first store."""
    is_number = isinstance(type_, FloatType | ComplexType) or INTEGER_OR_INDEX.accepts(type_)
    return arith.constant_op(type_, 0) if is_number else ub.PoisonOp(type_)
