"""Canonicalization patterns of the tensor dialect."""

from pyopt.dialects.tensor.patterns import elements, padding, reshapes, slices, updates
