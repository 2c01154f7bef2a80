"""Reads Python functions that compute with NumPy, and writes MLIR that means the same."""
