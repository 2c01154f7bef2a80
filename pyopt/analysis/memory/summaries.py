"""Which of its arguments a function may write to, or frees."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.analysis.memory.aliasing import Aliases, Origin, underlying
from pyopt.dialects import memref
from pyopt.ir import (
    ANY_MEMREF,
    FREE,
    WRITE,
    CallLike,
    FunctionLike,
    Operation,
    SymbolRefAttr,
    Symbols,
    Value,
)


def written_arguments(function: FunctionLike) -> set[int]:
    """The positions of the memrefs that may be changed through the argument itself."""
    return Writes().arguments(function)


def freed_arguments(function: FunctionLike) -> set[int]:
    """The positions of the memrefs that the function's own ops free."""
    freed = (value for op in function.body.walk() for kind, value in op.effects() if kind is FREE)
    roots = {underlying(value) for value in freed if value is not None}
    return {argument.index for argument in function.arguments if argument in roots}


class Writes:
    """Looks into callees, and keeps what it has found out about each."""

    def __init__(self, symbols: Symbols | None = None) -> None:
        self._aliases = Aliases()
        self._symbols = symbols or Symbols()
        self._known: dict[FunctionLike, set[int]] = {}

    def arguments(self, function: FunctionLike) -> set[int]:
        if function not in self._known:
            types = enumerate(function.function_type.inputs)
            # All that is known of a declaration, and of a function while it calls itself.
            self._known[function] = {
                i
                for i, type_ in types
                if isinstance(type_, ANY_MEMREF)
                and function.argument_attributes(i).get("llvm.readonly") is None
            }
            if not function.is_declaration:
                self._known[function] &= self._search(function)
        return self._known[function]

    def _search(self, function: FunctionLike) -> set[int]:
        roots: dict[Value, Origin] = {}
        for op in function.body.walk():
            for value in self.by(op):
                roots |= self._aliases.roots(value)
        writes_unknown = Origin.UNKNOWN in roots.values()
        return {
            argument.index
            for argument in function.arguments
            if argument in roots or (writes_unknown and self._aliases.escapes(argument))
        }

    def by(self, op: Operation) -> Iterator[Value]:
        """The memrefs that `op` itself, or its callee, may change or free."""
        if isinstance(op, memref.PrefetchOp):  # which claims to write only so that it is kept
            return
        if isinstance(op, CallLike) and isinstance(op.called, SymbolRefAttr):
            callee = self._symbols.lookup(op, op.called)
            if isinstance(callee, FunctionLike):
                yield from (op.call_arguments[index] for index in sorted(self.arguments(callee)))
                return
        for kind, value in op.effects():
            if kind in (WRITE, FREE):
                candidates = op.operands if value is None else [value]
                yield from (v for v in candidates if isinstance(v.type, ANY_MEMREF))
