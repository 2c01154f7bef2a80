"""Canonicalization of the builtin dialect."""

from __future__ import annotations

from pyopt.dialects.builtin import PartsCastOp, UnrealizedConversionCastOp
from pyopt.ir import Rewriter, canonicalizes


@canonicalizes(UnrealizedConversionCastOp)
def recognize_view(op: UnrealizedConversionCastOp, rewriter: Rewriter) -> bool:
    """The text of a `PartsCastOp` does not say that it is one."""
    if isinstance(op, PartsCastOp) or not op.views_parts:
        return False
    rewriter.replace(op, PartsCastOp(op.inputs[0]))
    return True
