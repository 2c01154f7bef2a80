"""Translates a module's functions, and holds what the rules of several dialects share."""
