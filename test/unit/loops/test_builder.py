"""Kernels that are built from Python compute what NumPy does, and misuse is refused at once."""

import operator
import runpy
from pathlib import Path

import numpy as np
import pytest
from support import mlir_opt, needs_mlir

import pyopt
from pyopt.loops import KernelBuilder, Schedule, ScheduleError, loop_nests

RNG = np.random.default_rng(0)
LAYOUTS = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
}


def matmul(layout="row-major"):
    kernel = KernelBuilder("matmul")
    a, b, c = (kernel.array(n, "f64", [None, None], layout=layout, noalias=True) for n in "abc")
    with (
        kernel.loop("i", c.shape[0]) as i,
        kernel.loop("j", c.shape[1]) as j,
        kernel.loop("k", a.shape[1]) as k,
    ):
        c[i, j] += a[i, k] * b[k, j]
    return kernel.finish()


def assert_multiplies(module, arranged=np.ascontiguousarray):
    a, b, c = (arranged(RNG.normal(size=shape)) for shape in [(13, 7), (7, 19), (13, 19)])
    expected = c + a @ b
    pyopt.compile(module).matmul(a, b, c)
    np.testing.assert_allclose(c, expected)


def wavefront():
    kernel = KernelBuilder("wavefront")
    a = kernel.array("a", "i32", [None, None])
    with kernel.loop("i", 1, a.shape[0]) as i, kernel.loop("j", a.shape[1] - 1) as j:
        a[i, j] = a[i - 1, j + 1] + 1
    return kernel.finish()


def sparse_product():
    kernel = KernelBuilder("product")
    starts, columns = (kernel.array(name, "i32", [None]) for name in ("starts", "columns"))
    values, x, y = (kernel.array(name, "f32", [None]) for name in ("values", "x", "y"))
    with kernel.loop("row", y.shape[0]) as row:
        total = kernel.variable("total", "f32", 0)
        with kernel.loop("entry", starts[row].to("index"), starts[row + 1].to("index")) as entry:
            total.value += values[entry] * x[columns[entry].to("index")]
        y[row] = total.value
    return kernel.finish()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    assert_multiplies(matmul(layout), LAYOUTS[layout])


def test_bounds_and_subscripts_may_be_data():
    starts, columns = np.int32([0, 2, 2, 5]), np.int32([0, 3, 1, 2, 3])
    y = np.full(3, np.nan, np.float32)
    product = pyopt.compile(sparse_product()).product
    product(starts, columns, np.float32([1, 2, 3, 4, 5]), np.float32([1, 10, 100, 1000]), y)
    assert list(y) == [2001, 0, 5430]


def test_arrays_without_a_promise_may_overlap():
    kernel = KernelBuilder("shift")
    source, target = (kernel.array(name, "i64", [None]) for name in ("source", "target"))
    with kernel.loop("i", target.shape[0]) as i:
        target[i] = source[i] + 1
    data = np.zeros(100, np.int64)
    pyopt.compile(kernel.finish()).shift(data[:-1], data[1:])
    assert list(data) == list(range(100))


def test_scratch_branches_and_gradients():
    kernel = KernelBuilder("energy", fast_math=True)
    x, scale = kernel.array("x", "f64", [None]), kernel.scalar("scale", "f64")
    waves, total = kernel.scratch("waves", "f64", x.shape), kernel.variable("total", "f64", 0)
    with kernel.loop("i", x.shape[0]) as i:
        waves[i] = (scale * x[i]).math("sin")
    with kernel.loop("i", 0, x.shape[0], step=2) as i, kernel.when(waves[i] > 0):
        total.value += waves[i] * waves[i]
    energy = pyopt.compile(kernel.finish(total.value)).energy
    data = RNG.normal(size=37)
    kept = np.where(np.arange(37) % 2 == 0, np.maximum(np.sin(3 * data), 0), 0)
    value, gradient = energy.value_and_grad("x")(data, 3.0)
    assert energy(data, 3.0) == pytest.approx(value) == pytest.approx(kept @ kept)
    np.testing.assert_allclose(gradient, 6 * kept * np.cos(3 * data))


COMMON = "add sub mul lt le gt ge eq ne"


@pytest.mark.parametrize(
    ("element", "names", "pairs"),
    [
        ("f64", f"{COMMON} truediv pow", [(2.5, 4.0), (3.0, 3.0)]),
        ("i32", f"{COMMON} floordiv mod and_ or_ xor lshift rshift", [(-7, 3), (3, 3)]),
        ("index", f"{COMMON} floordiv mod", [(-7, 3), (7, -3), (3, 3)]),
    ],
)
def test_operators_mean_what_they_do_in_python(element, names, pairs):
    functions = [getattr(operator, name) for name in names.split()]
    for a, b in pairs:
        kernel = KernelBuilder("f")
        x, y = kernel.scalar("x", element), kernel.scalar("y", element)
        results = [f(*operands) for f in functions for operands in [(x, y), (x, b), (a, y)]]
        results += [-x, abs(x), x.minimum(y), x.maximum(b), (x < y).select(x, 9), ~(x < y)]
        expected = [f(a, b) for f in functions for _ in range(3)]
        expected += [-a, abs(a), min(a, b), max(a, b), a if a < b else 9, a >= b]
        assert list(pyopt.compile(kernel.finish(*results), opt_level=0).f(a, b)) == expected


