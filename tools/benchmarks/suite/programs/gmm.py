import numpy as np

SIZES = {"check": {"n": 37, "k": 5, "d": 11}, "bench": {"n": 1000, "k": 25, "d": 32}}
OUT = ["loss"]
WRT = ["alpha", "mu", "q", "lower"]


def inputs(rng, n, k, d):
    return {
        "alpha": rng.normal(size=k),
        "mu": rng.uniform(size=(k, d)),
        "q": 0.1 * rng.normal(size=(k, d)),
        "lower": 0.1 * rng.normal(size=(k, d, d)),
        "x": rng.normal(size=(n, d)),
        "loss": np.array(np.nan),
    }


def with_numpy(alpha, mu, q, lower, x):
    factor = np.tril(lower, -1) + np.exp(q)[:, None] * np.eye(q.shape[1])
    y = (x - mu[:, None]) @ factor.transpose(0, 2, 1)
    beta = (alpha + q.sum(1))[:, None] - 0.5 * np.sum(y**2, 2)
    top = beta.max(0)
    likelihood = np.sum(top + np.log(np.exp(beta - top).sum(0)))
    return likelihood - len(x) * np.log(np.exp(alpha).sum()) - 0.5 * np.sum(factor**2)


def with_jax(jax, alpha, mu, q, lower, x):
    logsumexp = jax.nn.logsumexp
    factor = jax.numpy.tril(lower, -1) + jax.vmap(jax.numpy.diag)(jax.numpy.exp(q))
    y = jax.numpy.einsum("knc,krc->knr", x - mu[:, None], factor)
    beta = (alpha + q.sum(1))[:, None] - 0.5 * jax.numpy.sum(y**2, 2)
    return logsumexp(beta, 0).sum() - len(x) * logsumexp(alpha) - 0.5 * jax.numpy.sum(factor**2)
