"""Simplifies the maps of index computations and accesses."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine, ub
from pyopt.dialects.affine import Bound
from pyopt.dialects.affine.builders import prune_extremum
from pyopt.dialects.affine.indices import MapOp
from pyopt.dialects.affine.maps import is_legal, operand_ranges, simplify_in_context
from pyopt.dialects.affine.validity import is_induction_var
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineMap,
    AffineSymbol,
    Rewriter,
    Value,
    as_expr,
    canonicalizes,
    constant_int,
)
from pyopt.ir.bounds import join_bounds


def simplify_extremum(bound: Bound, is_min: bool) -> Bound:
    """The simplest form of a map of which only the least, or the greatest, result counts."""
    if not bound.map.num_inputs and bound.constant is not None:
        return bound
    map_, operands = simplify_in_context(*bound)
    if len(map_.results) == 1:
        return Bound(map_, operands)
    pruned = prune_extremum(map_, is_min, operand_ranges(map_, operands))
    return affine.canonicalize_map(pruned, operands)


def is_same(a: Bound, b: Bound) -> bool:
    return a.map is b.map and tuple(a.operands) == tuple(b.operands)


@canonicalizes(affine.ApplyOp)
def poison_division_by_zero(op: affine.ApplyOp, r: Rewriter) -> bool:
    known = [value for value in map(constant_int, op.operands) if value is not None]
    match op.map.apply(known) if len(known) == len(op.operands) else ():
        case [AffineBinary("mod" | "floordiv" | "ceildiv", _, AffineConstant(0))]:
            r.replace(op, ub.PoisonOp(op.result.type))
            return True
    return False


@canonicalizes(MapOp)
def simplify_map_op(op: MapOp, r: Rewriter) -> bool:
    old = Bound(op.map, op.operands)
    new = simplify_extremum(_cancel_delinearize(_merge_extrema(op)), isinstance(op, affine.MinOp))
    if len(new.map.results) == 1 and not isinstance(op, affine.ApplyOp) and is_legal(*new):
        r.replace(op, affine.ApplyOp(*new))
    elif isinstance(op, affine.ApplyOp) and not is_legal(*new):
        r.replace(op, affine.expand_map(r, *new))  # a rewrite has made a factor a loop counter
    elif is_same(old, new):
        return False
    else:
        with r.modifying(op):
            op.map, op.map_operands = new
    return True


def _merge_extrema(op: MapOp) -> Bound:
    """`min(min(a, b), c)` as `min(a, b, c)`."""
    whole = Bound(op.map, op.operands)
    if isinstance(op, affine.ApplyOp):
        return whole
    parts = []
    for result in op.map.results:
        inner = None
        if isinstance(result, AffineDim | AffineSymbol):
            offset = op.map.num_dims if isinstance(result, AffineSymbol) else 0
            inner = op.operands[offset + result.position].defined_by(type(op))
        own = Bound(op.map.with_results([result]), op.operands)
        parts.append(own if inner in (None, op) else Bound(inner.map, inner.operands))
    return whole if all(part.operands is op.operands for part in parts) else join_bounds(parts)


def _cancel_delinearize(bound: Bound) -> Bound:
    """Uses a linear index in place of its digits, where the map only puts those back together."""
    splits = (value.defined_by(affine.DelinearizeIndexOp) for value in bound.operands)
    for split in dict.fromkeys(filter(None, splits)):
        map_, operands = bound
        radices = [radix for radix in split.effective_basis if isinstance(radix, int)]
        if len(radices) != len(split.results) - 1 or not {*split.results} <= {*operands}:
            continue
        # Over dimensions only, with the linear index last; canonicalizing sorts the kinds out.
        values: list[Value] = [*operands, split.linear_index]
        inputs = [AffineDim(values.index(value)) for value in operands]
        leading = as_expr(0)
        for digit, radix in zip(split.results, radices, strict=False):
            leading = (leading + AffineDim(values.index(digit))) * radix
        last = AffineDim(len(operands)) - leading
        results = map_.apply(
            [
                last if v is split.results[-1] else leaf
                for v, leaf in zip(operands, inputs, strict=True)
            ]
        )
        joined = affine.canonicalize_map(AffineMap(len(values), 0, results), values)
        if {*split.results}.isdisjoint(joined.operands) and is_legal(*joined):
            bound = joined
    return bound


def _is_plain(map_: AffineMap, operands: Sequence[Value]) -> bool:
    """Whether the subscripts are distinct loop counters, as most are."""
    is_permutation = map_.dim_positions is not None and len(map_.results) == map_.num_inputs
    return is_permutation and len({*filter(is_induction_var, operands)}) == len(operands)


@canonicalizes(affine.AffineAccess)
def simplify_position(op: affine.AffineAccess, r: Rewriter) -> bool:
    old = Bound(*op.access)
    if _is_plain(*old):
        return False
    if is_same(old, new := simplify_in_context(*_cancel_delinearize(old))):
        return False
    with r.modifying(op):
        op.map, op.indices = new
    return True
