import numpy as np

SIZES = {
    "check": {"nx": 7, "ny": 11, "nz": 19, "steps": 3},
    "bench": {"nx": 70, "ny": 80, "nz": 90, "steps": 10},
}
OUT = ["u"]


def inputs(rng, nx, ny, nz, steps):
    return {
        "u": rng.normal(size=(nx, ny, nz)),
        "kappa": rng.uniform(0.2, 1, (nx, ny, nz)),
        "dt": 0.1,
        "steps": steps,
    }


def formula(xp, repeat, u, kappa, dt, steps):
    inner = np.s_[1:-1, 1:-1, 1:-1]
    sides = [(*inner[:a], side, *inner[a + 1 :]) for a in range(3) for side in np.s_[:-2, 2:]]

    def step(u):
        flux = sum((kappa[inner] + kappa[side]) * (u[side] - u[inner]) for side in sides)
        return u + xp.pad(dt / 2 * flux, 1)

    return repeat(step, steps, u)
