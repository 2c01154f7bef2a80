"""What the functions of a module do, as far as their callers' derivatives care."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.analysis.memory.call_graph import callees_first
from pyopt.analysis.memory.summaries import Writes
from pyopt.autodiff.marks import CUSTOM_RULES, is_inactive
from pyopt.autodiff.shadows import is_table
from pyopt.dialects import enzyme, func, memref
from pyopt.dialects.enzyme.checkpointing import checkpointing_of
from pyopt.ir import (
    BF16,
    F16,
    FREE,
    READ,
    WRITE,
    Asynchronous,
    Effect,
    IntegerType,
    Operation,
    SymbolRefAttr,
    Symbols,
    SymbolTable,
    element_type,
)

Fact = TypeVar("Fact")

# A callee stays a call if, with all its own calls inlined, it passes both.
_LARGEST_SMALL_FUNCTION = 1000  # in ops
_MOST_GROWTH = 16


class _Sizes(NamedTuple):
    inlined: int
    source: dict[func.FuncOp, int]  # of the function, and of each that it reaches


class Callees:
    """The symbols of one module."""

    def __init__(self, module: SymbolTable) -> None:
        self.module = module
        self.symbols = Symbols()
        self.writes = Writes(self.symbols)
        # Those that no longer change and lead to no cycle of calls, each with its callees.
        self._settled: dict[func.FuncOp, list[func.FuncOp]] = {}
        self._facts: dict[object, dict[func.FuncOp, dict[Any, None]]] = {}
        self._sizes: dict[func.FuncOp, _Sizes] = {}

    def function(self, name: str, user: Operation) -> func.FuncOp:
        function = self.symbols.lookup(self.module, name)
        if isinstance(function, func.FuncOp):
            return function
        return func.find_function(user, name, self.symbols)

    def global_named(self, name: str) -> memref.GlobalOp:
        found = self.symbols.lookup(self.module, name)
        assert isinstance(found, memref.GlobalOp)
        return found

    @cached_property
    def views_bytes_as_floats(self) -> bool:
        return any(enzyme.holds_floats(op.result.type) for op in self.module.find(memref.ViewOp))

    def may_hold_floats(self, definition: memref.GlobalOp) -> bool:
        is_bytes = definition.type.element is IntegerType(8)
        return enzyme.holds_floats(definition.type) or (is_bytes and self.views_bytes_as_floats)

    def float_globals(self, op: Operation) -> list[str]:
        """The names of the mutable globals of its callees that may hold floats."""
        return [g.sym_name for g in self.mutable_globals(op) if self.may_hold_floats(g)]

    def callee(self, call: func.CallOp) -> func.FuncOp:
        return self.function(call.callee, call)

    def custom_rule(self, function: func.FuncOp, mode: enzyme.Mode) -> func.FuncOp | None:
        key = CUSTOM_RULES[mode]
        if (name := function.attributes.get(key)) is None:
            return None
        if not isinstance(name, SymbolRefAttr):
            raise function.error(f"attribute '{key}' must name a function")
        return self.function(name.root, function)

    def _named(self, op: Operation) -> list[func.FuncOp]:
        """The function of each call in `op`, and of each op that takes an address."""
        if op in self._settled:
            assert isinstance(op, func.FuncOp)
            return self._settled[op]
        return [
            self.function(user.callee if isinstance(user, func.CallOp) else user.value, user)
            for user in op.walk()
            if isinstance(user, func.CallOp | func.ConstantOp)
        ]

    def reachable(self, op: Operation) -> list[func.FuncOp]:
        """The functions that running `op` may call by name, or take the address of."""
        return callees_first(self._named(op), self._named)[0][::-1]

    def _callees_first(
        self, starts: Iterable[func.FuncOp], ends: Container[func.FuncOp]
    ) -> list[func.FuncOp]:
        return callees_first(starts, lambda f: () if f in ends else self._named(f))[0]

    def unsettled(self, function: func.FuncOp) -> list[func.FuncOp]:
        """Of it and all that it reaches, callees first."""
        return [f for f in self._callees_first([function], self._settled) if f not in self._settled]

    def settle(self, function: func.FuncOp) -> None:
        """Promises that it changes no more, so that what is found out about it can be kept."""
        named = self._named(function)
        if all(callee in self._settled for callee in named):
            self._settled[function] = named
            own = len(function.walk())
            source = {function: own}
            for callee in dict.fromkeys(named):
                source |= self._sizes[callee].source
            self._sizes[function] = _Sizes(own + sum(self._sizes[f].inlined for f in named), source)

    def gather(self, op: Operation, fact_of: Callable[[Operation], Fact | None]) -> list[Fact]:
        """The distinct true facts about the ops in the functions that `op` reaches."""
        known, found = self._facts.setdefault(fact_of, {}), dict[Fact, None]()
        for function in self._callees_first(self._named(op), known):
            if (facts := known.get(function)) is None:
                facts = dict.fromkeys(filter(None, map(fact_of, function.body.walk())))
                if function in self._settled:
                    for callee in self._settled[function]:
                        facts |= known[callee]
                    known[function] = facts
            found |= facts
        return list(found)

    def runs(self, op: Operation, test: Callable[[Operation], object]) -> bool:
        """Whether `op`, or an op in a function that it reaches, passes `test`."""
        return bool(test(op) or self.gather(op, test))

    def uses_device(self, op: Operation) -> bool:
        """Whether its memrefs may lie where only a GPU's driver can copy them."""
        return any(map(_is_device_work, op.walk())) or self.runs(op, _is_device_work)

    def is_recursive(self, function: func.FuncOp) -> bool:
        return function not in self._settled and function in self.reachable(function)

    def _multiplies(self, function: func.FuncOp) -> bool:
        """Whether inlining all under it would give far more code than is written."""
        inlined, source = self._sizes.get(function) or _Sizes(0, {})
        return inlined > max(_LARGEST_SMALL_FUNCTION, _MOST_GROWTH * sum(source.values()))

    def has_own_rule(self, function: func.FuncOp, mode: enzyme.Mode) -> bool:
        """Whether its derivative, if it has one, does not come from its body."""
        is_marked = is_inactive(function) or self.custom_rule(function, mode) is not None
        return is_marked or function.is_declaration

    def is_differentiated(self, call: func.CallOp, mode: enzyme.Mode) -> bool:
        """Whether its derivative comes from the body of the callee."""
        is_stopped = any(map(is_inactive, (call, *call.ancestors())))
        return not is_stopped and not self.has_own_rule(self.callee(call), mode)

    def is_opaque(self, call: func.CallOp, mode: enzyme.Mode) -> bool:
        """Whether it has to stay a call."""
        function = self.callee(call)
        if self.is_recursive(function) or self.has_own_rule(function, mode):
            return True
        # A shadow that is made on the host reaches only the kernels of its own function.
        is_asked_to = (call.no_inline or function.no_inline) and not self.uses_device(call)
        stays = is_asked_to or self._multiplies(function)
        return stays and not (mode == "reverse" and self._needs_its_caller(call))

    def _needs_its_caller(self, call: func.CallOp) -> bool:
        """Only a function that sees all uses of its memory can replay a loop, or widen a shadow."""
        buffers = [value.type for value in (*call.operands, *call.results) if is_memref(value)]
        buffers += (definition.type for definition in self.mutable_globals(call))
        shares_halves = any(element_type(type_) in (F16, BF16) for type_ in buffers)
        return shares_halves or self.runs(call, checkpointing_of)

    def mutable_globals(self, op: Operation) -> list[memref.GlobalOp]:
        """Those that the functions called by `op` mention."""
        return [g for g in map(self.global_named, self.gather(op, _global_name)) if not g.constant]

    def ops_run_by(self, call: func.CallOp) -> list[Operation]:
        """The call, and all ops in the functions that it may reach."""
        return [call, *(op for f in self.reachable(call) for op in f.body.walk())]

    def is_unknown_code(self, op: Operation) -> bool:
        """Whether `op` hands control to something that may do anything."""
        if isinstance(op, func.CallOp):
            return self.callee(op).is_declaration and not op.libm_function
        is_known = is_output(op) or is_hint(op)
        return not is_known and any(effect.value is None for effect in op.effects())

    def may_write(self, call: func.CallOp) -> bool:
        return self.runs(call, self._may_write)

    def effects(self, call: func.CallOp) -> Sequence[Effect]:
        """On its own arguments, where it can reach no other memory of the caller."""
        is_reader = not self.may_write(call)
        if any(map(is_memref, call.results)) or self.runs(call, self._reaches_further):
            return [effect for effect in call.effects() if effect.kind is READ or not is_reader]
        reads = (Effect(READ, value) for value in dict.fromkeys(call.arguments) if is_memref(value))
        written = () if is_reader else dict.fromkeys(self.writes.by(call))
        return [*reads, *(Effect(WRITE, value) for value in written)]

    def _reaches_further(self, op: Operation) -> bool:
        """Whether it may touch memory that it is not given, or end the life of some that it is."""
        if isinstance(op, memref.GetGlobalOp):
            return not self.global_named(op.global_name).constant
        freed = (value for kind, value in op.effects() if kind is FREE and value)
        frees = not all(value.defined_by(memref.AllocOp) for value in freed)
        return frees or self.is_unknown_code(op) or any(map(is_table, op.operands))

    def _may_write(self, op: Operation) -> bool:
        changes = (kind in (WRITE, FREE) and value for kind, value in op.effects())
        return self.is_unknown_code(op) or any(changes)


def _global_name(op: Operation) -> str | None:
    return op.global_name if isinstance(op, memref.GetGlobalOp) else None


def _is_device_work(op: Operation) -> bool:
    return isinstance(op, Asynchronous)


def is_free(op: Operation) -> bool:
    return op.name in ("memref.dealloc", "gpu.dealloc")


def is_hint(op: Operation) -> bool:
    """Whether it declares effects only so that it is not removed."""
    return op.name in ("affine.prefetch", "memref.prefetch")


def is_output(op: Operation) -> bool:
    """Whether its effect shows outside the program, but not in memory."""
    return op.name in ("vector.print", "cf.assert", "gpu.printf")
