"""All that the llvm dialect's pointers lead to. It counts as one variable, which has no shadow."""

from __future__ import annotations

from pyopt.ir import CallLike, Operation, SymbolRefAttr, Symbols

RAW_MEMORY = "\0raw memory"  # the name of no global
_PRINTERS = ("printf", "fprintf")


def is_raw_access(op: Operation) -> bool:
    """Whether a number may pass between the op and that memory."""
    if op.dialect != "llvm":
        return isinstance(op, CallLike) and any(type_.is_scalar for type_ in op.operand_types)
    if op.name == "llvm.load":
        return not _is_in_constant(op)
    callee = op.attributes.get("callee")
    return bool(op.effects()) and not (
        isinstance(callee, SymbolRefAttr) and callee.root in _PRINTERS
    )


def _is_in_constant(load: Operation) -> bool:
    from pyopt.dialects import llvm

    address = load.operands[0]
    while step := address.defined_by(llvm.GetElementPtrOp):
        address = step.base
    named = address.defined_by(llvm.AddressOfOp)
    target = named and Symbols().lookup(load, named.global_name)
    return isinstance(target, llvm.GlobalOp) and target.constant
