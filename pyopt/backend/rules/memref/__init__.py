"""memref: allocation, access and views."""

from pyopt.backend.rules.memref import access, allocation, views  # noqa: F401  (they register)
