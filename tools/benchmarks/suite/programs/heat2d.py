import numpy as np

SIZES = {"check": {"m": 19, "n": 23, "steps": 5}, "bench": {"m": 200, "n": 220, "steps": 100}}
OUT = ["u", "loss"]
WRT = ["u", "kappa"]


def inputs(rng, m, n, steps):
    return {
        "u": rng.normal(size=(m, n)),
        "kappa": rng.uniform(0.01, 0.2, (m, n)),
        "target": rng.normal(size=(m, n)),
        "steps": steps,
        "loss": np.array(np.nan),
    }


def formula(xp, repeat, u, kappa, target, steps):
    def step(u):
        laplace = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return u + kappa * xp.pad(laplace, 1)

    u = repeat(step, steps, u)
    return u, xp.sum((u - target) ** 2)
