"""Simplifying, bounding and building affine expressions."""

import itertools
import random

import pytest

from pyopt.dialects import affine, arith
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineMap,
    AffineSymbol,
    Builder,
    verify,
)
from pyopt.ir.affine_simplify import Multiples, flatten, range_of, simplify_expr
from pyopt.syntax import parse_module

D0, D1, S0 = AffineDim(0), AffineDim(1), AffineSymbol(0)


def random_expr(rng, depth):
    """Raw nodes, so that no operator simplifies them first."""
    if not depth:
        return rng.choice([D0, D0, D1, S0, AffineConstant(rng.randint(-9, 9))])
    operator = rng.choice(["+", "+", "+", "*", "*", "mod", "floordiv", "ceildiv"])
    if operator == "+":
        rhs = random_expr(rng, rng.randrange(depth))
    else:
        constants = [2, 3, 4, 4, 8] + [-1, -2, -4] * (operator == "*")
        rhs = rng.choice([*map(AffineConstant, constants), S0])
    return AffineBinary(operator, random_expr(rng, depth - 1), rhs)


def evaluate(expr, point):
    if not isinstance(expr, AffineBinary):
        return expr.value if isinstance(expr, AffineConstant) else point[expr]
    a, b = evaluate(expr.lhs, point), evaluate(expr.rhs, point)
    if expr.operator in "+*":
        return a + b if expr.operator == "+" else a * b
    return {"mod": a % b, "floordiv": a // b, "ceildiv": -(-a // b)}[expr.operator]


@pytest.mark.parametrize("uses_ranges", [False, True])
def test_simplification_keeps_values_and_settles(uses_ranges):
    rng = random.Random(0)
    for _ in range(600):
        expr, step = random_expr(rng, rng.randint(1, 4)), rng.choice([1, 2, 4, 8])
        first, low = rng.randint(-2, 1) * step, rng.randint(-2, 1)
        inputs = {
            D0: range(first, first + 4 * step, step),
            D1: range(low, low + 3),
            S0: range(1, 4),
        }
        ranges = {leaf: Multiples(r[0], r[-1], r.step) for leaf, r in inputs.items() if uses_ranges}
        simple, bounds = simplify_expr(expr, ranges), range_of(expr, ranges)
        settled = simplify_expr(simple, ranges)
        assert simplify_expr(settled, ranges) is settled, expr
        for values in itertools.product(*inputs.values()):
            point = dict(zip(inputs, values, strict=True))
            value = evaluate(expr, point)
            assert evaluate(simple, point) == value, (expr, simple, point)
            assert bounds.low <= value <= bounds.high, (expr, point)
            assert (value % bounds.divisor if bounds.divisor else value) == 0, (expr, point)


@pytest.mark.parametrize(
    ("expr", "simple"),
    [
        ((D0 + D1) * 2 - D1 - D0 * 2, D1),
        (D1 + D0 // 4 * 4 + D0 % 4, D0 + D1),
        (D0 * 2 + D1 - D0 // 4 * 8, D1 + D0 % 4 * 2),
        ((D0 * 2 + 4) // 8, (D0 + 2) // 4),
        ((D0 * S0 + D1) % S0, D1 % S0),
        ((D0 - D0 % S0) % S0, AffineConstant(0)),
        (D0 % 4 // 4, AffineConstant(0)),
    ],
)
def test_simplifies(expr, simple):
    assert simplify_expr(expr) is simple


def test_flattens_to_coefficients():
    form = flatten((D0 + 3) * 2 - S0 + D0)
    assert (form.terms, form.constant, form.is_linear) == ({D0: 3, S0: -1}, 6, True)


def test_builders_compose_and_fold():
    module = parse_module("func.func @f(%n: index) { affine.for %i = 0 to %n {} return }")
    [loop] = module.find(affine.ForOp)
    b, i, n = Builder.before(loop.body.terminator), loop.induction_var, loop.operands[0]
    shifted = affine.composed_apply(b, D0 + D1, [i, n])
    assert shifted.defining_op.map is AffineMap.of(1, 1, [D0 + S0])
    assert affine.is_valid_dim(shifted) and not affine.is_valid_symbol(shifted)
    assert affine.composed_apply(b, D0 - D1, [shifted, n]) is i
    assert affine.composed_apply(b, D0 * S0, [6, 7]) == 42
    assert affine.composed_min(b, AffineMap.of(1, 0, [D0 + 1, D0]), [n]) is n
    assert affine.composed_max(b, AffineMap.of(1, 0, [D0, 0]), [n]).defined_by(affine.MaxOp)
    assert affine.composed_apply(b, D0 * S0, [i, i]).defined_by(arith.MulIOp)
    verify(module)
