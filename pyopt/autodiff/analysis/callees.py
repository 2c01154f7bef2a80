"""What the functions of a module do, as far as their callers' derivatives care."""

from __future__ import annotations

from functools import cached_property

from pyopt.autodiff.marks import CUSTOM_RULES, is_inactive
from pyopt.dialects import enzyme, func, memref
from pyopt.dialects.enzyme.checkpointing import checkpointing_of
from pyopt.ir import FREE, WRITE, IntegerType, Operation, SymbolRefAttr, Symbols, SymbolTable


class Callees:
    """The symbols of one module."""

    def __init__(self, module: SymbolTable) -> None:
        self.module = module
        self.symbols = Symbols()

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

    def reachable(self, op: Operation) -> list[func.FuncOp]:
        """The functions that running `op` may call by name, or take the address of."""
        found: dict[func.FuncOp, None] = {}
        pending = [op]
        while pending:
            for user in pending.pop().walk():
                if isinstance(user, func.CallOp | func.ConstantOp):
                    name = user.callee if isinstance(user, func.CallOp) else user.value
                    if (function := self.function(name, user)) not in found:
                        found[function] = None
                        pending.append(function)
        return list(found)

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
        if function in self.reachable(function) or self.has_own_rule(function, mode):
            return True
        # A loop can be replayed only in the function that sees what becomes of its memory.
        return (call.no_inline or function.no_inline) and not (
            mode == "reverse" and any(map(checkpointing_of, self.ops_run_by(call)))
        )

    def mutable_globals(self, op: Operation) -> list[memref.GlobalOp]:
        """Those that the functions called by `op` mention."""
        names = (use.global_name for f in self.reachable(op) for use in f.find(memref.GetGlobalOp))
        return [g for g in map(self.global_named, dict.fromkeys(names)) if not g.constant]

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
        return any(
            self.is_unknown_code(op)
            or any(kind in (WRITE, FREE) and value for kind, value in op.effects())
            for op in self.ops_run_by(call)
        )


def is_hint(op: Operation) -> bool:
    """Whether it declares effects only so that it is not removed."""
    return op.name in ("affine.prefetch", "memref.prefetch")


def is_output(op: Operation) -> bool:
    """Whether its effect shows outside the program, but not in memory."""
    return op.name in ("vector.print", "cf.assert", "gpu.printf")
