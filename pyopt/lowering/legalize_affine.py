"""Makes affine ops valid where they stand, or else turns them into scf and memref ops."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine
from pyopt.dialects.affine.maps import compose_map, is_legal
from pyopt.ir import AffineMap, IntegerSet, Operation, Value
from pyopt.lowering.affine_to_scf import lower_op


def legalize_affine(root: Operation) -> None:
    for op in root.walk():
        if op.dialect == "affine" and op.parent is not None and not _make_valid(op):
            lower_op(op)


def _make_valid(op: Operation) -> bool:
    match op:
        case affine.AffineAccess():
            if not _is_valid(op, op.map, op.indices):
                op.map, op.indices = compose_map(op.map, op.indices)
            return _is_valid(op, op.map, op.indices)
        case affine.ForOp():
            if not all(_is_valid(op, *bound) for bound in (op.lower_bound, op.upper_bound)):
                op.lower_bound = compose_map(*op.lower_bound)
                op.upper_bound = compose_map(*op.upper_bound)
            return all(_is_valid(op, *bound) for bound in (op.lower_bound, op.upper_bound))
        case affine.ParallelOp():
            return all(_is_valid(op, *bound) for r in op.ranges for bound in r[:2])
        case affine.IfOp():
            return _is_valid(op, op.condition, op.operands)
        case affine.ApplyOp():
            if not is_legal(op.map, op.operands):
                op.map, op.map_operands = compose_map(op.map, op.operands)
            return is_legal(op.map, op.operands)
        case affine.YieldOp():
            return op.parent_op is not None and op.parent_op.dialect == "affine"
    return True


def _is_valid(op: Operation, map_: AffineMap | IntegerSet, operands: Sequence[Value]) -> bool:
    scope = affine.affine_scope(op)
    dims, symbols = operands[: map_.num_dims], operands[map_.num_dims :]
    return all(affine.is_valid_dim(value, scope) for value in dims) and all(
        affine.is_valid_symbol(value, scope) for value in symbols
    )
