"""Custom syntax of the scf dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import scf
from pyopt.ir import I1, INDEX, FunctionType, Mixed, Operation, Region, Type
from pyopt.syntax import (
    Argument,
    Attrs,
    Printer,
    Reader,
    Token,
    op_format,
    print_yield,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.rules.core import UNARY
from pyopt.syntax.rules.regions import (
    Carried,
    print_body,
    print_branches,
    print_carried,
    terminated,
    with_regions,
)

Bounds = tuple[Sequence[Mixed], Sequence[Mixed], Sequence[Mixed]]

shape("YIELD_OP", scf.YieldOp)(print_yield)
op_format(
    "SCF_EXECUTE_REGION_OP", scf.ExecuteRegionOp, "arrow($outputs){ $no_inline} $region$attrs"
)
op_format("SCF_CONDITION_OP", scf.ConditionOp, "($condition)$attrs{ $args : type($args)}")
op_format("SCF_REDUCE_OP", scf.ReduceOp, "{($values : type($values))} $reductions$attrs")
op_format("UNARY_OP", scf.ReduceReturnOp, UNARY)
op_format("SCF_IN_PARALLEL_OP", scf.InParallelOp, " $region$attrs")


@rule
def scf_for_head(
    r: Reader,
    _: type,
    is_unsigned: bool,
    counter: Argument,
    lower: Token,
    upper: Token,
    step: Token,
    carried: Carried,
    type_: Type | None,
) -> Operation:
    type_ = type_ or INDEX
    r.declare_entry([counter._replace(type=type_), *carried.arguments])
    first, end, stride = r.uses([lower, upper, step], type_)
    return scf.ForOp(first, end, stride, carried.inits, is_unsigned)


@rule
def scf_for_op(r: Reader, op: Operation, body: Region, attrs: Attrs | None) -> Operation:
    return with_attrs(with_regions(op, terminated(body, scf.YieldOp)), attrs)


@shape("SCF_FOR_OP", scf.ForOp)
def print_for(op: scf.ForOp, p: Printer) -> str:
    text = (
        f"{' unsigned' * op.unsigned_cmp} {p.value(op.induction_var)} = {p.value(op.lower_bound)}"
    )
    text += f" to {p.value(op.upper_bound)} step {p.value(op.step)}"
    text += print_carried(op, "iter_args", p)
    if op.step.type is not INDEX:
        text += f"  : {p.type_of(op.step)}"
    return f"{text} {print_body(op, op.region, p)}{p.attrs(op, 'unsignedCmp')}"


@rule
def scf_if_op(
    r: Reader,
    _: type,
    condition: Token,
    types: list[Type],
    then: Region,
    otherwise: Region | None,
    attrs: Attrs | None,
) -> Operation:
    regions = [terminated(each, scf.YieldOp) if each else Region() for each in (then, otherwise)]
    return scf.IfOp.create([r.use(condition, I1)], types, attrs, regions)


@shape("SCF_IF_OP", scf.IfOp)
def print_if(op: scf.IfOp, p: Printer) -> str:
    types = f" -> ({p.types(op.result_types)})" if op.results else ""
    return f" {p.value(op.condition)}{types}{print_branches(op, p)}{p.attrs(op)}"


@rule
def scf_index_switch_op(
    r: Reader,
    _: type,
    arg: Token,
    attrs: Attrs,
    types: list[Type],
    cases: list[tuple[int, Region]],
    default: Region,
) -> Operation:
    op = scf.IndexSwitchOp.build(
        arg=r.index(arg),
        cases=[case for case, _ in cases],
        outputs=types,
        default_region=terminated(default, scf.YieldOp),
        case_regions=[region for _, region in cases],
    )
    return with_attrs(op, attrs)


@shape("SCF_INDEX_SWITCH_OP", scf.IndexSwitchOp)
def print_index_switch(op: scf.IndexSwitchOp, p: Printer) -> str:
    text = f" {p.value(op.arg)}{p.attrs(op, 'cases')}"
    text += f" -> {p.types(op.result_types)} " if op.results else " "
    for case, region in zip(op.cases, op.case_regions, strict=True):
        text += f"{p.newline}case {case} {p.region(region)}"
    shows_yield = bool(op.results or op.default_region.entry.terminator.attributes)
    return f"{text}{p.newline}default {p.region(op.default_region, terminators=shows_yield)}"


@rule
def scf_while_head(
    r: Reader, _: type, pairs: list[tuple[Token, Token]] | None, type_: FunctionType
) -> Operation:
    pairs = pairs or []
    inits = r.uses([init for _, init in pairs], type_.inputs)
    r.declare_entry(Argument(name, t) for (name, _), t in zip(pairs, type_.inputs, strict=True))
    return scf.WhileOp(inits, type_.results)


@rule
def scf_while_op(
    r: Reader, op: Operation, before: Region, after: Region, attrs: Attrs
) -> Operation:
    return with_attrs(with_regions(op, before, after), attrs)


@shape("SCF_WHILE_OP", scf.WhileOp)
def print_while(op: scf.WhileOp, p: Printer) -> str:
    text = f" ({p.assignments(op.before_body.arguments, op.inits)})" if op.inits else ""
    text += f" : {p.functional_type(op)} {p.region(op.before, entry_arguments=False)}"
    return f"{text} do {p.region(op.after)}{p.attrs(op, keyword=True)}"


@rule
def scf_parallel_head(
    r: Reader,
    _: type,
    counters: list[Argument],
    lower: list[Token],
    upper: list[Token],
    step: list[Token],
    inits: list[Token],
    types: list[Type],
) -> Operation:
    r.declare_entry(counters)
    first, end, stride = (r.uses(names, [INDEX] * len(counters)) for names in (lower, upper, step))
    return scf.ParallelOp(first, end, stride, r.uses(inits, types))


@rule
def scf_parallel_op(r: Reader, op: Operation, body: Region, attrs: Attrs) -> Operation:
    return with_attrs(with_regions(op, terminated(body, scf.ReduceOp)), attrs)


@shape("SCF_PARALLEL_OP", scf.ParallelOp)
def print_parallel(op: scf.ParallelOp, p: Printer) -> str:
    text = f" ({p.values(op.induction_vars)}) = ({p.values(op.lower_bound)})"
    text += f" to ({p.values(op.upper_bound)}) step ({p.values(op.step)})"
    if op.init_vals:
        text += f" init ({p.values(op.init_vals)}){p.arrow_types(op.result_types)}"
    return f"{text} {p.region(op.region, entry_arguments=False)}{p.attrs(op)}"


@rule
def scf_normalized_bounds(r: Reader, upper: list[Mixed]) -> Bounds:
    return [0] * len(upper), upper, [1] * len(upper)


@rule
def scf_forall_head(
    r: Reader, _: type, counters: list[Argument], bounds: Bounds, shared: Carried
) -> Operation:
    r.declare_entry([*counters, *shared.arguments])
    return scf.ForallOp(*bounds, shared.inits)


@rule
def scf_forall_op(r: Reader, op: Operation, body: Region, attrs: Attrs) -> Operation:
    return with_attrs(with_regions(op, terminated(body, scf.InParallelOp)), attrs)


@shape("SCF_FORALL_OP", scf.ForallOp)
def print_forall(op: scf.ForallOp, p: Printer) -> str:
    text = f" ({p.values(op.induction_vars)})"
    if op.is_normalized:
        text += f" in ({p.mixed(op.upper_bound)})"
    else:
        text += f" = ({p.mixed(op.lower_bound)}) to ({p.mixed(op.upper_bound)})"
        text += f" step ({p.mixed(op.step)})"
    text += f"{print_carried(op, 'shared_outs', p)} {print_body(op, op.region, p)}"
    return text + p.attrs(op, "staticLowerBound", "staticUpperBound", "staticStep")
