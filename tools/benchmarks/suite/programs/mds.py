import numpy as np

SIZES = {"check": {"n": 37, "d": 5}, "bench": {"n": 900, "d": 12}}
OUT = ["loss"]
WRT = ["x"]


def inputs(rng, n, d):
    return {
        "x": rng.normal(size=n * d),
        "wanted": rng.uniform(1, 6, n * (n - 1) // 2),
        "n": n,
        "d": d,
        "loss": np.array(np.nan),
    }


def with_numpy(x, wanted, n, d):
    points, (i, j) = x.reshape(n, d), np.tril_indices(n, -1)
    return np.sum((np.sqrt(np.sum((points[i] - points[j]) ** 2, 1)) - wanted) ** 2)


def with_jax(xp, x, wanted, n, d):
    x = x.reshape(n, d)
    i, j = xp.arange(n)[:, None], xp.arange(n)
    norms = xp.sum(x**2, 1)
    sq = xp.where(j < i, norms[:, None] + norms - 2 * x @ x.T, 1)
    err = xp.sqrt(sq) - wanted.at[i * (i - 1) // 2 + j].get(mode="clip")
    return xp.sum(xp.where(j < i, err**2, 0))
