"""Immutable, interned IR data: attributes, and types, which are attributes too."""
