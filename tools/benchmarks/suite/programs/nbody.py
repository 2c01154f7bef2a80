import numpy as np

SIZES = {"check": {"n": 53}, "bench": {"n": 1500}}
OUT = ["loss"]
WRT = ["pos"]


def inputs(rng, n):
    return {
        "pos": rng.normal(size=(n, 3)),
        "mass": rng.uniform(0.5, 2, n),
        "loss": np.array(np.nan),
    }


def formula(xp, pos, mass):
    r2 = sum((axis[:, None] - axis) ** 2 for axis in pos.T)
    return -0.5 * xp.sum(xp.outer(mass, mass) / xp.sqrt(r2 + 0.01))
