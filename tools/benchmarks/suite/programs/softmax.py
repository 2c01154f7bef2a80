import numpy as np

SIZES = {"check": {"m": 13, "n": 53}, "bench": {"m": 2500, "n": 1100}}
OUT = ["y"]


def inputs(rng, m, n):
    x = 100 + 3 * rng.standard_normal((m, n), np.float32)  # exp(x) alone overflows
    return {"x": x, "y": np.full((m, n), np.nan, np.float32)}


def with_numpy(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def with_jax(jax, x):
    return jax.nn.softmax(x)
