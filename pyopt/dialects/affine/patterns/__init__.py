"""Canonicalization patterns of the affine dialect."""

from pyopt.dialects.affine.patterns import bases, control, maps
