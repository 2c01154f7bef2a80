"""Which functions may work in their callers' buffers, and the order in which to look at them."""

from __future__ import annotations

from pyopt.analysis.memory.call_graph import callees_first
from pyopt.dialects import func
from pyopt.ir import Operation, Symbols, symbol_references


class Contract:
    """What a function does with its tensors. One that outsiders can call only reads its arguments.

    A result is a new contiguous buffer unless it is in `returned_in`.
    """

    def __init__(self) -> None:
        self.written: list[int] = []  # argument numbers
        self.returned_in: dict[int, int] = {}  # for a result, the argument whose buffer holds it


class CallGraph:
    def __init__(self, root: Operation) -> None:
        functions = root.find(func.FuncOp)
        self._symbols = Symbols()
        self.contracts = {function: Contract() for function in functions}
        self.referenced: set[func.FuncOp] = set()  # otherwise than by a call
        for op in root.walk():
            if not isinstance(op, func.CallOp):
                found = (self._symbols.lookup(op, name) for name in symbol_references(op))
                self.referenced.update(f for f in found if isinstance(f, func.FuncOp))
        self._exposed = self.referenced | {f for f in functions if f.is_public or f.is_declaration}
        self.callees_first, closing = callees_first(functions, self._callees)
        self._exposed.update(callee for _, callee in closing)

    def callee(self, call: func.CallOp) -> func.FuncOp:
        return func.find_function(call, call.callee, self._symbols)

    def contract(self, call: Operation) -> Contract:
        return self.contracts[self.callee(call)] if isinstance(call, func.CallOp) else Contract()

    def is_internal(self, function: func.FuncOp) -> bool:
        """Whether all its calls are known, and come after it in `callees_first`."""
        return function not in self._exposed

    def _callees(self, function: func.FuncOp) -> list[func.FuncOp]:
        return [c for c in map(self.callee, function.find(func.CallOp)) if c in self.contracts]
