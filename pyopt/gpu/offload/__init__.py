"""Moves loop nests to the device: `planning` maps loops to a grid, and the others emit that."""
