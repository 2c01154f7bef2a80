"""Passes over views of memrefs, and the algebra that they share."""
