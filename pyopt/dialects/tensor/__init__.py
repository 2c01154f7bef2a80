"""The tensor dialect: immutable arrays."""

from pyopt.dialects.tensor.elements import (
    DimOp,
    EmptyOp,
    ExtractOp,
    FromElementsOp,
    GenerateOp,
    InsertOp,
    RankOp,
    SplatOp,
    YieldOp,
)
from pyopt.dialects.tensor.shapes import BitcastOp, CastOp, ConcatOp, PadOp, ReshapeOp
from pyopt.dialects.tensor.views import (
    CollapseShapeOp,
    ExpandShapeOp,
    ExtractSliceOp,
    InsertSliceOp,
    ParallelInsertSliceOp,
    SliceInsertion,
)

__all__ = [
    "BitcastOp",
    "CastOp",
    "CollapseShapeOp",
    "ConcatOp",
    "DimOp",
    "EmptyOp",
    "ExpandShapeOp",
    "ExtractOp",
    "ExtractSliceOp",
    "FromElementsOp",
    "GenerateOp",
    "InsertOp",
    "InsertSliceOp",
    "PadOp",
    "ParallelInsertSliceOp",
    "RankOp",
    "ReshapeOp",
    "SliceInsertion",
    "SplatOp",
    "YieldOp",
]
