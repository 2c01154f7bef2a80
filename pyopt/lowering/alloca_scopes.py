"""Removes a `memref.alloca_scope` without letting the stack grow each time that it runs."""

from __future__ import annotations

from itertools import takewhile

from pyopt.dialects import func, memref, scf
from pyopt.ir import (
    Builder,
    FunctionType,
    LoopLike,
    Operation,
    Rewriter,
    Symbols,
    SymbolTable,
    Value,
)
from pyopt.ir.nesting import captured_values


def remove_scope(scope: memref.AllocaScopeOp) -> func.FuncOp | None:
    """Moves its buffers to the start of the frame, or else makes it a function and gives that.

    The scf ops around it are taken to run in one thread.
    """
    allocas = [op for op in scope.find(memref.AllocaOp) if _frame_of(op) is scope]
    if not all(_is_one_fixed_buffer(alloca, scope) for alloca in allocas):
        return _outline(scope)
    entry = next(op for op in (scope, *scope.ancestors()) if op.parent_op is _frame_of(scope))
    assert entry.block.parent is not None
    for alloca in reversed(allocas):
        if (first := entry.block.parent.entry.first) is not None:
            alloca.move_before(first)
    rewriter = Rewriter.before(scope)
    rewriter.replace(scope, rewriter.inline_body(scope.body))
    return None


def _frame_of(op: Operation) -> Operation | None:
    return next((around for around in op.ancestors() if around.dialect != "scf"), None)


def _is_one_fixed_buffer(alloca: memref.AllocaOp, scope: Operation) -> bool:
    """Whether its size is known, and it is made at most once in each run of `scope`."""
    path = (alloca, *takewhile(lambda op: op is not scope, alloca.ancestors()))
    return not alloca.operands and not any(
        isinstance(op, (LoopLike, scf.WhileOp)) or not _is_in_entry_block(op) for op in path
    )


def _is_in_entry_block(op: Operation) -> bool:
    return op.block.parent is not None and op.block is op.block.parent.entry


def _outline(scope: memref.AllocaScopeOp) -> func.FuncOp | None:
    if (table := scope.enclosing(SymbolTable)) is None:
        return None
    captured = captured_values(scope)
    type_ = FunctionType(tuple(value.type for value in captured), tuple(scope.result_types))
    function = func.FuncOp("alloca_scope", type_, private=True)
    function.loc, builder = scope.loc, Builder(function.body.entry, loc=scope.loc)
    arguments: dict[Value, Value] = dict(zip(captured, function.arguments, strict=True))
    builder.insert(func.ReturnOp(builder.clone_body(scope.body, arguments)))
    Symbols().add(table, function)
    Rewriter.before(scope).replace(scope, func.CallOp(function.sym_name, captured, type_.results))
    return function
