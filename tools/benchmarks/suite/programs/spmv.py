import numpy as np
from scipy.sparse import csr_array

SIZES = {
    "check": {"n": 53, "per_row": 5, "steps": 3},
    "bench": {"n": 20_000, "per_row": 15, "steps": 10},
}
OUT = ["loss"]
WRT = ["values", "b"]


def inputs(rng, n, per_row, steps):
    # Rows of uneven length, some empty, with their entries in a band around the diagonal.
    rows = np.sort(rng.integers(n, size=n * per_row))
    columns = (rows + rng.integers(-500, 501, len(rows))) % n
    return {
        "values": rng.normal(size=len(rows)) / per_row,
        "starts": np.searchsorted(rows, np.arange(n + 1)).astype(np.int32),
        "columns": columns[np.lexsort((columns, rows))].astype(np.int32),
        "b": rng.normal(size=n),
        "target": rng.normal(size=n),
        "steps": steps,
        "loss": np.array(np.nan),
    }


def with_numpy(values, starts, columns, b, target, steps):
    a, x = csr_array((values, columns, starts), shape=(len(b), len(b))), np.zeros(len(b))
    for _ in range(steps):
        x = x + (b - a @ x) / 2
    return np.sum((x - target) ** 2)


def with_jax(jax, xp, values, starts, columns, b, target, steps):
    n = len(b)
    rows = xp.cumsum(xp.zeros_like(columns).at[starts[1:-1]].add(1, mode="drop"))

    def step(_, x):
        products = values * x.at[columns].get(mode="promise_in_bounds")
        ax = jax.ops.segment_sum(
            products, rows, n, indices_are_sorted=True, mode="promise_in_bounds"
        )
        return x + (b - ax) / 2

    return xp.sum((jax.lax.fori_loop(0, steps, step, xp.zeros(n)) - target) ** 2)
