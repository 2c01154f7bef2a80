"""Compiles the loop nests of a large function as functions of their own.

LLVM's loop analyses and its register allocator take more than linear time in a function's loops.
"""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.values import struct_of
from pyopt.backend.translation.captures import Captures
from pyopt.backend.translation.lifetimes import may_escape
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import memref
from pyopt.ir import LoopLike, Operation, UnrankedMemRefType

_MOST_LOOPS = 24  # in one LLVM function
_FEWEST_LOOPS = 3  # of a nest that is worth a call


def nests_to_split_off(function: Operation) -> set[Operation]:
    """The largest nests that are small enough."""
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
    return any(isinstance(type_, UnrankedMemRefType) for type_ in op.result_types)


def call_split_off(t: Translator, nest: Operation) -> Parts:
    name = f"{t.name}.nest"
    callee, captures = Translator(t.program, nest, name), Captures(t, nest)
    callee.may_use_threads, callee.is_in_remainder = t.may_use_threads, t.is_in_remainder
    callee.blocks_after_wide_loop = t.blocks_after_wide_loop
    parameters, _ = captures.receive(callee)
    callee.translate(nest)
    results = callee.parts(nest.results)
    types = [part.type for part in results]
    callee.emit(f"ret {callee.pack(results)}")
    symbol = t.unit.local_symbol(name)
    callee.finish(symbol, f"internal {struct_of(types)}", parameters, "noinline")
    t.holds_vector_code = callee.holds_vector_code
    return t.unpack(t.call(struct_of(types), t.unit.shared(symbol), *captures.registers), types)
