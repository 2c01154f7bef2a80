"""What `--fast-math` does to the IR."""

from __future__ import annotations

from functools import cache

from pyopt.dialects.arith import FastMathAttr
from pyopt.ir import Attribute, Operation
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

# Not nnan or ninf: NaN and infinity are never assumed away.
_ALLOWED = frozenset({"reassoc", "nsz", "arcp", "contract", "afn"})


@register_pass("stamp-fast-math")
def stamp_fast_math(root: Operation, options: CompileOptions) -> None:
    """Put the flags of --fast-math on every op that takes them."""
    for op in root.walk():
        if "fastmath" in op.schema.inherent:
            op.attributes["fastmath"] = _with_allowed(op.attributes.get("fastmath"))


@cache
def _with_allowed(old: Attribute | None) -> FastMathAttr:
    return FastMathAttr(_ALLOWED | old.flags if isinstance(old, FastMathAttr) else _ALLOWED)
