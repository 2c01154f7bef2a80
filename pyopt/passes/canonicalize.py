"""The canonicalize pass."""

from __future__ import annotations

from typing import Annotated

from pyopt.ir import Operation, canonicalizes
from pyopt.passes.greedy import apply_patterns
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("canonicalize")
def canonicalize(
    root: Operation,
    options: CompileOptions,
    *,
    max_iterations: Annotated[int, "most sweeps over the IR"] = 10,
) -> None:
    """Fold constants, erase dead code and bring ops to their simplest form."""
    for _ in range(max_iterations):
        if not apply_patterns(root, canonicalizes):
            break
