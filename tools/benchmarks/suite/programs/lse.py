import numpy as np

SIZES = {"check": {"n": 1009}, "bench": {"n": 1_280_000}}
OUT = ["loss"]
WRT = ["x"]


def inputs(rng, n):
    return {"x": 800 + rng.normal(size=n), "loss": np.array(np.nan)}  # exp(x) alone overflows


def with_numpy(x):
    return x.max() + np.log(np.exp(x - x.max()).sum())


def with_jax(jax, x):
    return jax.nn.logsumexp(x)
