"""Estimates at run time how many operations a loop nest will execute."""

from __future__ import annotations

from pyopt.backend.code import Range
from pyopt.backend.loops import loop_ranges, ranges_of
from pyopt.backend.translator import Translator
from pyopt.backend.values import Val, constant
from pyopt.ir import INDEX, Block, CallLike, LoopLike, NoEffect, Operation
from pyopt.ir.structured import SelectsRegion

Work = float | Val  # a number where the compiler knows it, and otherwise a double

_UNKNOWN_TRIPS = 64.0
_CALL_COST = 500.0
_MATH_COST = 10.0


def _combined(t: Translator, opcode: str, lhs: Work, rhs: Work) -> Work:
    if isinstance(lhs, Val):
        return t.binary(opcode, lhs, rhs)
    if isinstance(rhs, Val):
        return t.binary(opcode, rhs, lhs)
    return lhs + rhs if opcode == "fadd" else lhs * rhs


def _trips(t: Translator, counter: Range) -> Work:
    lower, upper, step = (bound.number for bound in counter[:3])
    if lower is not None and upper is not None and step:
        return float(max(-((lower - upper) // step), 0))
    span = t.cast("sitofp", t.binary("sub", counter.upper, counter.lower), "double")
    trips = t.binary("fdiv", span, t.cast("sitofp", counter.step, "double"))
    return t.intrinsic("maxnum", trips, constant("double", 0))


def estimate_work(t: Translator, op: Operation) -> Work:
    """Inner bounds are evaluated in the middle of each outer range, as far as that is safe."""
    if not op.regions:
        is_call = isinstance(op, CallLike) or op.name == "memref.copy"
        return _CALL_COST if is_call else _MATH_COST if op.dialect == "math" else 1.0
    trips: Work = 1.0 if isinstance(op, SelectsRegion) else _UNKNOWN_TRIPS
    if isinstance(op, LoopLike) and loop_ranges.get(op) and _has_known_bounds(t, op):
        trips = 1.0
        for variable, counter in zip(op.induction_vars, ranges_of(t, op), strict=True):
            trips = _combined(t, "fmul", trips, _trips(t, counter))
            half = t.binary("ashr", t.binary("sub", counter.upper, counter.lower), 1)
            t.values[variable] = [t.binary("add", counter.lower, half)]
    work: Work = 0.0
    for region in op.regions:
        for block in region.blocks:
            work = _combined(t, "fadd", work, _block_work(t, block))
    return _combined(t, "fmul", trips, work)


def _has_known_bounds(t: Translator, loop: LoopLike) -> bool:
    bounds = loop.operands[: len(loop.operands) - len(loop.carried_inits)]
    return all(bound in t.values for bound in bounds)


def _block_work(t: Translator, block: Block) -> Work:
    ops = block.ops[:-1]
    holds_loops = any(op.regions for op in ops)
    plain, nested = 1.0, []
    for op in ops:
        if holds_loops and _may_sample(t, op):
            t.translate(op)
        work = estimate_work(t, op)
        if isinstance(work, Val):
            nested.append(work)
        else:
            plain += work
    total: Work = plain
    for work in nested:
        total = _combined(t, "fadd", total, work)
    return total


def _may_sample(t: Translator, op: Operation) -> bool:
    is_index = bool(op.results) and all(type_ is INDEX for type_ in op.result_types)
    is_safe = isinstance(op, NoEffect) and op.is_speculatable and not op.regions
    return is_index and is_safe and all(operand in t.values for operand in op.operands)
