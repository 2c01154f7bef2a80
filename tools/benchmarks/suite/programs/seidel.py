import numpy as np
from scipy.signal import lfilter

SIZES = {"check": {"m": 19, "n": 23, "sweeps": 3}, "bench": {"m": 200, "n": 220, "sweeps": 25}}
OUT = ["u", "loss"]
WRT = ["u", "f"]


def inputs(rng, m, n, sweeps):
    return {
        "u": rng.normal(size=(m, n)),
        "f": 0.1 * rng.normal(size=(m, n)),
        "target": rng.normal(size=(m, n)),
        "omega": float(rng.uniform(1.2, 1.7)),
        "sweeps": sweeps,
        "loss": np.array(np.nan),
    }


def with_numpy(u, f, target, omega, sweeps):
    w, u = omega / 4, u.astype(np.result_type(u, f))
    for _ in range(sweeps):
        for above, row, below, source in zip(u, u[1:], u[2:], f[1:], strict=False):
            known = (1 - omega) * row[1:-1] + w * ((above + below + source)[1:-1] + row[2:])
            row[1:-1] = lfilter([1], [1, -w], known, zi=w * row[:1])[0]
    return u, np.sum((u - target) ** 2)


def with_jax(jax, xp, u, f, target, omega, sweeps):
    w, (m, n) = omega / 4, u[1:-1, 1:-1].shape

    def front(last, known):
        new = known + w * (last + xp.pad(last[:-1], (1, 0)))
        return new, new

    def sweep(_, u):
        # All that is read before it is overwritten is done at once.
        known = (1 - omega) * u[1:-1, 1:-1] + w * (u[2:, 1:-1] + u[1:-1, 2:] + f[1:-1, 1:-1])
        known = known.at[0].add(w * u[0, 1:-1]).at[:, 0].add(w * u[1:-1, 0])
        # The rest goes by anti-diagonals, which are columns once row i is shifted right by i.
        skewed = xp.pad(known, ((0, 0), (0, m))).ravel()[:-m].reshape(m, -1)
        skewed = jax.lax.scan(front, xp.zeros(m), skewed.T)[1].T
        return u.at[1:-1, 1:-1].set(xp.pad(skewed.ravel(), (0, m)).reshape(m, -1)[:, :n])

    u = jax.lax.fori_loop(0, sweeps, sweep, u)
    return u, xp.sum((u - target) ** 2)
