import numpy as np

SIZES = {"check": {"n": 37}, "bench": {"n": 400}}
OUT = ["loss"]
WRT = ["a"]


def inputs(rng, n):
    b = rng.normal(size=(n, n))
    return {"a": np.tril(b @ b.T / n + np.eye(n)), "loss": np.array(np.nan)}


def with_numpy(a):
    factor = np.zeros_like(a)  # LAPACK would conjugate
    for j in range(len(a)):
        column = a[j:, j] - factor[j:, :j] @ factor[j, :j]
        factor[j:, j] = column / np.sqrt(column[0])
    return 2 * np.log(np.diag(factor)).sum()


def with_jax(jax, a):
    factor = jax.numpy.linalg.cholesky(jax.numpy.tril(a) + jax.numpy.tril(a, -1).T)
    return 2 * jax.numpy.sum(jax.numpy.log(jax.numpy.diag(factor)))
