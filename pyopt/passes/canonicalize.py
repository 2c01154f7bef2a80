"""The canonicalize pass."""

from __future__ import annotations

from itertools import count
from typing import Annotated, Literal

from pyopt.ir import Operation, canonicalizes
from pyopt.passes.dead_blocks import simplify_control_flow
from pyopt.passes.greedy import apply_patterns
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("canonicalize")
def canonicalize(
    root: Operation,
    options: CompileOptions,
    *,
    max_iterations: Annotated[int, "most sweeps over the IR; -1 for no limit"] = 10,
    region_simplify: Annotated[
        Literal["disabled", "normal", "aggressive"], "whether to erase dead blocks and arguments"
    ] = "normal",
    top_down: Annotated[bool, "accepted; ops are always visited from the top"] = True,
    test_convergence: Annotated[bool, "fail if the sweeps do not reach a fixed point"] = False,
) -> None:
    """Fold constants, erase dead code and bring ops to their simplest form."""
    for _ in count() if max_iterations < 0 else range(max_iterations):
        changed = apply_patterns(root, canonicalizes)
        if region_simplify != "disabled":
            changed |= simplify_control_flow(root)
        if not changed:
            return
    if test_convergence:
        raise root.error(f"did not reach a fixed point in {max_iterations} sweeps")
