"""Canonicalization patterns of the vector dialect."""

from pyopt.dialects.vector.patterns import arithmetic, masks, memory, rearranging
