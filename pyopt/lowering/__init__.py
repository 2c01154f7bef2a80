"""Rewrites that take ops one level down."""
