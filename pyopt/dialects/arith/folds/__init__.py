"""Folds of the arith dialect."""

from pyopt.dialects.arith.folds import casts, comparisons, constants, floats, integers
