"""Limits on the input, far above real use, within which passes may recurse freely."""

import sys

MAX_REGION_NESTING = 200
MAX_TYPE_NESTING = 64
MAX_BRACKET_NESTING = 1000
MAX_ALIAS_GROWTH = 2**26  # characters that an alias may expand to, beyond the size of the file
MAX_AFFINE_DEPTH = 500

_FRAMES_NEEDED = 12_000


def allow_deep_recursion() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_NEEDED))
