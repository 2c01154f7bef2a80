"""Builders for the grammar rules that all dialects share."""
