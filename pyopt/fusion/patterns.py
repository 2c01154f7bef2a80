"""The table of rewrites that `--linalg-fold-data-movement` applies beside canonicalization."""

from pyopt.ir import OpTable, Pattern

spares_movement = OpTable[Pattern]()
