"""The strip-debuginfo pass."""

from __future__ import annotations

from pyopt.ir import Location, Operation, UnknownLoc
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


def _stripped(loc: Location) -> Location:
    """Prints as unknown, yet later diagnostics still find the line."""
    return Location(loc.source, loc.offset, UnknownLoc())


@register_pass("strip-debuginfo")
def strip_debuginfo(root: Operation, options: CompileOptions) -> None:
    """Make every location unknown."""
    for op in root.walk():
        op.loc = _stripped(op.loc)
        for block in (block for region in op.regions for block in region.blocks):
            for argument in block.arguments:
                argument.loc = _stripped(argument.loc)
