"""The index algebra and its reader agree with the arithmetic that they stand for."""

import operator
import random

import pytest

from pyopt.analysis.index import Index, Nonlinear, Variable, maximum, minimum
from pyopt.analysis.index.assumptions import NestReader
from pyopt.analysis.index.limits import Limits, upper_limit
from pyopt.analysis.sets import TooComplexError, equal, exists, is_satisfiable, negation
from pyopt.dialects import arith, scf
from pyopt.ir import I8, I32, I64, INDEX, Block, Builder, bit_width, constant_int

i, j, n = (Variable(name) for name in "ijn")
I, J, N = map(Index.of, (i, j, n))  # noqa: E741


def at(index, numbers):
    return index.substitute({leaf: Index(numbers[leaf]) for leaf in index.leaves()}).constant


def nested_remainders(depth):
    index = I
    for level in range(depth):
        index = (index * (3 + 2 * level) + J) % (101 + 2 * level)
    return index


def test_products_have_one_form_and_come_apart():
    flat = (I + 1) * N + J
    assert flat == N * I + J + N
    assert flat.split(n) == (I + 1, J)
    assert not flat.is_affine_in(lambda leaf: leaf is i)
    assert flat.is_affine_in(lambda leaf: leaf is j)


def test_nested_remainders_grow_linearly():
    assert nested_remainders(40).weight < 3 * 40 + 30


def test_sets_refuse_many_divisions():
    with pytest.raises(TooComplexError):
        is_satisfiable([equal(nested_remainders(12), 5)])


def test_a_product_is_never_proved_to_cover():
    assert not is_satisfiable([I * N - 1, -(N * I)])
    with pytest.raises(TooComplexError):
        is_satisfiable([negation(exists([i], [equal(I * N, J)]))])


def random_index(rng, depth):
    """An index, and a function that computes it with Python's integers."""
    if not depth:
        leaf = rng.choice([i, j, n, rng.randint(-5, 5)])
        return Index.of(leaf), lambda numbers: numbers.get(leaf, leaf)
    (a, f), (b, g) = random_index(rng, depth - 1), random_index(rng, rng.randrange(depth))
    op = rng.choice(
        [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max]
    )
    if op in (operator.floordiv, operator.mod):
        by = rng.choice([2, 3, 8, n])
        b, g = Index.of(by), lambda numbers: numbers.get(by, by)
    return {min: minimum, max: maximum}.get(op, op)(a, b), lambda at: op(f(at), g(at))


def test_algebra_and_limits_agree_with_integers():
    rng, limited = random.Random(0), 0
    ranges = {n: Limits(Index(1), Index(5)), i: Limits(Index(-2), N, 1), j: Limits(I, N + 1, 2)}
    for _ in range(300):
        index, compute = random_index(rng, 4)
        limit = upper_limit(index, ranges.get)
        limited += limit is not None
        for _ in range(6):
            numbers = {n: rng.randint(1, 5)}
            numbers[i] = rng.randint(-2, numbers[n])
            numbers[j] = rng.randint(numbers[i], numbers[n] + 1)
            assert at(index, numbers) == compute(numbers), index
            assert limit is None or compute(numbers) <= limit.static, index
    assert limited > 200


