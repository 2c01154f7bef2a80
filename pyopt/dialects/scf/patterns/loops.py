"""Simplifies `scf.for`."""

from __future__ import annotations

from pyopt.dialects import arith, scf
from pyopt.dialects.region_patterns import drop_needless_carried, forward_outer_yields
from pyopt.ir import Rewriter, canonicalizes, constant_int
from pyopt.ir.bounds import trip_count


@canonicalizes(scf.ForOp)
def unroll_trivial_loop(op: scf.ForOp, r: Rewriter) -> bool:
    trips = _trip_count(op)
    if trips == 0:
        r.replace(op, op.init_args)
    elif trips == 1:
        r.replace(op, r.inline_body(op.body, [op.lower_bound, *op.init_args]))
    else:
        return trips is not None and forward_outer_yields(op, r)
    return True


def _trip_count(op: scf.ForOp) -> int | None:
    """Also knows the loop from `x` to `x + constant`, if that sum cannot wrap."""
    total = op.upper_bound.defined_by(arith.AddIOp)
    if total is None or total.lhs is not op.lower_bound:
        return op.constant_trip_count
    length = constant_int(total.rhs)
    if length is None or ("nuw" if op.unsigned_cmp else "nsw") not in total.overflow.flags:
        return None
    return None if op.unsigned_cmp and length < 0 else trip_count(0, length, op.step)


canonicalizes(scf.ForOp)(drop_needless_carried)
