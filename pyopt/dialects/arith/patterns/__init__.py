"""Canonicalization patterns of the arith dialect."""

from pyopt.dialects.arith.patterns import arithmetic, casts, comparisons
