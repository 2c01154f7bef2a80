"""Which memrefs and globals an op may change, through all the functions that it calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import Aliases, Origin, is_memref
from pyopt.autodiff.analysis.callees import Callees, is_hint, is_output
from pyopt.autodiff.shadows import is_table
from pyopt.dialects import func, memref
from pyopt.ir import Operation, StoreLike, Value


class GlobalUses(NamedTuple):
    """The names of mutable globals that may hold floats."""

    named: list[str]
    written: list[str]


class Changes:
    """It keeps its answers, so make a new one after a change to the code."""

    def __init__(self, callees: Callees) -> None:
        self._callees, self._writes, self._aliases = callees, callees.writes, Aliases()
        self._globals: dict[str, GlobalUses] = {}

    def by(self, op: Operation) -> list[Value]:
        """The memrefs that `op` may change, or puts where other code may change them."""
        if is_hint(op) or is_output(op) or isinstance(op, memref.DeallocOp):
            return []
        found = list(self._writes.by(op))
        if isinstance(op, StoreLike) and is_memref(op.stored_value):
            found.append(op.stored_value)
        if isinstance(op, func.CallOp):
            tables = list(filter(is_table, op.arguments))
            found += tables if tables and self._writes_loaded_memory(op) else []
            only_prints = _is_runner_printer(self._callees.callee(op))
            if found and (only_prints or not self._callees.may_write(op)):
                return []
        return found

    def _writes_loaded_memory(self, call: func.CallOp) -> bool:
        ops = self._callees.ops_run_by(call)
        roots = (self._aliases.roots(buffer) for op in ops for buffer in self._writes.by(op))
        is_unknown = any(map(self._callees.is_unknown_code, ops))
        return is_unknown or any(Origin.UNKNOWN in found.values() for found in roots)

    def globals_of(self, call: func.CallOp) -> GlobalUses:
        if call.callee not in self._globals:
            ops = self._callees.ops_run_by(call)[1:] if self._callees.float_globals(call) else []
            self._globals[call.callee] = self.globals_in(ops)
        return self._globals[call.callee]

    def globals_in(self, ops: Iterable[Operation]) -> GlobalUses:
        """Those that `ops` name themselves."""
        named, written = dict[str, None](), dict[str, None]()
        for op in ops:
            named |= dict.fromkeys(self.global_names(op.results))
            # The caller may write to what a function returns.
            changed = (
                filter(is_memref, op.operands) if isinstance(op, func.ReturnOp) else self.by(op)
            )
            roots = (root for buffer in changed for root in self._aliases.roots(buffer))
            written |= dict.fromkeys(self.global_names(roots))
        return GlobalUses(list(named), list(written))

    def global_names(self, values: Iterable[Value]) -> list[str]:
        """Of the mutable globals of floats among `values`."""
        uses = filter(None, (value.defined_by(memref.GetGlobalOp) for value in values))
        used = (self._callees.global_named(use.global_name) for use in uses)
        return [g.sym_name for g in used if not g.constant and self._callees.may_hold_floats(g)]


def _is_runner_printer(function: func.FuncOp) -> bool:
    """MLIR's runner utilities are declared without `llvm.readonly` wherever they are used."""
    name = function.sym_name.removeprefix("_mlir_ciface_")
    return function.is_declaration and name.startswith("printMemref")
