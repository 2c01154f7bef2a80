"""Control flow, variables and calls. Each test is a program, which is run both ways."""

import functools
import itertools
import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from frontend_support import MATRIX, ORDER, POINT, X, Y, on


@on((X, 0.3), (X, 9.0), (X, -9.0))
def test_break_continue_and_else(x, limit):
    total = 0
    for i, value in enumerate(x, 1):
        if value < -0.6:
            continue
        for j in range(i):
            if x[j] > limit:
                break
            total += j * value
        else:
            total += 100
    return total * 1.0, i


@on((MATRIX, 1.0), (MATRIX, 9.0))
def test_a_return_leaves_all_loops(a, limit):
    for i, row in enumerate(a):
        j = 0
        while j < len(row):
            if row[j] > limit:
                return i, j
            row[j] = 0
            j += 1
    return -1, -1


@on((2.0,), (1e6,))
def test_an_endless_loop(square):
    root = square
    while True:
        step = (root - square / root) / 2
        root -= step
        if abs(step) < 1e-12 * root:
            return root, step < 1


@on((27,), (1,))
def test_an_assignment_in_a_loop_s_test(n):
    steps = 0
    while (odd := n % 2) == 0 or n > 1:
        n, steps = 3 * n + 1 if odd else n // 2, steps + 1
    return steps, odd


@on((1, 9, 2), (9, -4, -3), (3, 3, 1), (5, 1, 2), (0, 4, 0))
def test_ranges(start, stop, step):
    digits = 0
    for i in range(start, stop, step):
        digits = digits * 10 + i
    for i in reversed(range(start, stop, 3)):
        digits += digits + i
    return digits, len(range(start, stop, step))


@on((X, ORDER[:5]))
def test_zip_stops_at_the_shortest(x, order):
    total = 0.0
    for i, (a, k, weight) in enumerate(zip(x[::-1], order, range(9), strict=False)):
        total += i * a * k + weight
    for a, weight in zip(x, (1, 2.5), strict=False):
        total += a * weight
    return total


@on((3,), (0,))
def test_a_variable_that_a_loop_may_not_bind(n):
    for i in range(n):
        last = i * 0.5
    return last


@on((X, 0.0), (X, 9.0))
def test_a_variable_that_starts_as_none(x, limit):
    best = None
    for value in x:
        if value > limit and (best is None or value < best):
            best = value
    return best + 1


@on((MATRIX,))
def test_a_sum_of_arrays_may_start_from_zero(a):
    total = 0
    for row in a:
        total += row
    return total, sum(row**2 for row in a)


@on((X, 2), (X, 0), (X, -2))
def test_and_and_or_stop_early_and_give_an_operand(x, k):
    return k and 10 // k, k or 7, k > 5 and x[k + 9] > 0, 0 < k < 3 < len(x), k in (0, 1), not k


@on((1,), (-1,), (2,), (3,))
def test_raise_and_assert(k):
    if k < 0:
        raise ValueError("negative")
    assert k != 2, "two"
    if k == 3:
        raise NotImplementedError
    return k


@on((POINT, (1, 2.5)), (X, (1, 2.5)))
def test_unpacking(point, pair):
    (x, y, z), (first, *rest) = point, (*pair, 3)
    x, y = y, x
    return {"sum": x - y + z, "others": [first, rest]}


@on((X, 5), (X, 0))
def test_lists_that_loops_fill(x, n):
    states, evens, pairs = [x * 2], [0], []
    for i in range(n):
        states.append(np.sin(states[-1]))
        if i % 2 == 0:
            evens.append(x[i])
    while len(pairs) < 40:
        for i in range(3):
            pairs.append((i, len(pairs) / 2))
    states.append(x)
    return np.array(states), np.array(evens + evens) * 1.0, np.array(pairs), len(evens)


