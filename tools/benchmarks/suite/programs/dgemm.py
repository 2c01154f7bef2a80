import numpy as np

SIZES = {"check": {"m": 37, "n": 53, "k": 29}, "bench": {"m": 400, "n": 420, "k": 380}}
OUT = ["c"]


def inputs(rng, m, n, k):
    return {
        "a": rng.normal(size=(m, k)),
        "b": rng.normal(size=(k, n)),
        "c": np.full((m, n), np.nan),
    }


def formula(a, b):
    return a @ b


def with_blas(a, b, c):
    np.matmul(a, b, out=c)
