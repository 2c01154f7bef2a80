"""Numerical kernels get the transformations that make them fast, and still compute the same."""

import numpy as np
import pytest

import pyopt
import pyopt.passes
from pyopt.dialects import affine
from pyopt.loops import Parallelism, Schedule, dependences, loop_parallelism, read_nest

MATRIX = "memref<?x?xf64>"
ARGUMENTS = ", ".join(f"%{name}: {MATRIX} {{llvm.noalias}}" for name in "abc")
PORTABLE = {"target": "x86_64-linux-gnu", "cpu": "x86-64-v3"}
AFTER_K, SIZE = "affine_map<(d) -> (d + 1)>(%k)", 67


def update(target, left, right, operator="addf"):
    """`target op= left * right`."""
    tag = "".join(filter(str.isalnum, target + left + right))
    return f"""
      %t{tag} = affine.load {target} : {MATRIX}
      %l{tag} = affine.load {left} : {MATRIX}
      %r{tag} = affine.load {right} : {MATRIX}
      %p{tag} = arith.mulf %l{tag}, %r{tag} fastmath<reassoc,contract> : f64
      %s{tag} = arith.{operator} %t{tag}, %p{tag} fastmath<reassoc,contract> : f64
      affine.store %s{tag}, {target} : {MATRIX}"""


def loop(index, *body, first=0, end="%n"):
    return f"affine.for %{index} = {first} to {end} {{ {' '.join(body)} \n}}\n"


def sweep(target, source):
    step = update(f"%{target}[%i, %j]", f"%{source}[%i - 1, %j]", f"%{source}[%i + 1, %j]")
    return loop("i", loop("j", step), first=1, end="affine_map<()[n] -> (n - 1)>()[%n]")


PRODUCT = update("%c[%i, %j]", "%a[%i, %k]", "%b[%k, %j]")
ELIMINATION = update("%a[%i, %j]", "%a[%i, %k]", "%a[%k, %j]", "subf")
RESET_BUFFER = f"""
  %zero = arith.constant 0.0 : f64
  %t = memref.alloc(%n, %n) : {MATRIX}
  {loop("j", f"affine.store %zero, %t[0, %j] : {MATRIX}")}
  {
    loop(
        "i",
        loop("j", loop("k", update("%t[0, %j]", "%a[%i, %k]", "%b[%k, %j]"))),
        loop(
            "j",
            update("%c[%i, %j]", "%t[0, %j]", "%t[0, %j]"),
            f"affine.store %zero, %t[0, %j] : {MATRIX}",
        ),
    )
}
  memref.dealloc %t : {MATRIX}"""

# Each kernel, and steps without which it would be several times slower or would miss the cache.
KERNELS = {
    "product": (loop("i", loop("j", loop("k", PRODUCT))), {"pack", "promote", "unroll"}),
    "triangular product": (
        loop("k", loop("i", loop("j", PRODUCT), first=AFTER_K)),
        {"reorder", "unroll"},
    ),
    "two adjoint products": (
        loop(
            "i",
            loop(
                "j",
                loop(
                    "k",
                    update("%b[%k, %j]", "%a[%i, %k]", "%a[%i, %j]"),
                    update("%c[%i, %k]", "%a[%i, %j]", "%a[%k, %j]"),
                ),
            ),
        ),
        {"distribute", "pack"},
    ),
    "elimination": (
        loop("k", loop("i", loop("j", ELIMINATION, first=AFTER_K), first=AFTER_K)),
        {"tile", "split", "distribute"},
    ),
    "stencil": (loop("t", sweep("a", "b"), sweep("b", "a"), end=3), {"fuse"}),
    "scatter": (
        loop(
            "i",
            loop(
                "j",
                *(
                    update(f"%c[%i, %j + {offset}]", "%a[%i, %j]", "%b[%i, %j]")
                    for offset in range(3)
                ),
                end="affine_map<()[n] -> (n - 2)>()[%n]",
            ),
        ),
        {"gather"},
    ),
    "reset buffer": (RESET_BUFFER, {"unroll"}),
}


def function(body):
    return f"func.func @kernel({ARGUMENTS}, %n: index) {{ {body} return }}"


def results(compiled, size):
    arrays = np.random.default_rng(0).uniform(-0.1, 0.1, (3, SIZE, SIZE))
    compiled.kernel(*arrays, size)
    return arrays


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gets_its_steps(name, capsys):
    body, needed = KERNELS[name]
    options = pyopt.passes.CompileOptions(print_schedule=True, **PORTABLE)
    pyopt.passes.run_pipeline(pyopt.parse(function(body)).op, "schedule-loops", options)
    report = capsys.readouterr().err
    assert [step for step in {"vectorize", *needed} if f": {step}(" not in report] == []


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", KERNELS)
def test_a_scheduled_kernel_computes_the_same(name, threads):
    text = function(KERNELS[name][0])
    plain = pyopt.compile(text, opt_level=0)
    scheduled = pyopt.compile(text, "schedule-loops", opt_level=0, threads=threads)
    for size in (0, 1, 3, 5, 24, 49, SIZE):
        np.testing.assert_allclose(results(scheduled, size), results(plain, size), atol=1e-13)