@on((X, 4))
def test_lists_and_dicts_that_loops_write(x, n):
    counts, bins, layers = [0] * n, [0.0] * 3, [x.copy(), x[:5] * 2]
    state = {"sum": 0, "last": -1}
    for i, value in enumerate(x):
        counts[i % n] += i
        bins[i % 3] = value
        if value > 0:
            state["sum"] += value
            state["last"] = i
        for level in range(len(layers)):
            layers[level] = layers[level] * value
    sums = [1, 2, 3]
    for i, value in enumerate(sums):
        sums[min(i + 1, 2)] += value
    return np.array(counts), np.array(bins), state, layers, sums


@on((MATRIX,))
def test_loops_over_products(a):
    total = 0.0
    for i, j, sign in itertools.product(range(1, len(a)), range(5), (1, -1)):
        total = total / 2 + sign * a[i, j]
    for i, j in np.ndindex(a.shape):
        total += a.flat[i + j]
    return total, max(range(len(a)), key=lambda i: a[i, 0])


@on((X,))
def test_comprehensions(x):
    table = np.array([[a * b for a in x] for b in x if b > 0])
    layers = [x[:size] for size in (1, 2, 5)]
    return (
        table,
        np.array([i - j for i in range(len(x)) for j in range(i)]),
        [layers[n].sum() for n in range(len(layers))],
        max(abs(a) for a in x),
        any(x[i] > 0 for i in range(99)),
        all(a > 0 for a in x),
        functools.reduce(operator.mul, map(math.cos, x)),
    )


def scaled(x, factor=2.0, *others, shift=0.0):
    return x * factor + sum(others) + shift


def adder(amount):
    return lambda x: x + amount


@on((X, 0.5))
def test_calls_and_closures(x, s):
    def late():
        return s

    s *= 2
    half = functools.partial(scaled, factor=0.5)
    return scaled(x), scaled(x, 3, s, 1, shift=s), adder(x)(s), late(), half(s)


def quicksort(x):
    if len(x) > 1:
        below = 0
        for i in range(1, len(x)):
            if x[i] < x[0]:
                below += 1
                x[below], x[i] = x[i], x[below]
        x[0], x[below] = x[below], x[0]
        quicksort(x[:below])
        quicksort(x[below + 1 :])


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


@on((X, 7), (Y, 10))
def test_recursion(x, n):
    def series(k):
        return 0 if k == 0 else x[k % 7] + series(k - 1) / 2

    quicksort(x)
    return is_even(n), series(n)


class Spring(NamedTuple):
    stiffness: float
    rest: np.ndarray


@dataclass
class Model:
    rate: float
    weights: np.ndarray

    @property
    def half(self):
        return self.rate / 2

    def __call__(self, x):
        return self.weights @ x * self.half


MODEL, SETTINGS = Model(0.25, Y), {"steps": 3, "levels": [1.0, 2.0]}


@on((X, Spring(2.0, Y)))
def test_objects_from_outside(x, spring):
    moved = Spring(spring.stiffness * SETTINGS["levels"][1], spring.rest + x)
    return moved, MODEL(x), [MODEL.rate for _ in range(SETTINGS["steps"])]


def exp(x):
    return math.exp(x) + math.lgamma(x)


def lgamma(x):
    return exp(x) + 1


def free(x):
    return np.sort(x)


test_a_function_may_have_a_name_of_libm_s = on((1.5,))(exp)
test_a_function_may_have_a_name_that_it_calls = on((1.5,))(lgamma)
test_a_function_may_have_a_name_of_libc_s = on((X,))(free)


@on((X, Y))
def test_out_is_a_plain_keyword_of_dict_and_partial(x, y):
    functools.partial(np.add, out=y)(x, x)
    named = dict({"first": 0}, out=x[0])
    named.update(other=1)
    return named


@on((X,))
def test_a_long_list_with_one_name_grows_in_place(x):
    values = [2 * value for value in x]
    values += (1.0, 2.0)
    return np.array(values)


@on((MATRIX, 4))
def test_a_loop_s_arrays_may_start_as_numbers_and_integers(a, n):
    hidden, point = 0, np.array([1, 0])
    for row in a[:n]:
        hidden = np.tanh(np.clip(hidden, -1, 1) / 2 + row)
        point = point + 0.1 * np.array([point[1], -point[0]])
    return hidden, point
