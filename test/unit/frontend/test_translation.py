"""What the translator's IR is like."""

import numpy as np
import pytest
from frontend_support import MATRIX, POINT, X, Y, jitted, translated
from fuzz_jit import check_program
from python_support import heap_in_use

import pyopt
from pyopt.dialects import cf
from pyopt.frontend import calls


def names_in(function, *arguments):
    return [op.name for op in translated(function, *arguments).module.walk()]


def smooth(x, out):
    out[1:-1] = (x[:-2] + x[2:]) / 2
    return np.sum(out**2)


def test_the_module_is_plain_mlir_that_computes_the_function():
    ours, theirs = Y.copy(), Y.copy()
    translation = translated(smooth, X, ours)
    compiled = pyopt.compile(str(pyopt.Module(translation.module)), opt_level=0)
    assert compiled[translation.entry](X, ours) == pytest.approx(smooth(X, theirs))
    assert list(ours) == list(theirs)
    assert translation.written == {1}


def test_array_expressions_fuse_across_statements():
    def f(x, y):
        distance = x - y
        return np.exp(-(distance**2) / 2) * distance

    names = names_in(f, X, Y)
    assert names.count("linalg.generic") == names.count("memref.alloc") == 1


def test_a_costly_expression_is_computed_once():
    def f(x, a):
        powers = np.exp(x)
        return powers[1:] - powers[:-1], powers[:, None] * a, np.sin(x) @ a

    names = names_in(f, X, MATRIX)
    assert names.count("math.exp") == names.count("math.sin") == 1


def test_small_arrays_never_touch_the_heap():
    def f(point, x):
        turn, sums = np.eye(3), np.zeros(3)
        for i, angle in enumerate(x):
            turn = turn @ (np.eye(3) + angle * np.outer(point, point))
            sums[i % 3] += np.linalg.norm(np.cross(turn[0], point))
        return sums @ point

    assert "memref.alloc" not in names_in(f, POINT, X)


def test_subscripts_that_cannot_be_negative_do_not_wrap():
    def f(x, n, k):
        for i in range(n):
            for j in range(n - 1, -1, -2):
                if i > 0:
                    x[i * n + j] = x[i - 1] + x[j + k] + x[(i - j) % 3] + x[-1]

    assert "arith.select" not in names_in(f, X, 2, 1)


def test_shapes_are_tested_before_the_loops():
    def f(a, b):
        for row in a:
            for other in b:
                row += other

    assertions = translated(f, MATRIX, MATRIX).module.find(cf.AssertOp)
    assert {op.parent_op.name for op in assertions} == {"func.func"}


def test_a_chain_of_calls_does_not_grow_exponentially(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "_MOST_INLINED", 20)
    lines = [f"def f{n + 1}(x): return f{n}(x) + f{n}(x + 1)\n" for n in range(16)]
    (path := tmp_path / "chain.py").write_text("".join(["def f0(x): return x\n", *lines]))
    exec(compile(path.read_text(), str(path), "exec"), functions := {})
    assert len(names_in(functions["f16"], 1.0)) < 500
    assert jitted(functions["f16"])(1.0) == functions["f16"](1.0)


def test_a_long_list_of_constants_is_a_table():
    squares = [float(n * n) for n in range(3000)]

    def f(k):
        table = np.array(squares)
        table[0] += k
        return table[0] + squares[k]

    assert len(names_in(f, 5)) < 50
    assert [jitted(f)(k) for k in (5, -1)] == [f(5), f(-1)]


def test_every_array_is_freed():
    def f(x, n):
        kept = x
        for i in range(n):
            kept = np.append(kept, x)[::2] if i % 3 else kept[::-1]
            if i == n - 1:
                return kept.sum()
        return 0.0

    compiled, x = jitted(f), np.ones(10_000)
    assert compiled(x, 9) == f(x, 9)
    before = heap_in_use()
    compiled(x, 300)
    assert heap_in_use() - before < x.nbytes / 2


def test_a_derivative_can_be_called_inside_a_function():
    slope = jitted(lambda x: np.sum((x - Y) ** 2)).grad()

    def descend(x):
        for _ in range(5):
            x = x - 0.25 * slope(x)
        return x @ X

    compiled = jitted(descend)
    assert compiled(X) == pytest.approx((Y + (X - Y) / 32) @ X)
    assert compiled.grad()(X) == pytest.approx(X / 32)


@pytest.mark.parametrize("seed", [*range(10), 584, 739])
def test_random_programs_agree_with_cpython(seed):
    check_program(seed, opt_level=3 if seed == 0 else 0)


def test_a_derivative_chooses_between_arrays_of_different_sizes():
    def f(a):
        best = None
        for row in a:
            if best is None or row[0] > best[0]:
                best = row
        return best @ best

    is_best = MATRIX[:, :1] == MATRIX[:, 0].max()
    assert jitted(f).grad()(MATRIX) == pytest.approx(2 * MATRIX * is_best)
