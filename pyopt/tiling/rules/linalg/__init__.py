"""How linalg ops are tiled."""

from pyopt.tiling.rules.linalg import relayout, softmax, structured  # noqa: F401  (they register)
