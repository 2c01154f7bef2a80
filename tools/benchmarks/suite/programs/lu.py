import numpy as np
from scipy.linalg import lu_factor

SIZES = {"check": {"n": 53}, "bench": {"n": 600}}
OUT = ["a"]


def inputs(rng, n):
    # Diagonally dominant, so the libraries' partial pivoting never swaps rows.
    return {"a": rng.uniform(-1, 1, (n, n)) + n * np.eye(n)}


def with_numpy(a):
    return lu_factor(a)[0]


def with_jax(jax, a):
    return jax.lax.linalg.lu(a)[0]


def with_blas(a):
    a[...] = lu_factor(a, check_finite=False)[0]