def signed(number, width):
    return (number + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


# On the signed operands and then the unsigned ones. The last eight get a small positive constant.
BINARY = {
    arith.AddIOp: lambda a, b, u, v: a + b,
    arith.SubIOp: lambda a, b, u, v: a - b,
    arith.MulIOp: lambda a, b, u, v: a * b,
    arith.AndIOp: lambda a, b, u, v: a & b,
    arith.OrIOp: lambda a, b, u, v: a | b,
    arith.XOrIOp: lambda a, b, u, v: a ^ b,
    arith.MinSIOp: lambda a, b, u, v: min(a, b),
    arith.MinUIOp: lambda a, b, u, v: min(u, v),
    arith.MaxUIOp: lambda a, b, u, v: max(u, v),
    arith.ShLIOp: lambda a, b, u, v: a << b,
    arith.ShRSIOp: lambda a, b, u, v: a >> b,
    arith.ShRUIOp: lambda a, b, u, v: u >> b,
    arith.DivUIOp: lambda a, b, u, v: u // b,
    arith.RemUIOp: lambda a, b, u, v: u % b,
    arith.CeilDivUIOp: lambda a, b, u, v: -(-u // b),
    arith.CeilDivSIOp: lambda a, b, u, v: -(-a // b),
    arith.RemSIOp: lambda a, b, u, v: abs(a) % b * (1 if a > 0 else -1),
}
COMPARISONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def run(op, numbers):
    both = [(numbers[v], numbers[v] % 2 ** bit_width(v.type)) for v in op.operands]
    if isinstance(op, arith.CmpIOp):
        return COMPARISONS[op.predicate[1:]](*(pair[op.predicate[0] == "u"] for pair in both))
    if isinstance(op, arith.SelectOp):
        return both[1 if both[0][0] else 2][0]
    if isinstance(op, arith.CastOp):
        number = both[0][isinstance(op, arith.IndexCastUIOp)]
    elif both:
        number = BINARY[type(op)](both[0][0], both[1][0], both[0][1], both[1][1])
    else:
        number = constant_int(op.result)
    return signed(number, bit_width(op.result.type))


def random_loop(rng, type_):
    block = Block([type_] * 3)
    lower, upper, symbol = block.arguments
    b = Builder(block)
    lower = rng.choice([lower, arith.constant(b, type_, 0)])
    loop = b.insert(scf.ForOp(lower, upper, arith.constant(b, type_, 1)))
    b, values = b.at(loop.body), [symbol, upper, loop.induction_var]
    for _ in range(6):
        x, cls = rng.choice(values[-3:]), rng.choice([*BINARY, arith.SelectOp, arith.CastOp])
        y = rng.choice([*values, arith.constant(b, type_, rng.choice([-8, -1, 0, 1, 3, 100]))])
        if cls is arith.CastOp:
            for target in (INDEX, type_):
                x = b.value(rng.choice([arith.IndexCastOp, arith.IndexCastUIOp])(x, target))
        elif cls is arith.SelectOp:
            test = arith.CmpIOp(rng.choice("su") + rng.choice(list(COMPARISONS)), x, y)
            x = b.value(cls(b.value(test), *rng.sample([x, y], 2)))
        else:
            is_by_number = cls in list(BINARY)[-8:]
            x = b.value(cls(x, arith.constant(b, type_, rng.randint(1, 5)) if is_by_number else y))
        values.append(x)
    return block, loop


@pytest.mark.parametrize("type_", [I8, I32, I64], ids=str)
def test_what_is_read_is_what_runs_whenever_the_tests_pass(type_):
    rng, width = random.Random(1), bit_width(type_)
    ends = [0, 1, 5, 9, -3, 2 ** (width - 1) - 1, -(2 ** (width - 1)), 2 ** (width - 2)]
    assumed = nonlinear = 0
    for _ in range(150):
        block, loop = random_loop(rng, type_)
        reader, readings = NestReader(set(loop.walk()), may_assume=True), {}
        for op in loop.body.ops:
            with reader.collecting() as tests:
                readings[op.result] = reader.read(op.result), tests
        for _ in range(10):
            numbers = {argument: rng.choice(ends) for argument in block.arguments}
            numbers |= {op.result: run(op, numbers) for op in block.ops[:-1]}
            if (lower := numbers[loop.lower_bound]) >= (upper := numbers[loop.upper_bound]):
                continue
            numbers[loop.induction_var] = rng.choice([lower, min(upper - 1, lower + 2**40)])
            for op in loop.body.ops:
                numbers[op.result] = run(op, numbers)
                index, tests = readings[op.result]
                if all(signed(at(test, numbers), 64) >= 0 for test in tests):
                    assert at(index, numbers) == numbers[op.result], (op, index, tests)
                    assumed += bool(tests)
                    nonlinear += any(isinstance(term, Nonlinear) for term in index.terms)
    assert assumed > 100 and nonlinear > 100
