"""Tiling, fusion and transform scripts."""
