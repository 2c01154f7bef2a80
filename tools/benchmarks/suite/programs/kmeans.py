import numpy as np

SIZES = {"check": {"n": 53, "k": 7, "d": 11}, "bench": {"n": 8000, "k": 50, "d": 24}}
OUT = ["loss"]
WRT = ["centers"]


def inputs(rng, n, k, d):
    centers, points = rng.normal(size=(k, d)), rng.normal(size=(n, d))
    return {"centers": centers, "points": points, "loss": np.array(np.nan)}


def formula(centers, points):
    # Expanding the square gives JAX a matrix product.
    distances = (centers**2).sum(1) - 2 * (points @ centers.T)
    return distances.min(1).sum() + (points**2).sum()
