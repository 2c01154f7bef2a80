import numpy as np

SIZES = {"check": {"m": 37, "n": 53, "p": 3, "q": 7}, "bench": {"m": 700, "n": 750, "p": 5, "q": 5}}
OUT = ["out"]


def inputs(rng, m, n, p, q):
    return {
        "image": rng.normal(size=(m + p - 1, n + q - 1)),
        "taps": rng.normal(size=(p, q)),
        "out": np.full((m, n), np.nan),
    }


def formula(image, taps, out):
    m, n = out.shape
    return sum(image[p : p + m, q : q + n] * taps[p, q] for p, q in np.ndindex(taps.shape))
