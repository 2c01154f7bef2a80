"""Splits n-D accesses into one for each row, and packed ones into one for each lane."""

from __future__ import annotations

from pyopt.build.accesses import load_if
from pyopt.build.control import if_then
from pyopt.dialects import arith, memref, vector
from pyopt.dialects.vector.origins import Position, positions
from pyopt.ir import INDEX, Operation, Rewriter, VectorType
from pyopt.lowering.vectors.rows import from_rows, lowers, moved, part_at, row_type


@lowers(vector.ContiguousAccess, vector.ScatteredAccess)
def split_into_rows(op: vector.ContiguousAccess | vector.ScatteredAccess, b: Rewriter) -> None:
    type_, base = op.vector_type, op.base_type
    if type_.rank < 2 or base.element is type_:
        return
    if isinstance(op, vector.ContiguousAccess) and base.rank < type_.rank:
        raise op.error("memref has lower rank than the vector")

    def access_row(position: Position) -> Operation:
        operands = [
            part_at(b, v, position) if isinstance(v.type, VectorType) else v for v in op.operands
        ]
        access = op.recreate(operands, [row_type(type_)] * len(op.results))
        if isinstance(access, vector.ContiguousAccess) and any(position):
            access.indices = moved(
                b, access.indices, range(base.rank - type_.rank, base.rank), position
            )
            access.alignment = None
        return b.insert(access)

    if op.results:
        b.replace(op, from_rows(b, type_, lambda position: access_row(position).result))
        return
    for position in positions(type_.shape[:-1]):
        access_row(position)
    b.erase(op)


@lowers(vector.PackedAccess)
def split_into_lanes(op: vector.ExpandLoadOp | vector.CompressStoreOp, b: Rewriter) -> None:
    if op.vector_type.rank > 1 or not op.indices:
        raise op.error("can be compiled only for a row, in a memref of rank 1 or more")
    *outer, position = op.indices
    loaded = []
    for is_on, lane in zip(
        *(b.insert(vector.ToElementsOp(v)).elements for v in op.operands[-2:]), strict=True
    ):
        if op.results:
            loaded.append(load_if(b, is_on, op.base, [*outer, position], lane))
        else:
            if_then(b, is_on).insert(memref.StoreOp(lane, op.base, [*outer, position]))
        position = b.value(arith.AddIOp(position, b.value(arith.IndexCastUIOp(is_on, INDEX))))
    b.replace(op, [b.value(vector.FromElementsOp(op.vector_type, loaded))] if loaded else [])
