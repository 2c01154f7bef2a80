"""What code does to memory: aliasing, escape, callee summaries and footprints."""
