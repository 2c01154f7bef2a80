import numpy as np

SIZES = {"check": {"m": 37, "n": 53}, "bench": {"m": 2500, "n": 2700}}
OUT = ["out"]


def inputs(rng, m, n):
    x, a, y = rng.uniform(size=m), rng.uniform(size=(m, n)), rng.uniform(size=n)
    return {"x": x, "a": a, "y": y, "out": np.array(np.nan)}


def formula(x, a, y):
    return x @ (a @ y)


def with_blas(x, a, y, out):
    np.matmul(x, a @ y, out=out)
