import numpy as np

SIZES = {"check": {"tracks": 11, "steps": 7, "d": 3}, "bench": {"tracks": 500, "steps": 20, "d": 6}}
OUT = ["loss"]
WRT = ["f", "q", "h"]


def inputs(rng, tracks, steps, d):
    return {
        "f": 0.6 * np.eye(d) + rng.uniform(-0.8, 0.8, (tracks, d, d)) / d,
        "q": rng.uniform(0.1, 0.5, d),
        "h": rng.normal(size=d),
        "readings": rng.normal(size=(tracks, steps)),
        "loss": np.array(np.nan),
    }


def with_numpy(f, q, h, readings):
    x, p, loss = np.zeros(f.shape[:2]), np.eye(len(h)), 0
    for reading in readings.T:
        x, p = np.einsum("tij,tj->ti", f, x), f @ p @ f.transpose(0, 2, 1) + np.diag(q)
        ph = p @ h
        s, e = ph @ h + 1, reading - x @ h
        x, p = x + ph * (e / s)[:, None], p - np.einsum("ti,tj,t->tij", ph, ph, 1 / s)
        loss += np.sum(e**2 / s + np.log(s))
    return loss


def with_jax(jax, xp, f, q, h, readings):
    def track(f, readings):
        def step(state, reading):
            x, p = f @ state[0], f @ state[1] @ f.T + xp.diag(q)
            ph = p @ h
            s, e = h @ ph + 1, reading - h @ x
            return (x + ph * (e / s), p - xp.outer(ph / s, ph)), e**2 / s + xp.log(s)

        return jax.lax.scan(step, (xp.zeros_like(h), xp.eye(len(h))), readings)[1].sum()

    return jax.vmap(track)(f, readings).sum()
