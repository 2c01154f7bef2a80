"""Tests what would make an integer division trap, or a loop never end."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code, Parts, Range
from pyopt.backend.llvm.values import Val
from pyopt.backend.runtime.faults import Fault, fail, is_checked, require
from pyopt.backend.translation.affine_values import evaluate
from pyopt.dialects import arith
from pyopt.dialects.cf import OUT_OF_BOUNDS
from pyopt.ir import AffineMap, Operation, StringAttr


def check_division(code: Code, op: arith.Division, dividend: Val, divisor: Val) -> None:
    subscript = op.attributes.get(OUT_OF_BOUNDS)
    if op.is_speculatable or not (subscript or is_checked(code)):
        return
    is_zero = code.any_lane(code.compare("eq", divisor, 0))
    if isinstance(subscript, StringAttr):
        place, _, message = subscript.value.rpartition(": ")
        after = code.fork(is_zero)
        fail(code, Fault.BOUNDS, code.unit.string(place), "%s", code.unit.string(message))
        code.start(after)
        return
    message = f"'{op.name}' divides by zero"
    require(code, op, code.binary("xor", is_zero, 1), message, fault=Fault.ZERO_DIVISION)
    if op.is_signed:
        is_least = code.compare("eq", dividend, -(2 ** (dividend.width - 1)))
        overflows = code.any_lane(code.binary("and", is_least, code.compare("eq", divisor, -1)))
        message = f"'{op.name}' divides the least integer by -1"
        require(code, op, code.binary("xor", overflows, 1), message, fault=Fault.OVERFLOW)


def check_radix(code: Code, op: Operation, divisor: Val) -> None:
    """Of the affine dialect, which divides only by positive numbers."""
    if is_checked(code) and (divisor.number or 0) <= 0:
        is_zero, is_negative = (code.compare(order, divisor, 0) for order in ("eq", "slt"))
        message = f"'{op.name}' divides by zero"
        require(code, op, code.binary("xor", is_zero, 1), message, fault=Fault.ZERO_DIVISION)
        message = f"'{op.name}' divides by %lld, which is negative"
        require(code, op, code.binary("xor", is_negative, 1), message, divisor, fault=Fault.VALUE)


def evaluate_for(code: Code, op: Operation, map_: AffineMap, inputs: Parts) -> list[Val]:
    """The results of a map of `op`."""
    return evaluate(code, map_, inputs, lambda divisor: check_radix(code, op, divisor))


def with_checked_step(code: Code, loop: Operation, counter: Range) -> Range:
    """An empty range may have a step of zero, as the tiles of an empty array do."""
    lower, upper, step, unsigned, _ = counter
    if not is_checked(code) or (step.number or 0) > 0:
        return counter
    sign = "u" if unsigned else "s"
    least = code.cast("zext", code.compare(f"{sign}lt", lower, upper), step.type)
    message = f"'{loop.name}' has the step %lld, which is not positive"
    require(code, loop, code.compare(f"{sign}ge", step, least), message, step, fault=Fault.VALUE)
    return counter._replace(step=code.select(code.compare("ne", step, 0), step, 1))
