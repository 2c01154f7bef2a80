"""The kernel as the unit of compilation: nests are outlined, keyed, and scheduled once per key."""
