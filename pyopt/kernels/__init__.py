"""The kernel as the unit of compilation: nests are outlined, keyed, and scheduled once per key."""

# The passes that follow scheduling. An outlined kernel has been through them.
CLEANUP = "loop-invariant-code-motion,canonicalize,cse"
