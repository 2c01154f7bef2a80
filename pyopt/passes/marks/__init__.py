"""Carries the marks for differentiation through passes that know nothing of them."""
