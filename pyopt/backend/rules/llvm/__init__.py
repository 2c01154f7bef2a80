"""llvm: what `--raise-llvm-arithmetic` leaves."""

from pyopt.backend.rules.llvm import calls, instructions, matrices  # noqa: F401
