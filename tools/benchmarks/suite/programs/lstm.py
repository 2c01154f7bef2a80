import numpy as np

SIZES = {"check": {"steps": 7, "nx": 13, "nh": 19}, "bench": {"steps": 500, "nx": 48, "nh": 72}}
OUT = ["loss"]
WRT = ["w", "u", "b"]


def inputs(rng, steps, nx, nh):
    return {
        "w": rng.normal(size=(4, nh, nx)) / nx**0.5,
        "u": rng.normal(size=(4, nh, nh)) / nh**0.5,
        "b": rng.normal(size=(4, nh)),
        "xs": rng.normal(size=(steps, nx)),
        "ys": rng.uniform(-1, 1, (steps, nh)),
        "loss": np.array(np.nan),
    }


def with_numpy(w, u, b, xs, ys):
    h = c = np.zeros_like(ys[0])
    loss = 0
    for x, y in zip(xs, ys, strict=True):
        z = b + np.einsum("gij,j->gi", w, x) + np.einsum("gij,j->gi", u, h)
        ingate, forget, outgate = 1 / (1 + np.exp(-z[:3]))
        c = forget * c + ingate * np.tanh(z[3])
        h = outgate * np.tanh(c)
        loss += np.sum((h - y) ** 2)
    return loss


def with_jax(jax, w, u, b, xs, ys):
    def step(state, driven):
        h, c = state
        z = driven + u @ h
        ingate, forget, outgate = jax.nn.sigmoid(z[:3])
        c = forget * c + ingate * jax.numpy.tanh(z[3])
        h = outgate * jax.numpy.tanh(c)
        return (h, c), h

    zero = jax.numpy.zeros_like(ys[0])
    _, hs = jax.lax.scan(step, (zero, zero), b + jax.numpy.einsum("gij,tj->tgi", w, xs))
    return jax.numpy.sum((hs - ys) ** 2)
