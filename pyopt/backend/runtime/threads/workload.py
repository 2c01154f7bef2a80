"""Estimates at run time how many operations a loop nest will execute."""

from __future__ import annotations

from pyopt.backend.llvm.code import Range
from pyopt.backend.llvm.values import Val, index
from pyopt.backend.translation.affine_values import trip_count
from pyopt.backend.translation.loops import ranges_of
from pyopt.backend.translation.translator import Translator
from pyopt.ir import INDEX, AffineMap, Block, LoopLike, NoEffect, Operation, Value
from pyopt.ir.carried import control_operands
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.target.costs import cost_of

Estimate = float | Val  # a number where the compiler knows it, and otherwise a double

_UNKNOWN_TRIPS = 64.0


def _combined(t: Translator, opcode: str, lhs: Estimate, rhs: Estimate) -> Estimate:
    if isinstance(lhs, Val):
        return t.binary(opcode, lhs, rhs)
    if isinstance(rhs, Val):
        return t.binary(opcode, rhs, lhs)
    return lhs + rhs if opcode == "fadd" else lhs * rhs


def _sample(t: Translator, variable: Value, counter: Range) -> Estimate:
    """Binds `variable` to its value half way, and gives the number of trips."""
    if (counter.step.number or 0) <= 0:  # the program may never reach this loop with this step
        step = t.value("i64", f"freeze {counter.step}")
        counter = counter._replace(step=t.intrinsic("smax", step, index(1)))
    trips = trip_count(t, counter)
    half = t.binary("sdiv", t.subtract(trips, index(1)), 2)
    t.values[variable] = [t.add(counter.lower, t.multiply(half, counter.step))]
    return t.cast("sitofp", trips, "double") if trips.number is None else float(trips.number)


def estimate_work(t: Translator, op: Operation) -> Estimate:
    """Inner bounds are evaluated in the middle of each outer range, as far as that is safe."""
    if not op.regions:
        return float(cost_of(op))
    trips: Estimate = 1.0 if isinstance(op, SelectsRegion) else _UNKNOWN_TRIPS
    if is_counted(op) and _has_known_bounds(t, op):
        trips = 1.0
        for variable, counter in zip(op.induction_vars, ranges_of(t, op), strict=True):
            trips = _combined(t, "fmul", trips, _sample(t, variable, counter))
    work: Estimate = 0.0
    for region in op.regions:
        for block in region.blocks:
            work = _combined(t, "fadd", work, _block_work(t, block))
    return _combined(t, "fmul", trips, work)


def _has_known_bounds(t: Translator, loop: LoopLike) -> bool:
    bounds = control_operands(loop)
    maps = [map_ for map_ in loop.attributes.values() if isinstance(map_, AffineMap)]
    if not all(result.is_pure_affine for map_ in maps for result in map_.results):
        return False  # it may divide by zero where the program would not
    return all(bound in t.values and bound.type is INDEX for bound in bounds)


def _block_work(t: Translator, block: Block) -> Estimate:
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
    total: Estimate = plain
    for work in nested:
        total = _combined(t, "fadd", total, work)
    return total


def _may_sample(t: Translator, op: Operation) -> bool:
    is_index = bool(op.results) and all(type_ is INDEX for type_ in op.result_types)
    is_safe = isinstance(op, NoEffect) and op.is_speculatable and not op.regions
    return is_index and is_safe and all(operand in t.values for operand in op.operands)
