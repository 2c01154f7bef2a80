import numpy as np

SIZES = {"check": {"m": 37, "n": 53}, "bench": {"m": 1400, "n": 1500}}
OUT = ["y"]


def inputs(rng, m, n):
    return {"a": rng.normal(size=(m, n)), "x": rng.normal(size=n), "y": np.full(n, np.nan)}


def formula(a, x):
    return (a @ x) @ a


def with_blas(a, x, y):
    np.matmul(a @ x, a, out=y)
