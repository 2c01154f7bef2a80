SIZES = {"check": {"steps": 3}, "bench": {"steps": 50}}
OUT = ["a", "b"]


def inputs(rng, steps):
    return {"a": rng.normal(size=(401, 403)), "b": rng.normal(size=(401, 403)), "steps": steps}


def average(u):
    return 0.2 * (u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1])


def with_numpy(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = average(a)
        a[1:-1, 1:-1] = average(b)
    return a, b


def with_jax(jax, a, b, steps):
    def step(_, state):
        a, b = state
        b = b.at[1:-1, 1:-1].set(average(a))
        return a.at[1:-1, 1:-1].set(average(b)), b

    return jax.lax.fori_loop(0, steps, step, (a, b))
