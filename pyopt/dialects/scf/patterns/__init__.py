"""Canonicalization patterns of the scf dialect."""

from pyopt.dialects.scf.patterns import branches, loops, parallel, tensors, while_loops
