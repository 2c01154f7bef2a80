"""Canonicalization patterns of the memref dialect."""

from pyopt.dialects.memref.patterns import buffers, reshapes, views
