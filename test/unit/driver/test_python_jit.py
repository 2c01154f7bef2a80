"""pyopt.jit: one function at many types, never stale, and its derivatives."""

import collections
import copy
import dataclasses
import math
import pickle
import runpy
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyopt

RNG = np.random.default_rng(0)
SCALE = 2.0
WEIGHTS = np.arange(6.0)


def quick(function):
    return pyopt.jit(function, opt_level=1, cache=False)


@quick
def shifted(x, by=1):
    """Its first element, and more."""
    return x[0] + by


@pytest.mark.parametrize(
    "arguments",
    [
        (np.arange(9.0), 2.5),
        (np.arange(3.0), -1),
        (np.arange(9.0)[::-2], True),
        (np.arange(9, dtype=np.float32), 0.1),
        (np.arange(9, dtype=np.float32), np.float64(0.1)),
        (np.arange(9, dtype=np.longlong), np.int8(-3)),
        (np.arange(9, dtype=np.uint8), 200),
        (np.ones((5, 2)), 1j),
        ((1.5, 2.0), 1),
    ],
)
def test_each_type_gets_code_of_its_own(arguments):
    for _ in range(2):
        found, expected = shifted(*arguments), shifted.python_function(*arguments)
        assert type(found) is type(expected) or found.dtype == expected.dtype
        assert_allclose(found, expected, rtol=0, strict=True)


def test_it_stands_in_for_the_function():
    x = np.ones(5)
    assert (shifted(x), shifted(by=3, x=x)) == (2, 4)
    assert (shifted.__name__, shifted.__doc__) == ("shifted", "Its first element, and more.")
    with pytest.raises(TypeError, match=r"shifted\(\): missing a required argument: 'x'"):
        shifted()


def test_the_sign_of_a_subscript_is_not_taken_for_granted():
    element, x = quick(lambda x, i: x[i]), np.arange(9.0)
    assert [element(x, i) for i in (2, -2, 2, np.int64(3), np.int64(-3))] == [2, 7, 2, 3, 6]
    with pytest.raises(IndexError):
        element(x, 9)


@pytest.mark.parametrize(
    ("argument", "error", "message"),
    [
        (np.ones(5, ">f8"), TypeError, "convert with astype"),
        (np.ma.ones(5), TypeError, "MaskedArray has rules of its own"),
        ({1, 2}, TypeError, "not set"),
        (np.ones(41, np.uint8)[1:].view(np.float64), ValueError, "not aligned"),
        ((2**64,), ValueError, "too large"),
    ],
)
def test_a_wrong_argument_is_named(argument, error, message):
    with pytest.raises(error, match=f"argument 'x.*' of shifted.*{message}"):
        shifted(argument)


def accumulate(target, source):
    for i in range(len(target)):
        target[i] += source[i]


def test_arguments_may_overlap_and_a_written_one_must_be_writable():
    compiled = pyopt.jit(accumulate, cache=False)
    for target, source in [(slice(20), slice(20, 40)), (slice(1, 21), slice(20))] * 2:
        ours, theirs = np.ones(40), np.ones(40)
        compiled(ours[target], ours[source])
        accumulate(theirs[target], theirs[source])
        assert_allclose(ours, theirs)
    ours.flags.writeable = False
    with pytest.raises(ValueError, match=r"'target'.*read-only"):
        compiled(ours, theirs)


def bend(x):
    return math.sin(x)


def test_a_change_of_what_it_reads_is_seen(monkeypatch):
    function = quick(lambda x: SCALE * bend(x) * WEIGHTS[1])
    both = function.value_and_grad()

    def check(value, slope):
        assert [function(0.5), *both(0.5)] == pytest.approx([value, value, slope])

    check(2 * math.sin(0.5), 2 * math.cos(0.5))
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    check(3 * math.sin(0.5), 3 * math.cos(0.5))
    monkeypatch.setitem(globals(), "bend", lambda x: x * x)
    check(0.75, 3)
    monkeypatch.setitem(globals(), "WEIGHTS", weights := np.ones(7))
    weights[1] = 2
    check(1.5, 6)
    weights.dtype = np.int64
    weights[1] = 4
    check(3, 12)


