"""Vector ops that compute, and vector.print."""

from __future__ import annotations

import itertools
from functools import reduce

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import row_length
from pyopt.backend.llvm.values import Val, index, vector_literal, zero
from pyopt.backend.rules.math import fused_multiply_add
from pyopt.backend.runtime.printing import print_text, print_value
from pyopt.backend.translation.arithmetic import combine, fast_math_flags
from pyopt.backend.translation.elementwise import translates_rows
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import arith, vector
from pyopt.ir import Operation, VectorType

translates_rows(vector.FMAOp)(fused_multiply_add)

_INTEGER_REDUCTIONS: dict[type[Operation], str] = {
    arith.AddIOp: "add",
    arith.MulIOp: "mul",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.XOrIOp: "xor",
    arith.MaxSIOp: "smax",
    arith.MaxUIOp: "umax",
    arith.MinSIOp: "smin",
    arith.MinUIOp: "umin",
}
_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


@translates(vector.ReductionOp)
def _reduction(t: Translator, op: vector.ReductionOp) -> Val:
    combiner, row, flags = op.combiner, t[op.vector], fast_math_flags(op)
    terms = [] if op.acc is None else [t[op.acc]]
    if name := _INTEGER_REDUCTIONS.get(combiner):
        terms.append(t.intrinsic(f"vector.reduce.{name}", row, result=row.element))
        flags = ""
    elif combiner in (arith.AddFOp, arith.MulFOp) and "reassoc" not in flags:
        terms += t.elements(row)
    else:
        while half := row.lanes // 2:
            if row.lanes % 2:
                terms.append(t.extract(row, index(row.lanes - 1)))
            halves = t.shuffle(row, range(half)), t.shuffle(row, range(half, 2 * half))
            row = combine(t, combiner, op.result.type, *halves, flags)
        terms += t.elements(row)
    return reduce(lambda a, b: combine(t, combiner, op.result.type, a, b, flags), terms)


@translates(vector.StepOp)
def _step(t: Translator, op: vector.StepOp) -> Val:
    return vector_literal("i64", range(op.result.type_as(VectorType).num_elements))


@translates(vector.CreateMaskOp, vector.ConstantMaskOp)
def _mask(t: Translator, op: vector.CreateMaskOp | vector.ConstantMaskOp) -> Parts:
    type_ = op.result.type_as(VectorType)
    *outer, bound = t.each(op.bounds if isinstance(op, vector.CreateMaskOp) else op.mask_dim_sizes)
    lanes = row_length(type_)
    # Narrow lanes compare in fewer instructions, so clamp the bound to fit them.
    clamped = t.intrinsic("smin", t.intrinsic("smax", bound, index(0)), index(lanes))
    limits = t.splat(t.resize(clamped, "i32"), lanes)
    full = t.compare("slt", vector_literal("i32", range(lanes)), limits)
    rows = []
    for position in itertools.product(*map(range, type_.shape[:-1])):
        row = full
        for size, coordinate in zip(outer, position, strict=True):
            row = t.select(t.compare("sgt", size, coordinate), row, zero(row.type))
        rows.append(row)
    return rows


@translates(vector.PrintOp)
def _print(t: Translator, op: vector.PrintOp) -> None:
    if op.source is not None:
        print_value(t, op.source.type, t.values[op.source])
    print_text(t, _PUNCTUATION[op.punctuation] if op.string_literal is None else op.string_literal)
