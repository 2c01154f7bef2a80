import numpy as np

SIZES = {"check": {"m": 11, "n": 19, "d": 13}, "bench": {"m": 400, "n": 420, "d": 64}}
OUT = ["loss"]
WRT = ["q", "k", "v"]


def inputs(rng, m, n, d):
    rows = {"q": m, "k": n, "v": n, "y": m}
    arrays = {name: rng.standard_normal((count, d), np.float32) for name, count in rows.items()}
    return arrays | {"loss": np.array(np.nan, np.float32)}


def with_numpy(q, k, v, y):
    weights = np.exp(q @ k.T / q.shape[1] ** 0.5)
    return np.sum((weights @ v / weights.sum(1, keepdims=True) - y) ** 2)


def with_jax(jax, q, k, v, y):
    return ((jax.nn.softmax(q @ k.T / q.shape[1] ** 0.5) @ v - y) ** 2).sum()
