"""Decides which parts of a function are compiled as functions of their own, and how hard.

LLVM's loop analyses and its register allocator take more than linear time in a function's size.
"""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.machine import Effort
from pyopt.backend.llvm.values import Val, struct_of
from pyopt.backend.translation.captures import Captures
from pyopt.backend.translation.lifetimes import may_escape
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import arith, func, memref, scf
from pyopt.ir import (
    CallLike,
    LoopLike,
    MemRefType,
    Operation,
    ParallelLike,
    UnrankedMemRefType,
    Value,
)
from pyopt.ir.nesting import captured_values

_SHORT = 256  # trips, for which vectors hardly matter
_LONGEST_REMAINDER = 7
_MOST_LOOPS = 24  # in one LLVM function
_FEWEST_LOOPS = 3  # of a nest that is worth a call
_MANY_KERNELS = 6
_MANY_LOOPS = 256  # in a row, which are split off even if they are short
_MOST_OPS_FOR_A_STEP = 16  # that are not worth optimizing beside one kernel or loop


def plan_splits(t: Translator, function: func.FuncOp, address: Val) -> None:
    """For the function that `t` is about to define at `address`."""
    split = _large_nests(function)
    if (looping := _loops_of_cold_code(t, function)) is not None:
        split.update(looping)
        t.unit.apart[address] = Effort.COLD
    elif function.is_kernel:
        t.unit.apart[address] = _effort_for(function, function.arguments)
    t.special_rules = dict.fromkeys(split, _call_split_off)


def _effort_for(root: Operation, inputs: Iterable[Value]) -> Effort:
    """Less for vector code on static shapes, and least if nothing costly could leave its loops."""
    ops = root.walk()
    is_static = all(v.type.is_static for v in inputs if isinstance(v.type, MemRefType))
    if not is_static or any(isinstance(op, CallLike | ParallelLike | scf.WhileOp) for op in ops):
        return Effort.FULL
    if not all(_is_finished(op) for op in ops if isinstance(op, LoopLike)):
        return Effort.FULL
    is_costly = any(op.dialect == "math" or isinstance(op, arith.DivFOp) for op in ops)
    return Effort.VECTORIZED if is_costly else Effort.SCHEDULED


def _is_finished(loop: LoopLike) -> bool:
    """Whether LLVM would gain nothing by vectorizing or unrolling it."""
    if any(isinstance(op, LoopLike) or op.dialect == "vector" for op in loop.walk()[1:]):
        return True
    trips, around = loop.constant_trip_count or _SHORT + 1, loop.enclosing(LoopLike)
    is_remainder = around is not None and any(op.dialect == "vector" for op in around.walk())
    return trips <= (_SHORT if around is None else _LONGEST_REMAINDER * is_remainder)


def _loops_of_cold_code(t: Translator, function: func.FuncOp) -> list[Operation] | None:
    """If the function only allocates and starts kernels and loops: the ops that hold the loops."""
    ops = function.body.entry.ops
    if len(function.body.blocks) > 1 or len(ops) < _MANY_KERNELS or t.unit.target.is_device:
        return None
    callees = (t.program.lookup(op, op.callee) for op in ops if isinstance(op, func.CallOp))
    kernels = sum(isinstance(callee, func.FuncOp) and callee.is_kernel for callee in callees)
    looping = [op for op in ops if op.regions or _is_strided_copy(op)]
    steps = kernels + sum(any(isinstance(o, LoopLike) for o in op.walk()) for op in looping)
    is_long = kernels >= _MANY_KERNELS or steps >= _MANY_LOOPS
    if not is_long or len(ops) > _MOST_OPS_FOR_A_STEP * steps:
        return None
    if any(_needs_the_callers_stack(nested) for op in looping for nested in op.walk()):
        return None
    return looping


def _is_strided_copy(op: Operation) -> bool:
    types = op.operand_types if isinstance(op, memref.CopyOp) else ()
    return not all(isinstance(type_, MemRefType) and type_.layout is None for type_ in types)


def _large_nests(function: Operation) -> set[Operation]:
    """The largest nests that are small enough, if the function has many loops."""
    loops: dict[Operation | None, int] = {}
    ops = function.walk()
    for op in reversed(ops):
        loops[op] = loops.get(op, 0) + isinstance(op, LoopLike)
        loops[op.parent_op] = loops.get(op.parent_op, 0) + loops[op]
    return {
        op
        for op in ops[1:]
        if isinstance(op, LoopLike)
        and _FEWEST_LOOPS <= loops[op] <= _MOST_LOOPS < loops[op.parent_op]
        and not any(map(_needs_the_callers_stack, op.walk()))
    }


def _needs_the_callers_stack(op: Operation) -> bool:
    if isinstance(op, memref.AllocaOp):
        return may_escape(op.result)
    is_unranked = any(isinstance(type_, UnrankedMemRefType) for type_ in op.result_types)
    return is_unranked or op.name == "llvm.alloca"


def _call_split_off(t: Translator, nest: Operation) -> Parts:
    name = f"{t.name}.nest"
    callee, captures = Translator(t.program, nest, name), Captures(t, nest)
    callee.may_use_threads, callee.is_in_remainder = t.may_use_threads, t.is_in_remainder
    callee.blocks_after_wide_loop = t.blocks_after_wide_loop
    callee.special_rules = {op: _call_split_off for op in nest.walk()[1:] if op in t.special_rules}
    parameters, _ = captures.receive(callee)
    callee.translate(nest)
    results = callee.parts(nest.results)
    types = [part.type for part in results]
    callee.emit(f"ret {callee.pack(results)}")
    symbol = t.unit.local_symbol(name)
    callee.finish(symbol, f"internal {struct_of(types)}", parameters, "noinline")
    t.holds_vector_code = callee.holds_vector_code
    symbol = t.unit.shared(symbol)
    # Apart, it could inline nothing, and would have to take even the arguments that it ignores.
    if not nest.find(CallLike) and not nest.enclosing(LoopLike) and not nest.enclosing(scf.WhileOp):
        t.unit.apart[symbol] = _effort_for(nest, captured_values(nest))
    return t.unpack(t.call(struct_of(types), symbol, *captures.registers), types)