def test_conversions():
    kernel = KernelBuilder("f")
    x = kernel.scalar("x", "f64")
    results = [x.to("f32").to("f64"), x.to("index").to("f32"), x.to("i32").to("i8").to("i64")]
    results += [x.to("i1").to("index"), (x < 0).to("f64"), x.math("fma", 2, x)]
    assert pyopt.compile(kernel.finish(*results)).f(-300.5) == (-300.5, -300, -44, 1, 1, -901.5)


def test_dependences_have_the_author_s_names():
    (nest,) = loop_nests(wavefront())
    assert list(map(str, nest.dependences)) == [
        "the flow dependence from a[i, j] in S0 to a[i - 1, j + 1] in S0 (i: +, j: -)"
    ]


def test_an_illegal_schedule_is_refused_and_leaves_no_trace():
    module = wavefront()
    before = str(pyopt.Module(module))
    with pytest.raises(ScheduleError, match=r"reorder\(j, i\).*flow dependence from a\[i, j\]"):
        loop_nests(module)[0].pin("reorder(j, i)")
    assert str(pyopt.Module(module)) == before


def test_a_pinned_schedule_is_the_one_that_is_compiled():
    module, text = matmul(), "reorder(i, k, j); vectorize(j, 16)"
    (nest,) = loop_nests(module)
    nest.pin(text)
    assert nest.schedule() == Schedule.parse(text)
    assert "vector<16xf64>" in str(pyopt.run_passes(module, opt_level=3))
    assert_multiplies(module)


def test_pinning_the_chosen_schedule_changes_nothing():
    module = matmul()
    chosen = str(pyopt.run_passes(module, opt_level=3))
    (nest,) = loop_nests(module)
    nest.pin(nest.schedule())
    assert str(pyopt.run_passes(module, opt_level=3)) == chosen


def test_ops_are_located_in_the_author_s_file():
    assert __file__ in str(loop_nests(matmul())[0].loop.loc)


def escaped_index(kernel, a):
    with kernel.loop("i", 4) as i:
        pass
    return a[i]


def late_parameter(kernel, a):
    with kernel.loop("i", 4):
        kernel.scalar("x", "f32")


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda k, a: a[0] + a.shape[0], TypeError, "expected f32, not index"),
        (lambda k, a: a.shape[0] * 0.5, TypeError, "expected index, not 0.5"),
        (lambda k, a: a.shape[0] / 2, TypeError, "'/' is not defined on index"),
        (lambda k, a: bool(a[0] > 0), TypeError, "use when"),
        (lambda k, a: list(a), TypeError, "use loop"),
        (lambda k, a: a[0].math("sine"), TypeError, "no math function sine"),
        (lambda k, a: k.scalar("x", "float"), TypeError, "expected one of f32"),
        (lambda k, a: a[0, 0], IndexError, "takes 1 subscripts"),
        (lambda k, a: a[-1], IndexError, "outside"),
        (lambda k, a: a[4], IndexError, "outside"),
        (lambda k, a: k.constant(200, "i8"), ValueError, "does not fit"),
        (lambda k, a: k.scalar("a", "f32"), ValueError, "already"),
        (lambda k, a: k.array("b", "f32", [2], layout="F"), ValueError, "expected row-major"),
        (lambda k, a: KernelBuilder("other").finish(a[0]), ValueError, "used outside"),
        (lambda k, a: (k.finish(), k.finish()), ValueError, "finished"),
        (escaped_index, ValueError, "used outside"),
        (late_parameter, ValueError, "cannot stand inside"),
    ],
)
def test_misuse(misuse, error, message):
    kernel = KernelBuilder("f")
    array = kernel.array("a", "f32", [4])
    with pytest.raises(error, match=message):
        misuse(kernel, array)


@needs_mlir
def test_mlir_accepts_what_is_built():
    for module in (matmul("column-major"), sparse_product()):
        assert "func.func" in mlir_opt(str(pyopt.Module(module)))


def test_the_quantum_gate_example(capsys):
    runpy.run_path(Path(__file__).parents[3] / "examples/quantum_gate.py", run_name="__main__")
    assert capsys.readouterr().out.count("matches NumPy") == 4


@pytest.mark.parametrize("is_scalar", [False, True])
def test_a_python_variable_cannot_accumulate_in_a_loop(is_scalar):
    kernel = KernelBuilder("prefix_sums")
    x = kernel.array("x", "f64", [None])
    total = x[0] if is_scalar else 0.0
    with pytest.raises(ValueError, match="'total' is read and"), kernel.loop("i", x.shape[0]) as i:
        total += x[i]
        x[i] = total


def test_a_python_variable_can_be_used_again_in_a_loop():
    kernel = KernelBuilder("twice")
    x = kernel.array("x", "f64", [None])
    term = x[0]
    x[1] = term
    with kernel.loop("i", x.shape[0]) as i:
        term = x[i]
        term += term
        x[i] = term
    pyopt.compile(kernel.finish(), opt_level=0).twice(data := np.array([1.0, 2.0, 3.0]))
    assert list(data) == [2, 2, 6]


def test_a_misspelt_value_raises():
    total = KernelBuilder("misspelt").variable("total", "f64", 0.0)
    with pytest.raises(AttributeError, match="valeu"):
        total.valeu = 1.0
