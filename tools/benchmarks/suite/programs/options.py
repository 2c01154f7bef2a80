import numpy as np
from scipy import special

SIZES = {"check": {"n": 101}, "bench": {"n": 200_000}}
OUT = ["loss"]
WRT = ["params", "strike", "maturity"]


def inputs(rng, n):
    strike = rng.uniform(60, 140, n)
    return {
        "params": np.array([100, 0.03, 0.25, -0.1, 0.3, 0.5]) * rng.uniform(0.9, 1.1, 6),
        "strike": strike,
        "maturity": rng.uniform(0.1, 3, n),
        "quote": np.maximum(100 - strike, 0) + rng.uniform(1, 15, n),
        "loss": np.array(np.nan),
    }


def misfit(xp, erf, params, strike, maturity, quote):
    spot, rate, level, power, skew, width = params
    m = xp.log(spot / strike)
    vol = level * maturity**power * (1 + skew * xp.tanh(m / width))
    spread = vol * xp.sqrt(maturity)
    d1 = (m + (rate + vol**2 / 2) * maturity) / spread
    n1, n2 = ((1 + erf(d * 0.5**0.5)) / 2 for d in (d1, d1 - spread))
    price = spot * n1 - strike * xp.exp(-rate * maturity) * n2
    return xp.sum(xp.log1p((price - quote) ** 2))


def with_numpy(params, strike, maturity, quote):
    return misfit(np, special.erf, params, strike, maturity, quote)


def with_jax(jax, xp, params, strike, maturity, quote):
    return misfit(xp, jax.lax.erf, params, strike, maturity, quote)
