import numpy as np

SIZES = {"check": {"m": 37, "n": 53}, "bench": {"m": 1024, "n": 1500}}
OUT = ["c"]


def inputs(rng, m, n):
    return {
        "a": rng.normal(size=(m, n)),
        "b": rng.normal(size=(n, m)),
        "c": np.full((m, n), np.nan),
    }


def formula(a, b):
    return a + b.T


def with_blas(a, b, c):
    np.add(a, b.T, out=c)
