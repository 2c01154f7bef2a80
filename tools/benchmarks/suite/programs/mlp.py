import numpy as np

SIZES = {"check": {"n": 13}, "bench": {"n": 500}}
OUT = ["loss"]
WRT = ["w1", "b1", "w2", "b2"]


def inputs(rng, n):
    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    return {
        "w1": normal(196, 250) / 14,
        "b1": normal(250),
        "w2": normal(250, 50) / 16,
        "b2": normal(50),
        "x": normal(n, 196),
        "y": normal(n, 50),
        "loss": np.array(np.nan, np.float32),
    }


def formula(xp, w1, b1, w2, b2, x, y):
    return xp.sum((xp.tanh(x @ w1 + b1) @ w2 + b2 - y) ** 2)
