"""affine: loops, branches and accesses, with their maps evaluated in place."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import TRUE, Val, zero
from pyopt.backend.runtime.arithmetic_checks import check_radix, evaluate_for
from pyopt.backend.runtime.threads import translate_parallel
from pyopt.backend.translation.accesses import prefetch, translate_load, translate_store
from pyopt.backend.translation.affine_values import extreme, floor_divide, modulo
from pyopt.backend.translation.arithmetic import combine, splat_parts
from pyopt.backend.translation.loops import ranges_of, translate_for, translate_if
from pyopt.backend.translation.parallel import ParallelLoop
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import affine
from pyopt.ir import AffineMap

translates(affine.ForOp)(translate_for)
translates(affine.LoadOp, affine.VectorLoadOp)(translate_load)
translates(affine.StoreOp, affine.VectorStoreOp)(translate_store)


@translates(affine.PrefetchOp)
def _prefetch(t: Translator, op: affine.PrefetchOp) -> None:
    prefetch(t, op, op.is_write, op.locality_hint, op.is_data_cache)


@translates(affine.ApplyOp, affine.MinOp, affine.MaxOp)
def _apply(t: Translator, op: affine.ApplyOp | affine.MinOp | affine.MaxOp) -> Val:
    results = evaluate_for(t, op, op.map, t.each(op.map_operands))
    return extreme(t, "smax" if isinstance(op, affine.MaxOp) else "smin", results)


@translates(affine.LinearizeIndexOp)
def _linearize(t: Translator, op: affine.LinearizeIndexOp) -> Val:
    linear, *digits = t.each(op.multi_index)
    for digit, radix in zip(digits, t.each(op.effective_basis), strict=True):
        linear = t.add(t.multiply(linear, radix), digit)
    return linear


@translates(affine.DelinearizeIndexOp)
def _delinearize(t: Translator, op: affine.DelinearizeIndexOp) -> Parts:
    rest, digits = t[op.linear_index], []
    for radix in reversed(t.each(op.effective_basis)):
        check_radix(t, op, radix)
        digits.append(modulo(t, rest, radix))
        rest = floor_divide(t, rest, radix)
    return [rest, *reversed(digits)]


@translates(affine.IfOp)
def _if(t: Translator, op: affine.IfOp) -> Parts:
    condition = op.condition
    map_ = AffineMap(condition.num_dims, condition.num_symbols, condition.constraints)
    sides, holds = evaluate_for(t, op, map_, t.each(op.inputs)), TRUE
    for side, is_equality in zip(sides, condition.is_equality, strict=True):
        holds = t.binary("and", holds, t.compare("eq" if is_equality else "sge", side, 0))
    return translate_if(t, op, holds)


@translates(affine.ParallelOp)
def _parallel(t: Translator, op: affine.ParallelOp) -> Parts:
    combiners = op.combiners
    reductions = list(zip(combiners, op.result_types, strict=True))
    per_part = [(combiner, type_) for combiner, type_ in reductions for _ in part_types(type_)]
    inits = [
        part
        for start, type_ in zip(op.initial_values, op.result_types, strict=True)
        for part in splat_parts(start, type_) or map(zero, part_types(type_))
    ]

    def combine_all(t: Translator, totals: Parts, terms: Parts) -> Parts:
        operands = zip(per_part, totals, terms, strict=True)
        return [combine(t, *reduction, total, term) for reduction, total, term in operands]

    identities = None if None in combiners else inits
    return translate_parallel(t, ParallelLoop(op, ranges_of(t, op), inits, combine_all, identities))
