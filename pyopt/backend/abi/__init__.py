"""Calling conventions: how values cross the edge of a function, and the C header that says so."""
