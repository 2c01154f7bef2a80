"""Splits n-D loads, stores, gathers and scatters into one for each row."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.dialects.vector.origins import Position, positions
from pyopt.ir import Operation, Rewriter, VectorType
from pyopt.lowering.vectors.rows import from_rows, lowers, moved, part_at, row_type


@lowers(vector.ContiguousAccess, vector.ScatteredAccess)
def split_into_rows(op: vector.ContiguousAccess | vector.ScatteredAccess, b: Rewriter) -> None:
    type_, memref = op.vector_type, op.base_type
    if type_.rank < 2 or memref.element is type_:
        return
    if isinstance(op, vector.ContiguousAccess) and memref.rank < type_.rank:
        raise op.error("memref has lower rank than the vector")

    def access_row(position: Position) -> Operation:
        operands = [
            part_at(b, v, position) if isinstance(v.type, VectorType) else v for v in op.operands
        ]
        access = op.recreate(operands, [row_type(type_)] * len(op.results))
        if isinstance(access, vector.ContiguousAccess) and any(position):
            access.indices = moved(
                b, access.indices, range(memref.rank - type_.rank, memref.rank), position
            )
            access.alignment = None
        return b.insert(access)

    if op.results:
        b.replace(op, from_rows(b, type_, lambda position: access_row(position).result))
        return
    for position in positions(type_.shape[:-1]):
        access_row(position)
    b.erase(op)