def test_a_reloaded_function_is_not_stale():
    function = quick(lambda x, k=2.0: k * x)
    assert function(1.0) == function.grad()(1.0) == 2
    function.python_function.__defaults__ = (3.0,)
    assert function(1.0) == function.grad()(1.0) == 3
    function.python_function.__code__ = (lambda x, k: k * k * x).__code__
    assert function(1.0) == function.grad()(1.0) == 9


class Line(NamedTuple):
    slope: float
    offsets: np.ndarray


def test_a_derivative_has_the_parts_of_its_variable():
    loss = quick(lambda model, x: np.sum((model["line"].slope * x + model["line"].offsets) ** 2))
    x, model = np.arange(5.0), {"line": Line(2.0, np.ones(5))}
    gradient = loss.grad()(model, x)["line"]
    assert_allclose([gradient.slope, *gradient.offsets], [2 * (2 * x + 1) @ x, *(4 * x + 2)])
    assert loss.jvp()(model, x, {"line": Line(1.0, 0 * x)})[1] == gradient.slope
    with pytest.raises(TypeError, match="must have the parts of what wrt names"):
        loss.jvp()(model, x, x)


def test_a_direction_follows_parameters_that_keep_their_defaults():
    x = np.ones(5)
    assert shifted.jvp()(x, 3 * x) == (2, 3)
    assert shifted.jvp("by")(x, by=4.0, direction=2) == (5, 2)
    with pytest.raises(TypeError, match=r"'by' of shifted\(\) holds int64"):
        shifted.grad("by")(x)


@quick
def quartic(x):
    x *= x
    return np.sum(x * x)


def test_a_derivative_inside_a_function_that_is_differentiated():
    slope = quartic.grad()

    @quick
    def after_a_step(rate, x):
        return np.sum(x - rate * slope(x))

    x = RNG.normal(size=6)
    assert after_a_step(0.1, x) == pytest.approx(np.sum(x - 0.4 * x**3))
    by_rate, by_x = after_a_step.grad([0, 1])(0.1, x)
    assert_allclose([by_rate, *by_x], [-4 * np.sum(x**3), *(1 - 1.2 * x**2)])


@quick
def overwrite(a, b):
    a[0] = 2 * b[1]
    return a[0] * b[0]


def test_a_derivative_refuses_overlap_with_what_is_written_wherever_it_is_called():
    by_b, x = overwrite.grad("b"), np.arange(1.0, 7)
    for function in (by_b, quick(lambda a, b: by_b(a, b))):
        assert list(function(x.copy(), x)) == [4, 2, 0, 0, 0, 0]
        with pytest.raises(ValueError, match="'a' and 'b' overlap"):
            function(x, x)


def test_what_is_compiled_in_tells_variants_apart():
    function = quick(
        lambda parts, how: parts["a"] - parts["b"] if how == "less" else how(parts["a"])
    )
    assert function({"a": 4.0, "b": 1.0}, "less") == 3
    assert function({"b": 4.0, "a": 1.0}, "less") == -3
    assert [function({"a": 4.0, "b": 1.0}, how) for how in (math.sqrt, abs)] == [2, 4]


COUNTER = """
memref.global "private" @total : memref<f64> = dense<0.0>
func.func @add(%x: memref<?xf64>, %at: index) -> f64 {
  %total = memref.get_global @total : memref<f64>
  %old = memref.load %total[] : memref<f64>
  %v = memref.load %x[%at] : memref<?xf64>
  %new = arith.addf %old, %v : f64
  memref.store %new, %total[] : memref<f64>
  memref.store %old, %x[%at] : memref<?xf64>
  return %new : f64
}
func.func @doubled(%t: tensor<?xf64>) -> tensor<?xf64> {
  %r = arith.addf %t, %t : tensor<?xf64>
  return %r : tensor<?xf64>
}"""


