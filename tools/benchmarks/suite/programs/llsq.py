import numpy as np

SIZES = {"check": {"n": 211, "m": 13}, "bench": {"n": 50_000, "m": 128}}
OUT = ["loss"]
WRT = ["x"]


def inputs(rng, n, m):
    t = rng.uniform(0.05, 1, n) * rng.choice([-1, 1], n)  # no power of t is subnormal
    return {"x": rng.normal(size=m), "t": t, "loss": np.array(np.nan)}


def formula(xp, x, t):
    return 0.5 * xp.sum((xp.sign(t) - xp.polyval(x[::-1], t)) ** 2)
