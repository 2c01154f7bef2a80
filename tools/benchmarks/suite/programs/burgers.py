import numpy as np

SIZES = {"check": {"n": 53, "steps": 7}, "bench": {"n": 3000, "steps": 500}}
OUT = ["u", "loss"]
WRT = ["u"]


def inputs(rng, n, steps):
    u = np.sin(np.linspace(0, 20, n)) + 0.1 * rng.normal(size=n)
    return {"u": u, "target": rng.normal(size=n), "steps": steps, "loss": np.array(np.nan)}


def formula(xp, repeat, u, target, steps):
    def step(u):
        left, right = u[:-1], u[1:]
        energy = 0.5 * (left * left + right * right)
        flux = 0.5 * (energy - xp.sqrt(energy + 0.01) * (right - left))
        return u - 0.25 * xp.pad(flux[1:] - flux[:-1], 1)

    u = repeat(step, steps, u, recompute=True)
    return u, xp.sum((u - target) ** 2)
