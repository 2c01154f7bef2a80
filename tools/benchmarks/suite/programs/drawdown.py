import numpy as np

SIZES = {
    "check": {"paths": 11, "days": 53, "bins": 13},
    "bench": {"paths": 2000, "days": 1250, "bins": 200},
}
OUT = ["worst", "share"]


def inputs(rng, paths, days, bins):
    return {
        "returns": rng.normal(2e-4, 0.01, (paths, days)),
        "width": 0.02 * days**0.5 / bins,
        "worst": np.full(paths, np.nan),
        "share": np.full(bins, np.nan),
    }


def with_numpy(returns, width, share):
    levels = np.cumsum(returns, axis=1)
    falls = np.maximum.accumulate(np.maximum(levels, 0), axis=1) - levels
    bins = np.minimum((falls / width).astype(int), len(share) - 1)
    return falls.max(1), np.cumsum(np.bincount(bins.ravel(), minlength=len(share))) / falls.size


def with_jax(jax, xp, returns, width, share):
    # One pass over the days for all paths at once, where cumsum and cummax would make several.
    def day(state, change):
        fall, worst, counts = state
        fall = xp.maximum(fall - change, 0)
        bins = xp.minimum((fall / width).astype(xp.int32), len(counts) - 1)
        counts = counts.at[bins].add(1, mode="promise_in_bounds")
        return (fall, xp.maximum(worst, fall), counts), None

    zero = xp.zeros(len(returns))
    _, worst, counts = jax.lax.scan(day, (zero, zero, xp.zeros(len(share), xp.int32)), returns.T)[0]
    return worst, xp.cumsum(counts).astype(float) / returns.size