def test_it_calls_the_functions_of_a_library():
    library = pyopt.compile(COUNTER, opt_level=1)
    add, doubled = library.add, library.doubled
    twice, x = quick(lambda x: add(x[::2], 1) + add(x, 1)), np.arange(8.0)
    assert (add(np.ones(1), 0), twice(x), add(np.ones(1), 0)) == (1, 3 + 4, 5)
    assert list(x[:3]) == [0, 3, 1]
    assert_allclose(quick(lambda x: np.sum(doubled(x) * x)).grad()(x), 4 * x)


def test_it_fits_scipy():
    optimize = pytest.importorskip("scipy.optimize")
    times = np.linspace(0, 1, 20)
    seen = 2 * np.exp(-3 * times)
    residuals = quick(lambda p: p[0] * np.exp(-p[1] * times) - seen)
    misfit = quick(lambda p: np.sum(residuals(p) ** 2))
    fits = [
        optimize.least_squares(residuals, np.ones(2), residuals.jacobian()),
        optimize.minimize(misfit, np.ones(2), (), "trust-ncg", misfit.grad(), hessp=misfit.hvp()),
    ]
    assert_allclose([fit.x for fit in fits], [[2, 3]] * 2, rtol=1e-3)


def relax(state, steps):
    for _ in range(steps):
        for i in range(1, len(state)):
            state[i] = math.sin(state[i] * state[i - 1])
    return state[-1]


def leapfrog(start, steps):
    if steps > 99:
        return start[0]
    previous, u = start.copy(), start.copy()
    for _ in range(steps):
        previous, u = u, 2 * u - previous - 0.1 * np.sin(u)
    return np.sum(u * previous)


@pytest.mark.parametrize("function", [relax, leapfrog])
def test_checkpoints_change_no_gradient(function):
    compiled, x = quick(function), RNG.uniform(1, 2, 6)
    value, gradient = compiled.value_and_grad(checkpoint=3)(x, 9)
    assert_allclose([value, *gradient], [function(x.copy(), 9), *compiled.grad()(x, 9)])


def test_what_it_shows_has_the_names_and_lines_of_python():
    program = pyopt.jit(relax).grad().lower(np.ones(9), 3)
    place = f"{__file__}:{relax.__code__.co_firstlineno + 3}:"
    assert "%d_state" in str(program)
    assert "enzyme.autodiff" in str(pyopt.parse(str(program)))
    assert place in program.remarks()
    assert "sin(mulf(state[i], state[i - 1]))" in pyopt.jit(relax).lower(np.ones(9), 3).schedule()


MAIN = """
#include <stdio.h>
#include "relax.h"
int main(void) {
  double state[2] = {0.5, 2.0};
  printf("%.17g", relaxed(state, state, 0, 2, 1, 1));
}"""


def test_an_object_and_a_header_for_c(tmp_path):
    program = quick(relax).lower(np.ones(9), 3)
    program.write(tmp_path / "relax.o", tmp_path / "relax.h", name="relaxed")
    (tmp_path / "main.c").write_text(MAIN)
    subprocess.run(["cc", "main.c", "relax.o", "-lm"], cwd=tmp_path, check=True)
    assert float(subprocess.check_output(tmp_path / "a.out")) == math.sin(1)


def test_it_is_pickled_by_name(monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, type(sys)(__name__))
    sys.modules[__name__].shifted = shifted
    for function in (shifted, shifted.hvp()):
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("make", [np.asmatrix, lambda a: np.ma.masked_less(a, 2)])
def test_a_global_array_with_rules_of_its_own_is_refused(make):
    table = make(np.array([[1.0, 2], [3, 4]]))
    with pytest.raises(pyopt.CompileError, match=r"test_python_jit.py:\d+.*rules of its own"):
        quick(lambda: np.sum(table * table))()


@dataclasses.dataclass
class Model:
    weights: np.ndarray

    def __call__(self, x):
        return np.sum(self.weights * x)

    def __rmul__(self, factor):
        return factor * self.weights[0]

    def offset(self):
        return 1.0

    @classmethod
    def scale(cls):
        return 2.0

    @quick
    def squared(self, x):
        return self(x) ** 2


