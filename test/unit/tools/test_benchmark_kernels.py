"""Each kernel of the benchmark, and its gradient, agrees with NumPy at -O3 --fast-math."""

import numpy as np
import pytest
from benchmarks.suite.callers import InPlace
from benchmarks.suite.problems import Kernel, kernel_names
from benchmarks.suite.tables import headline, markdown

import pyopt


def mistake_of(function, problem):
    caller = InPlace(problem, aligned=False, bind=lambda given: lambda: function(*given.values()))
    caller.run()
    return caller.mistake()


@pytest.mark.parametrize(
    ("name", "threads"), [*((name, 1) for name in kernel_names()), ("kmeans", 2), ("spmv", 2)]
)
def test_kernel(name, threads):
    kernel = Kernel(name)
    library = pyopt.compile(kernel.mlir, fast_math=True, threads=threads)
    for problem in kernel.problems("check", np.random.default_rng(0)):
        assert mistake_of(library[problem.function], problem) is None


@pytest.mark.parametrize(
    ("victim", "complaint"), [(0, "changed the read-only x"), (1, "left d_x"), (2, "left loss")]
)
def test_one_slightly_wrong_element_is_noticed(victim, complaint):
    def gradient(x, d_x, loss, d_loss):
        loss[...] = np.logaddexp.reduce(x)
        d_x += d_loss * np.exp(x - loss)
        (x, d_x, loss)[victim].flat[0] *= 1.001

    _, problem = Kernel("lse").problems("check", np.random.default_rng(0))
    assert complaint in mistake_of(gradient, problem)


def test_the_table_shows_losses_and_leaves_wrong_peers_out_of_the_score():
    def timed(ms):
        return {"status": "ok", "ms": ms, "mb": ms, "compile_s": 1}

    rows = {
        "won": {"pyopt": timed(1), "jax": timed(8), "enzyme": {"status": "wrong"}},
        "lost": {"pyopt": timed(4), "jax": timed(4), "enzyme": timed(2)},
    }
    run = {"cpu": "", "versions": {}, "threads": 1, "gradient": rows, "forward": {}}
    table = markdown(run)
    assert "2.00x the best peer on each (geometric means). pyopt loses on `lost` (0.50x)." in (
        headline(run)
    )
    assert "| won | 1.00 | 8.00x | wrong | **8.00x** | 1 / 8 | 1.0 |" in table
    assert "| lost | 4.00 | 1.00x | 0.50x | **0.50x** | 4 / 2 | 1.0 |" in table
    assert "| geometric mean |  | 2.83x | 0.50x | **2.00x** |" in table
