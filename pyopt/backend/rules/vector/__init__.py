"""vector: what `lower-vector-ops` leaves. An n-D vector is a list of rows."""

from pyopt.backend.rules.vector import arithmetic, memory, movement  # noqa: F401  (they register)
