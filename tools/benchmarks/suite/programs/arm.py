from functools import reduce

import numpy as np

SIZES = {"check": {"n": 37, "joints": 5}, "bench": {"n": 20_000, "joints": 7}}
OUT = ["loss"]
WRT = ["axes", "links", "angles"]


def inputs(rng, n, joints):
    return {
        "axes": rng.normal(size=(joints, 3)),
        "links": 0.3 * rng.normal(size=(joints, 3)),
        "angles": rng.uniform(-3, 3, (n, joints)),
        "seen": rng.normal(size=(n, 3)),
        "loss": np.array(np.nan),
    }


def misfit(xp, backwards, axes, links, angles, seen):
    # From the tip to the base, so that only vectors are rotated. Poses run along the last axis.
    def joint(tip, data):
        (x, y, z), link, cos, sin = data
        u, v, w = (end + part for end, part in zip(tip, link, strict=True))
        along = (x * u + y * v + z * w) * (1 - cos)
        return (
            u * cos + (y * w - z * v) * sin + x * along,
            v * cos + (z * u - x * w) * sin + y * along,
            w * cos + (x * v - y * u) * sin + z * along,
        )

    axes = axes / xp.sqrt(xp.sum(axes**2, axis=1, keepdims=True))
    data = axes, links, xp.cos(angles.T), xp.sin(angles.T)
    tip = backwards(joint, (xp.zeros(len(seen)),) * 3, data)
    return xp.sum((xp.stack(tip, 1) - seen) ** 2)


def with_numpy(axes, links, angles, seen):
    def backwards(joint, tip, data):
        return reduce(joint, reversed(list(zip(*data, strict=True))), tip)

    return misfit(np, backwards, axes, links, angles, seen)


def with_jax(jax, xp, axes, links, angles, seen):
    def backwards(joint, tip, data):
        return jax.lax.scan(lambda *both: (joint(*both), None), tip, data, reverse=True)[0]

    return misfit(xp, backwards, axes, links, angles, seen)
