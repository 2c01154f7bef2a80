import numpy as np

SIZES = {"check": {"stars": 7, "n": 19}, "bench": {"stars": 200, "n": 250}}
OUT = ["loss"]
WRT = ["orbits"]


def inputs(rng, stars, n):
    return {
        "orbits": rng.uniform([0.5, -3, 0, -1, -1], [2, 3, 0.8, 1, 1], (stars, 5)),
        "times": rng.uniform(0, 20, (stars, n)),
        "seen": rng.normal(size=(stars, n)),
        "loss": np.array(np.nan),
    }


def newton_step(xp, anomaly, mean, e):
    return (anomaly - e * xp.sin(anomaly) - mean) / (1 - e * xp.cos(anomaly))


def misfit(xp, solve, orbits, times, seen):
    frequency, phase, e, a, b = orbits.T[..., None]
    anomaly = solve(frequency * times + phase, e)
    cos, sin = xp.cos(anomaly), xp.sin(anomaly)
    err = (a * xp.sqrt(1 - e**2) * cos + b * sin) / (1 - e * cos) - seen
    err = xp.where(err.real < 0, -err, err)
    return xp.sum(xp.where(err.real < 1, err**2 / 2, err - 0.5))


def with_numpy(orbits, times, seen):
    def solve(mean, e):
        anomaly = mean + e * np.sin(mean)
        for _ in range(12):
            anomaly = anomaly - newton_step(np, anomaly, mean, e)
        return anomaly

    return misfit(np, solve, orbits, times, seen)


def with_jax(jax, xp, orbits, times, seen):
    @jax.custom_jvp
    def solve(mean, e):
        def improve(state):
            change = newton_step(xp, state[0], mean, e)
            return state[0] - change, xp.abs(change).max()

        start = mean + e * xp.sin(mean), 1.0
        return jax.lax.while_loop(lambda state: state[1] > 1e-11, improve, start)[0]

    @solve.defjvp
    def _(primals, tangents):
        """JAX cannot reverse a while loop, so the root is differentiated implicitly."""
        anomaly, e, (d_mean, d_e) = solve(*primals), primals[1], tangents
        return anomaly, (d_mean + xp.sin(anomaly) * d_e) / (1 - e * xp.cos(anomaly))

    return misfit(xp, solve, orbits, times, seen)
