"""Folds of the vector dialect."""

from pyopt.dialects.vector.folds import constants, memory, rearranging
