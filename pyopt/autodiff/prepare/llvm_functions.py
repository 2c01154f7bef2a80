"""Writes what is to be differentiated in the llvm dialect with the ops that have rules."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.autodiff.prepare.llvm_slots import raise_slots
from pyopt.dialects import arith, enzyme, func, llvm, ub, vector
from pyopt.dialects.func import libm
from pyopt.ir import (
    INDEX,
    Operation,
    Region,
    Rewriter,
    Symbols,
    SymbolTable,
    element_type,
    symbol_references,
)
from pyopt.lowering.llvm_arithmetic import raise_arithmetic
from pyopt.passes import CompileOptions

_PASSED_IN_MEMORY = ("llvm.byval", "llvm.inalloca", "llvm.preallocated")


class Counterparts:
    """A private `func.func` for each `llvm.func`, which itself stays as it is for its callers."""

    def __init__(self, module: SymbolTable, options: CompileOptions) -> None:
        self._module = module
        self._options = options
        self._symbols = Symbols()
        self._made: dict[Operation, func.FuncOp] = {}
        self._seen: set[Operation] = set()
        self._pending: list[func.FuncOp] = []

    def prepare(self, names: Iterable[str]) -> list[str]:
        """Takes these functions and those that enzyme ops name. Gives the names to use for them."""
        self._declare_libm()
        renamed = [self._reach(name, self._module) for name in names]
        for op in self._module.find(enzyme.DifferentiateOp):
            if op.enclosing(SymbolTable) is self._module:
                op.fn = self._reach(op.fn, op)
        while self._pending:
            self._raise(self._pending.pop())
        return renamed

    def _declare_libm(self) -> None:
        """One name is one symbol, so here the declaration and all its calls change dialect."""
        addressed = {op.global_name for op in self._module.find(llvm.AddressOfOp)}
        names = set()
        for op in self._module.find(llvm.FuncOp):
            name = op.sym_name
            if op.parent_op is not self._module or name in addressed or name not in libm.SYMBOLS:
                continue
            if op.is_declaration and op.function_type is libm.type_of(name):
                Rewriter.before(op).replace(op, func.FuncOp(name, op.function_type, Region(), True))
                names.add(name)
        for call in self._module.find(llvm.CallOp):
            if call.callee in names and call.enclosing(SymbolTable) is self._module:
                _call_instead(call, call.callee)

    def _reach(self, name: str, user: Operation) -> str:
        function = self._symbols.lookup(self._module, name)
        if isinstance(function, llvm.FuncOp):
            if not _has_counterpart(function):
                raise user.error(
                    f"cannot differentiate @{name}, which has no body, is variadic, or takes a "
                    "struct in memory"
                )
            function = self._made.get(function) or self._counterpart(function)
        if not isinstance(function, func.FuncOp):
            return name
        if function not in self._seen:
            self._seen.add(function)
            self._pending.append(function)
        return function.sym_name

    def _counterpart(self, original: llvm.FuncOp) -> func.FuncOp:
        type_ = original.function_type
        function = func.FuncOp(original.sym_name, type_, original.body.clone(), private=True)
        marks = original.discardable_attributes.items()
        function.attributes |= {key: value for key, value in marks if key.startswith("enzyme")}
        function.loc = original.loc
        self._symbols.add(self._module, function, original.next)
        self._made[original] = function
        return function

    def _raise(self, function: func.FuncOp) -> None:
        _raise_exits(function)
        raise_arithmetic(function, self._options)
        raise_slots(function)
        for op in function.walk():
            if isinstance(op, llvm.Remark):
                op.erase()
            elif isinstance(
                op, llvm.ExtractElementOp | llvm.InsertElementOp | llvm.ShuffleVectorOp
            ):
                _raise_lanes(op)
            elif isinstance(op, llvm.CallOp) and op.callee is not None:
                callee = self._symbols.lookup(op, op.callee)
                if isinstance(callee, llvm.FuncOp) and _has_counterpart(callee):
                    _call_instead(op, self._reach(op.callee, op))
            elif op.dialect != "llvm":
                for reference in symbol_references(op):
                    if isinstance(self._symbols.lookup(op, reference), func.FuncOp):
                        self._reach(reference.root, op)


def _raise_exits(function: func.FuncOp) -> None:
    results = function.function_type.results
    for end in (block.terminator for block in function.body.blocks):
        b = Rewriter.before(end)
        if isinstance(end, llvm.ReturnOp):
            b.replace(end, func.ReturnOp(end.operands))
        elif isinstance(end, llvm.UnreachableOp):
            b.replace(end, func.ReturnOp([b.value(ub.PoisonOp(t)) for t in results]))


def _raise_lanes(op: llvm.ExtractElementOp | llvm.InsertElementOp | llvm.ShuffleVectorOp) -> None:
    """A C compiler packs even scalar arithmetic into vectors."""
    b = Rewriter.before(op)
    if element_type(op.result.type).is_scalar:
        return
    if isinstance(op, llvm.ShuffleVectorOp):
        b.replace(op, vector.ShuffleOp(op.first, op.second, op.mask))
        return
    lane = [b.folded(arith.IndexCastUIOp(op.position, INDEX))]
    is_read = isinstance(op, llvm.ExtractElementOp)
    b.replace(
        op,
        vector.ExtractOp(op.vector, lane)
        if is_read
        else vector.InsertOp(op.operands[1], op.vector, lane),
    )


def _has_counterpart(function: llvm.FuncOp) -> bool:
    is_copied = any(each.get(key) for each in function.arg_attrs or () for key in _PASSED_IN_MEMORY)
    return not (function.is_declaration or function.prototype.is_variadic or is_copied)


def _call_instead(call: llvm.CallOp, name: str) -> None:
    new = func.CallOp(name, call.inputs, call.result_types)
    marks = call.discardable_attributes.items()
    new.attributes |= {key: value for key, value in marks if key.startswith("enzyme")}
    Rewriter.before(call).replace(call, new)
