"""scf: structured control flow becomes branches directly."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import Val
from pyopt.backend.runtime.threads import translate_parallel
from pyopt.backend.translation.arithmetic import identity
from pyopt.backend.translation.loops import ranges_of, translate_for, translate_if
from pyopt.backend.translation.parallel import ParallelLoop
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import scf

translates.add(scf.ForOp, translate_for)


@translates(scf.IfOp)
def _if(t: Translator, op: scf.IfOp) -> Parts:
    return translate_if(t, op, t[op.condition])


@translates(scf.WhileOp)
def _while(t: Translator, op: scf.WhileOp) -> Parts:
    header = t.label_for(op.inits)
    t.jump(header, t.parts(op.inits))
    condition, *passed = t.inline(op.before_body, t.start(header))
    done = t.fork(condition)
    t.jump(header, t.inline(op.after_body, passed))
    t.start(done)
    return passed


@translates(scf.IndexSwitchOp)
def _index_switch(t: Translator, op: scf.IndexSwitchOp) -> Parts:
    after = t.label_for(op.results)
    regions = op.default_region, *op.case_regions
    for label, region in zip(t.switch(t[op.arg], op.cases), regions, strict=True):
        t.start(label)
        t.jump(after, t.inline(region.entry))
    return t.start(after)


@translates(scf.ExecuteRegionOp)
def _execute_region(t: Translator, op: scf.ExecuteRegionOp) -> Parts:
    after = t.label_for(op.results)
    t.inline_region(op.region, (), lambda exit_: t.jump(after, t.parts(exit_.operands)))
    return t.start(after)


@translates(scf.ParallelOp)
def _parallel(t: Translator, op: scf.ParallelOp) -> Parts:
    combiners = [region.entry for region in op.reduce_op.reductions]

    def combine(t: Translator, totals: Parts, terms: Parts) -> Parts:
        results: list[Val] = []
        for block in combiners:
            span = slice(len(results), len(results) + len(part_types(block.arguments[0].type)))
            results += t.inline(block, [*totals[span], *terms[span]])
        return results

    reductions = zip(op.combiners, op.result_types, strict=True)
    known = [parts for cls, type_ in reductions if cls and (parts := identity(cls, type_))]
    identities = (
        [part for parts in known for part in parts] if len(known) == len(combiners) else None
    )
    loop = ParallelLoop(op, ranges_of(t, op), t.parts(op.init_vals), combine, identities)
    return translate_parallel(t, loop)


@translates(scf.ForallOp)
def _forall(t: Translator, op: scf.ForallOp) -> Parts:
    if op.outputs:
        raise op.error("must be bufferized before it is compiled")
    return translate_parallel(t, ParallelLoop(op, ranges_of(t, op), (), lambda *_: (), ()))