@pytest.mark.parametrize(("flags", "expected"), [("arcp", 1), ("none", 2)])
def test_divisions_share_a_reciprocal_only_if_they_may(flags, expected):
    quotients = (
        f"""%x{name} = affine.load %{name}[0, %i] : {MATRIX}
        %q{name} = arith.divf %x{name}, %divisor fastmath<{flags}> : f64
        affine.store %q{name}, %{name}[0, %i] : {MATRIX}"""
        for name in "ab"
    )
    body = loop("i", f"%divisor = affine.load %c[0, %i] : {MATRIX}", *quotients, end=8)
    text = function(body + '{pyopt.schedule = "vectorize(i, 8)"}')
    assert str(pyopt.run_passes(text, "schedule-loops")).count("arith.divf") == expected
    scheduled, plain = pyopt.compile(text), pyopt.compile(text, opt_level=0)
    np.testing.assert_allclose(results(scheduled, 0), results(plain, 0), rtol=1e-15)


def loops_of(body):
    return pyopt.parse(function(body)).op.find(affine.ForOp)


def test_parallel_loops_are_told_from_reductions_and_recurrences():
    product, elimination = (loops_of(KERNELS[name][0]) for name in ("product", "elimination"))
    parallel, reduction = Parallelism.PARALLEL, Parallelism.REDUCTION
    assert list(loop_parallelism(product[0]).values()) == [parallel, parallel, reduction]
    kinds = list(loop_parallelism(elimination[0]).values())
    assert kinds == [Parallelism.SEQUENTIAL, parallel, parallel]


def test_dependences_respect_the_bounds():
    def shifted_by(distance):
        step = update(f"%a[0, %i + {distance}]", "%a[0, %i]", "%b[0, %i]")
        return dependences(read_nest(loops_of(loop("i", step, end=10))).root)

    assert [dependence.carrier.index.name for dependence in shifted_by(9)] == ["i"]
    assert shifted_by(10) == ()


def test_a_schedule_reads_back_as_it_prints():
    text = "S1: reorder(j, i); tile(j, 12); S1.b.packed: vectorize(j, 4)"
    assert str(Schedule.parse(text)) == text


# Blocking this leaves a piece whose range is empty, which only a reordering reveals.
ROWS_IN_TWO_PHASES = """
!m = memref<?x?xf64>
func.func @f(%a: !m {llvm.noalias}, %b: !m {llvm.noalias}, %c: !m {llvm.noalias}, %size: index) {
  %n = affine.max affine_map<()[s] -> (s - 2, 0)>()[%size]
  affine.for %p = 0 to 2 {
    affine.for %t = 0 to affine_map<(p)[n] -> ((n - 4 * p + 7) floordiv 8)>(%p)[%n] {
      affine.for %i = 0 to min affine_map<(t, p)[n] -> (n - 8 * t - 4 * p, 4)>(%t, %p)[%n] {
        %row = affine.apply affine_map<(t, p, i) -> (8 * t + 4 * p + i)>(%t, %p, %i)
        affine.for %j = 1 to affine_map<()[s] -> (s - 1)>()[%size] {
          %x = affine.load %a[%row, %j] : !m
          %y = affine.load %a[%row + 2, %j] : !m
          %product = arith.mulf %x, %y : f64
          %old = affine.load %c[%row + 1, %j] : !m
          affine.store %product, %c[%row + 1, %j] : !m
          %below = affine.load %b[%row + 2, %j] : !m
          %more = arith.addf %below, %old : f64
          affine.store %more, %b[%row + 2, %j] : !m
          %above = affine.load %b[%row, %j] : !m
          %less = arith.subf %above, %old : f64
          affine.store %less, %b[%row, %j] : !m
        }
      }
    }
  }
  return
}"""


def test_a_piece_that_never_runs():
    outcomes = []
    for passes in ("", "schedule-loops"):
        arrays = np.random.default_rng(0).random((3, 30, 30))
        pyopt.compile(ROWS_IN_TWO_PHASES, passes, opt_level=0).f(*arrays, 30)
        outcomes.append(arrays)
    np.testing.assert_array_equal(*outcomes)


def test_a_function_beside_a_sum_of_unknown_length_takes_vectors():
    root = f"""
      %sum = affine.load %c[%i, %j] : {MATRIX}
      %root = math.exp %sum fastmath<afn> : f64
      affine.store %root, %c[%i, %j] : {MATRIX}"""
    products = loop("k", update("%c[%i, %j]", "%a[%i, %k]", "%a[%j, %k]"))
    spread = loop("k", update("%b[%j, %k]", "%c[%i, %j]", "%a[%i, %k]"))
    module = pyopt.parse(function(loop("i", loop("j", products, root, spread)))).op
    pyopt.passes.run_pipeline(module, "schedule-loops", pyopt.passes.CompileOptions(**PORTABLE))
    assert any("vector" in str(op.result.type) for op in module.walk() if op.name == "math.exp")
