"""Limits on the input, far above real use, within which passes may recurse freely."""

import sys

MAX_REGION_NESTING = 200
MAX_ATTRIBUTE_NESTING = 64
MAX_AFFINE_DEPTH = 1000

_FRAMES_NEEDED = 12_000


def allow_deep_recursion() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_NEEDED))
