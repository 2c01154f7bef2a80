import numpy as np

SIZES = {
    "check": {"b": 2, "m": 7, "n": 11, "c": 5, "f": 19},
    "bench": {"b": 4, "m": 30, "n": 30, "c": 24, "f": 32},
}
OUT = ["loss"]
WRT = ["x", "w"]


def inputs(rng, b, m, n, c, f):
    return {
        "x": rng.standard_normal((b, m + 2, n + 2, c), np.float32),
        "w": rng.standard_normal((3, 3, c, f), np.float32) / (9 * c) ** 0.5,
        "y": rng.standard_normal((b, m, n, f), np.float32),
        "loss": np.array(np.nan, np.float32),
    }


def with_numpy(x, w, y):
    _, m, n, _ = y.shape
    out = sum(x[:, p : p + m, q : q + n] @ w[p, q] for p, q in np.ndindex(3, 3))
    return np.sum((out - y) ** 2)


def with_jax(jax, x, w, y):
    layout = ("NHWC", "HWIO", "NHWC")
    out = jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=layout)
    return jax.numpy.sum((out - y) ** 2)
