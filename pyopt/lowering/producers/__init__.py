"""Lowers the dialects that only exporters of models write."""

from __future__ import annotations

from pyopt.ir import Operation, Rewriter
from pyopt.passes import CompileOptions, register_pass

DIALECTS = ("ml_program", "tm_tensor")


@register_pass("lower-producer-ops")
def lower_producer_ops(root: Operation, options: CompileOptions) -> None:
    """Spell ml_program's globals and tm_tensor's ops with memrefs, tensors and loops."""
    ops = [op for op in root.walk() if op.dialect in DIALECTS]
    if not ops:
        return
    from pyopt.lowering.legalize_affine import legalize_affine
    from pyopt.lowering.producers.globals import lower_globals
    from pyopt.lowering.producers.updates import lowerings

    lower_globals(ops)
    for op in reversed(ops):
        if lowering := lowerings.get(op):
            rewriter = Rewriter.before(op)
            rewriter.replace(op, lowering(op, rewriter))
    legalize_affine(root)
