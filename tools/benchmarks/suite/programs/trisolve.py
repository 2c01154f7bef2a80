import numpy as np
import scipy.linalg

SIZES = {"check": {"n": 37, "m": 11}, "bench": {"n": 400, "m": 150}}
OUT = ["loss"]
WRT = ["factor", "b"]


def inputs(rng, n, m):
    return {
        "factor": rng.uniform(-1, 1, (n, n)) / np.sqrt(n) + 2 * np.eye(n),
        "b": rng.normal(size=(n, m)),
        "target": rng.normal(size=(n, m)),
        "loss": np.array(np.nan),
    }


def misfit(solve_triangular, factor, b, target):
    x = solve_triangular(factor, solve_triangular(factor, b, lower=True), lower=True, trans="T")
    return ((x - target) ** 2).sum()


def with_numpy(factor, b, target):
    return misfit(scipy.linalg.solve_triangular, factor, b, target)


def with_jax(jax, factor, b, target):
    return misfit(jax.scipy.linalg.solve_triangular, factor, b, target)
