"""What a region takes from the function around it, when it becomes a function of its own."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases, nested_effects, viewed_value
from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.values import Val
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import memref
from pyopt.ir import ALLOCATE, READ, MemRefType, Operation, Value
from pyopt.ir.nesting import captured_values


class Captures:
    """The values that `op` and the ops in it use from outside, as a list of distinct registers."""

    def __init__(self, t: Translator, op: Operation, extra: Parts = ()) -> None:
        self._parts = {
            value: t.view(value).parts if isinstance(value.type, MemRefType) else t.values[value]
            for value in (*op.operands, *captured_values(op))
        }
        held = [*extra, *(part for parts in self._parts.values() for part in parts)]
        self.registers = [part for part in dict.fromkeys(held) if part.is_register]
        memrefs = [value for value in self._parts if isinstance(value.type, MemRefType)]
        alone = _unaliased(op, memrefs)
        self._noalias = {t.view(value).data for value in alone}
        self._noalias -= {t.view(value).data for value in memrefs if value not in alone}

    def receive(self, t: Translator) -> tuple[list[str], dict[Val, Val]]:
        """Binds them in the new function. Gives its parameters, and one for each register."""
        received = {part: t.register(part.type) for part in self.registers}
        for value, parts in self._parts.items():
            t.values[value] = [received.get(part, part) for part in parts]
        parameters = [
            f"{new.type} {'noalias' * (old in self._noalias)} {new.ref}"
            for old, new in received.items()
        ]
        return parameters, received


def _unaliased(op: Operation, memrefs: list[Value]) -> set[Value]:
    """Those that `op` only reads, or that it reaches in no other way."""
    if any(isinstance(o, memref.AtomicRMWOp | memref.GenericAtomicRMWOp) for o in op.walk()):
        return set()  # other threads then write the same elements
    aliases = Aliases()
    effects = [
        effect for effect in dict.fromkeys(nested_effects(op)) if effect.kind is not ALLOCATE
    ]

    def is_alone(value: Value) -> bool:
        touching = [effect for effect in effects if aliases.may_affect(effect, value)]
        is_read_only = all(effect.kind is READ for effect in touching)
        return is_read_only or all(_is_view_within(op, e.value, value) for e in touching)

    return set(filter(is_alone, memrefs))


def _is_view_within(op: Operation, view: Value | None, source: Value) -> bool:
    while view is not None and op.defines_inside(view):
        view = viewed_value(view)
    return view is source
