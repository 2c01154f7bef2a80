"""Frees heap buffers, each exactly once."""
