"""Keeps a buffer with its caller where a callee would free it on some paths only."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from pyopt.analysis.memory.aliasing import Aliases, is_memref, underlying
from pyopt.dialects import func, memref
from pyopt.ir import Operation, Symbols, SymbolTable, Value

# By callee, and the positions of the arguments that it borrows.
_Copies = dict[tuple[func.FuncOp, tuple[int, ...]], func.FuncOp]


def lend_to_callees(
    root: Operation, buffers: dict[Value, None], returned: dict[func.FuncOp, Collection[int]]
) -> set[Value]:
    """Has such calls go to private copies, and gives the arguments that those only borrow.

    `buffers` and `returned` come to cover the copies too.
    """
    aliases, symbols, borrowed = Aliases(), Symbols(), set[Value]()

    @cache
    def frees_of(argument: Value) -> list[Operation]:
        found, reached = list[Operation](), {argument: None}
        for value in (pending := [argument]):  # grows as it goes
            for user, position in (use for view in aliases.views(value) for use in view.uses()):
                found += [user] if isinstance(user, memref.DeallocOp | memref.ReallocOp) else []
                callee = _defined_callee(user, symbols)
                if callee and (parameter := callee.arguments[position]) not in reached:
                    reached[parameter] = None
                    pending.append(parameter)
        return found

    def is_lent(call: func.CallOp, given: Value, argument: Value) -> bool:
        if not is_memref(given) or not all(
            r in buffers or r in borrowed for r in aliases.roots(given)
        ):
            return False
        buffer, frees = underlying(given), frees_of(argument)
        is_sure = any(op.block is argument.block and op.operands[0] is argument for op in frees)
        return bool(frees) and not (is_sure and buffer in buffers and buffer.block is call.block)

    # Calls share no copies, as one buffer that the program keeps would decide for the others.
    calls = [(call, _Copies()) for call in root.find(func.CallOp) if isinstance(root, SymbolTable)]
    for call, copies in calls:  # grows as it goes
        callee = _defined_callee(call, symbols)
        pairs = zip(call.arguments, callee.arguments, strict=True) if callee else ()
        lent = tuple(argument.index for given, argument in pairs if is_lent(call, given, argument))
        if callee is None or not lent:
            continue
        if (callee, lent) not in copies:
            copies[callee, lent] = copy = func.private_copy(callee, "borrowing_", symbols)
            twins = zip(callee.walk(), copy.walk(), strict=True)
            results = (
                pair for old, new in twins for pair in zip(old.results, new.results, strict=True)
            )
            buffers |= {new: None for old, new in results if old in buffers}
            returned[copy] = returned.get(callee, ())
            borrowed.update(copy.arguments[position] for position in lent)
            calls += ((inner, copies) for inner in copy.find(func.CallOp))
        call.callee = copies[callee, lent].sym_name
    return borrowed


def _defined_callee(op: Operation, symbols: Symbols) -> func.FuncOp | None:
    callee = func.find_function(op, op.callee, symbols) if isinstance(op, func.CallOp) else None
    return None if callee is None or callee.is_declaration else callee
