from scipy.linalg.blas import dsyrk

SIZES = {"check": {"n": 53, "k": 29}, "bench": {"n": 600, "k": 450}}
OUT = ["c"]


def inputs(rng, n, k):
    return {
        "alpha": rng.uniform(0.5, 2),
        "a": rng.normal(size=(n, k)),
        "c": rng.normal(size=(n, n)),
    }


def formula(xp, alpha, a, c):
    return c + alpha * xp.tril(a @ a.T)


def with_blas(alpha, a, c):
    dsyrk(alpha, a.T, beta=1, c=c.T, trans=1, overwrite_c=1)  # column-major views, no copies
