"""Writes ops for what analyses and transformations have worked out."""