def test_the_operators_of_an_object_are_not_run_once_and_for_all():
    model, queue = Model(np.ones(5)), collections.deque()
    for function, method in [
        (lambda: 2 * model, "__rmul__"),
        (lambda: model != 1, "__eq__"),
        (lambda: 1 if queue else 2, "__len__"),
    ]:
        with pytest.raises(pyopt.CompileError, match=rf"{method}\(\) of an object"):
            quick(function)()
    assert quick(lambda: 1 if model and bend != math.sin else 2)() == 1


def test_a_replaced_method_is_seen(monkeypatch):
    model = Model(np.ones(5))
    function = quick(lambda: model.offset() * model.scale())
    assert function() == 2
    model.offset = lambda: 3.0
    assert function() == 6
    monkeypatch.setattr(Model, "scale", classmethod(lambda cls: 5.0))
    assert function() == 15


def test_callable_objects_are_told_apart_and_have_jitted_methods():
    ones, twos = Model(np.ones(5)), Model(np.full(5, 2.0))
    assert [model.squared(1.0) for model in (ones, twos, ones)] == [25, 100, 25]
    assert quick(lambda x: twos.squared(x)).grad()(1.0) == 200


def test_an_unsigned_number_keeps_its_value():
    large = np.uint8(200)
    tripled = quick(lambda x: 3 * x)
    assert tripled.jvp()(1.0, large) == tripled.vjp()(1.0, large) == (3, 600)
    for derivative in (tripled.jvp(), tripled.vjp()):
        assert_allclose(derivative(np.ones(5), np.full(5, large))[1], 600)
    same = pyopt.compile("func.func @same(%x: f64) -> f64 { return %x : f64 }").same
    assert quick(lambda k: same(k))(large) == 200


def test_the_keys_of_a_direction_may_come_in_any_order():
    function = quick(lambda p: p["a"] * p["b"][0] + 10 * p["b"][1])
    assert function.jvp()({"a": 2.0, "b": (3.0, 0.0)}, {"b": (1.0, 10.0), "a": 0.0}) == (6, 102)
    parts = quick(lambda x: {"a": x, "b": 5 * x})
    assert parts.vjp()(1.0, {"b": 1.0, "a": 100.0})[1] == 105


def test_one_that_is_no_decorator_is_pickled_with_its_function(monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, type(sys)(__name__))
    sys.modules[__name__].bend = bend
    assert pickle.loads(pickle.dumps(quick(bend).grad()))(0.5) == pytest.approx(math.cos(0.5))


def test_a_function_of_a_library_is_copied_but_not_pickled():
    doubled = pyopt.compile(COUNTER, opt_level=0).doubled
    assert copy.deepcopy([doubled])[0](np.ones(1)) == 2
    with pytest.raises(TypeError, match="compile its module in each process"):
        pickle.dumps(doubled)


def test_what_a_derivative_cannot_be_made_of_is_an_error_at_the_call():
    slope_of = quick(lambda function, y: function(y)).grad(1)
    endless = quick(lambda x, n: endless(x, n - 1) if n else x).grad()
    for function, message in [
        (lambda k: slope_of(lambda y: k * y, 2.0), "cannot read 'k' from around it"),
        (lambda k: slope_of(lambda y, by=k: by * y, 2.0), "cannot read 'by' from around it"),
        (lambda k: pyopt.jit(bend)(k), r"jit\(\) is not supported"),
        (lambda k: endless(k, 1), "is a derivative of a function that calls it"),
    ]:
        with pytest.raises(pyopt.CompileError, match=rf"test_python_jit.py:\d+.*{message}"):
            quick(function)(3.0)
    assert quick(lambda k: slope_of(lambda y: y * y, k))(3.0) == 6


def test_postponed_annotations_are_no_change_of_the_source(tmp_path):
    (path := tmp_path / "annotated.py").write_text(
        "from __future__ import annotations\n"
        "def outer(x):\n"
        "    def inner(y: float) -> float:\n"
        "        return 2 * y\n"
        "    return inner(x)\n"
    )
    assert quick(runpy.run_path(str(path))["outer"])(4.0) == 8
