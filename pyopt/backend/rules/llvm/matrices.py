"""Matrices that lie in a vector column by column, which LLVM's code generator does not take."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.values import Val
from pyopt.backend.rules.llvm.calls import call_with_immediates
from pyopt.backend.translation.arithmetic import combine
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import arith, llvm
from pyopt.ir import FloatType, element_type


@translates(llvm.MatrixTransposeOp)
def _transpose(t: Translator, op: llvm.MatrixTransposeOp) -> Val | Parts:
    if t.program.is_compiled_elsewhere:  # whose flags choose the layout
        return call_with_immediates(t, op)
    lanes = (column * op.rows + row for row in range(op.rows) for column in range(op.columns))
    return t.shuffle(t[op.inputs[0]], lanes)


@translates(llvm.MatrixMultiplyOp)
def _multiply(t: Translator, op: llvm.MatrixMultiplyOp) -> Val | Parts:
    if t.program.is_compiled_elsewhere:
        return call_with_immediates(t, op)
    (lhs, rhs), type_, depth = t.each(op.inputs), op.result.type, op.lhs_columns
    is_float = isinstance(element_type(type_), FloatType)
    add, multiply = (arith.AddFOp, arith.MulFOp) if is_float else (arith.AddIOp, arith.MulIOp)
    places = [(row, column) for column in range(op.rhs_columns) for row in range(op.lhs_rows)]

    def term(k: int) -> Val:
        left = t.shuffle(lhs, (k * op.lhs_rows + row for row, _ in places))
        right = t.shuffle(rhs, (column * depth + k for _, column in places))
        return combine(t, multiply, type_, left, right)

    total = term(0)
    for k in range(1, depth):
        total = combine(t, add, type_, total, term(k))
    return total
