import numpy as np

SIZES = {"check": {"m": 37, "n": 67, "k": 29}, "bench": {"m": 450, "n": 410, "k": 390}}
OUT = ["c"]


def inputs(rng, m, n, k):
    return {
        "a": rng.standard_normal((k, m), np.float32),
        "b": rng.standard_normal((k, n), np.float32),
        "c": np.full((m, n), np.nan, np.float32),
    }


def formula(a, b):
    return a.T @ b


def with_blas(a, b, c):
    np.matmul(a.T, b, out=c)
