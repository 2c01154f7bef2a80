"""Memref offsets, linearization, dead stores and bufferization."""
