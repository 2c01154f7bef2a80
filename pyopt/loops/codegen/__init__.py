"""From a scheduled nest to scf and vector ops."""
