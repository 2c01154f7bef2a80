"""Reverses a loop by running parts of it again from snapshots of its state."""
