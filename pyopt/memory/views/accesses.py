"""One face for the ops that touch a memref at a position, so that they can be pointed elsewhere."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, as_indices, evaluate_map
from pyopt.build.indices import as_map, composed_value
from pyopt.dialects import affine, memref, vector
from pyopt.dialects.vector.memory import ContiguousAccess, ScatteredAccess
from pyopt.dialects.vector.transfers import TransferOp
from pyopt.ir import (
    AffineDim,
    AffineMap,
    Builder,
    MemRefType,
    Operation,
    Rewriter,
    Value,
    VectorType,
)
from pyopt.ir.affine_simplify import is_affine
from pyopt.lowering.affine_to_scf import plain_access

AccessOp = (
    memref.ElementAccessOp | affine.AffineAccess | ContiguousAccess | ScatteredAccess | TransferOp
)
# The dimension of the memref that each of a vector's runs along; None where it is broadcast.
Lanes = Sequence[int | None]


def memref_of(op: AccessOp) -> Value:
    return op.memref if isinstance(op, memref.ElementAccessOp | affine.AffineAccess) else op.base


def position_of(op: AccessOp) -> Sequence[Index]:
    if isinstance(op, ScatteredAccess):
        return as_indices(op.offsets)
    indices = as_indices(op.indices)
    return evaluate_map(op.map, indices) if isinstance(op, affine.AffineAccess) else indices


def lanes_of(op: AccessOp) -> Lanes:
    """Empty if `op` touches a single element."""
    type_ = memref_of(op).type_as(MemRefType)
    if isinstance(op, TransferOp):
        return op.base_dims
    if isinstance(op, ScatteredAccess):
        return trailing(type_.rank, 1)
    if isinstance(op, ContiguousAccess):
        moved = op.vector_type
    elif isinstance(op, affine.VectorLoadOp | affine.VectorStoreOp):
        moved = (op.results or op.operands)[0].type_as(VectorType)
    else:
        return ()
    return () if moved is type_.element else trailing(type_.rank, moved.rank)


def trailing(rank: int, count: int) -> list[int]:
    return list(range(max(rank - count, 0), rank))


def may_overrun(op: AccessOp) -> bool:
    """Whether what `op` does depends on where its memref ends."""
    return isinstance(op, TransferOp) and not all(op.in_bounds)


def retarget(
    op: AccessOp, b: Builder, target: Value, position: Sequence[Index], lanes: Lanes
) -> bool:
    """Points `op` at another memref. False, with no change, if an affine op could not stay one."""
    if isinstance(op, affine.AffineAccess):
        map_, operands = affine.compose_map(*as_map(b, position))
        if not _is_valid_access(op, map_, operands):
            return False
        op.memref, op.map, op.indices = target, map_, operands
        return True
    indices = [composed_value(b, index) for index in position]
    if isinstance(op, memref.ElementAccessOp):
        op.memref, op.indices = target, indices
    elif isinstance(op, ScatteredAccess):
        op.base, op.offsets = target, indices
    else:
        op.base, op.indices = target, indices
    if isinstance(op, TransferOp):
        results = (0 if dim is None else AffineDim(dim) for dim in lanes)
        op.permutation_map = AffineMap.of(len(position), 0, results)
    return True


def redirect(
    op: AccessOp, b: Builder, target: Value, position: Sequence[Index], lanes: Lanes
) -> AccessOp:
    """As `retarget`, but an op that cannot hold the new position gives way to a plainer one."""
    # These demand a memref of at least the vector's rank, even if that is just one element.
    is_needless_vector_op = (
        isinstance(op, vector.LoadOp | vector.StoreOp) and op.vector_type is op.base_type.element
    )
    if not is_needless_vector_op and retarget(op, b, target, position, lanes):
        return op
    indices = [composed_value(b, index) for index in position]
    if isinstance(op, affine.AffineAccess):
        new = plain_access(op, target, indices)
    elif isinstance(op, vector.StoreOp):
        new = memref.StoreOp(op.value_to_store, target, indices)
    else:
        new = memref.LoadOp(target, indices)
    Rewriter.before(op).replace(op, new)
    assert isinstance(new, AccessOp)
    return new


def _is_valid_access(op: Operation, map_: AffineMap, operands: Sequence[Value]) -> bool:
    scope = affine.affine_scope(op)
    dims, symbols = operands[: map_.num_dims], operands[map_.num_dims :]
    return (
        is_affine(map_.results)
        and all(affine.is_valid_dim(value, scope) for value in dims)
        and all(affine.is_valid_symbol(value, scope) for value in symbols)
    )
