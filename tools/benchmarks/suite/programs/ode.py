import numpy as np

SIZES = {"check": {"n": 37, "steps": 11}, "bench": {"n": 2000, "steps": 1000}}
OUT = ["loss"]
WRT = ["x"]


def inputs(rng, n, steps):
    return {
        "x": rng.uniform(size=n),
        "y0": rng.normal(size=n),
        "steps": steps,
        "loss": np.array(np.nan),
    }


def formula(xp, repeat, x, y0, steps):
    dt = 2 / steps

    def slope(y):
        return x * xp.pad(y[:-1], (1, 0), constant_values=1)

    def step(y):
        k1 = slope(y)
        k2 = slope(y + dt / 2 * k1)
        k3 = slope(y + dt / 2 * k2)
        k4 = slope(y + dt * k3)
        return y + dt / 6 * (k1 + 2 * (k2 + k3) + k4)

    # For JAX, recomputing the four stages is faster than taping them.
    return xp.sum(repeat(step, steps, y0, recompute=True) ** 2)
