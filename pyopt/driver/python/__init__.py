"""The Python API: compiled functions that are called with arrays."""
