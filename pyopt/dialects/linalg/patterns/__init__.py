"""Canonicalization patterns of the linalg dialect."""

from pyopt.dialects.linalg.patterns import casts, fills, moves
