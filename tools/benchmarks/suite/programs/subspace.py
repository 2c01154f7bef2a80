import numpy as np

SIZES = {
    "check": {"m": 37, "n": 23, "rank": 3, "steps": 3},
    "bench": {"m": 1100, "n": 700, "rank": 6, "steps": 5},
}
OUT = ["v"]


def inputs(rng, m, n, rank, steps):
    return {"a": rng.normal(size=(m, n)), "v": rng.normal(size=(n, rank)), "steps": steps}


def formula(xp, repeat, a, v, steps):
    def step(v):
        v = ((a @ v).T @ a).T  # so that a is never transposed
        return v / xp.linalg.norm(v, axis=0)

    return repeat(step, steps, v)


def with_blas(a, v, steps):
    for _ in range(steps):
        v[...] = a.T @ (a @ v)
        v /= np.linalg.norm(v, axis=0)
