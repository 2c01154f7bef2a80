import numpy as np

SIZES = {"check": {"nodes": 13, "springs": 53}, "bench": {"nodes": 20_000, "springs": 400_000}}
OUT = ["loss"]
WRT = ["pos"]


def inputs(rng, nodes, springs):
    first = rng.integers(nodes, size=springs)
    second = (first + rng.integers(1, nodes, size=springs)) % nodes
    return {
        "pos": rng.normal(size=(nodes, 3)),
        "ends": np.stack([first, second], axis=1).astype(np.int32),
        "rest": rng.uniform(0.5, 2, springs),
        "loss": np.array(np.nan),
    }


def formula(xp, pos, ends, rest):
    gaps = pos[ends[:, 0]] - pos[ends[:, 1]]
    return xp.sum((xp.sqrt((gaps**2).sum(1)) - rest) ** 2)
