"""Facts about a program that passes share: aliasing, effects, liveness, integer sets."""
