import numpy as np

SIZES = {
    "check": {"batch": 3, "rows": 5, "cols": 7, "channels": 11},
    "bench": {"batch": 6, "rows": 14, "cols": 14, "channels": 384},
}
OUT = ["loss"]
WRT = ["x", "w", "gamma", "beta"]


def inputs(rng, batch, rows, cols, channels):
    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    # Unit filters and noisy targets keep the cancellation in the normalisation's gradient mild.
    w = normal(3, 3, channels)
    return {
        "x": normal(batch, 2 * rows + 1, 2 * cols + 1, channels),
        "w": w / np.linalg.norm(w, axis=(0, 1)),
        "gamma": 1 + normal(channels) / 5,
        "beta": normal(channels) / 5,
        "y": 4 * normal(batch, rows, cols, channels),
        "loss": np.array(np.nan, np.float32),
    }


def formula(xp, x, w, gamma, beta, y):
    # Nine strided slices, because XLA's grouped convolution is slow on the CPU.
    _, rows, cols, _ = y.shape
    z = sum(x[:, p : p + 2 * rows : 2, q : q + 2 * cols : 2] * w[p, q] for p, q in np.ndindex(3, 3))
    centred = z - z.mean((0, 1, 2))
    scale = gamma / xp.sqrt(xp.mean(centred**2, (0, 1, 2)) + 1e-5)
    normalized = centred * scale + beta
    return xp.sum((normalized / (1 + xp.exp(-normalized)) - y) ** 2)
