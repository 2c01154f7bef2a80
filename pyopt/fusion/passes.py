"""The pass that applies the rewrites which spare the moving of data."""

from __future__ import annotations

# These fill the table.
from pyopt.fusion import contractions, destinations, reshapes, weights  # noqa: F401
from pyopt.fusion.patterns import spares_movement
from pyopt.ir import Operation, canonicalizes
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.greedy import apply_patterns

_MOST_SWEEPS = 3


@register_pass("linalg-fold-data-movement")
def fold_data_movement(root: Operation, options: CompileOptions) -> None:
    """Fold reshapes, unit dimensions, transposes and addends into the linalg ops beside them."""
    for _ in range(_MOST_SWEEPS):
        if not apply_patterns(root, canonicalizes, spares_movement):
            return
