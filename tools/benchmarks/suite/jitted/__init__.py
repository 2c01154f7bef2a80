"""Ordinary NumPy programs, and what the peers need in their place."""
