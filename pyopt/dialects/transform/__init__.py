"""The transform dialect: scripts that say how to transform other IR, their payload."""

from pyopt.dialects.transform.apply import (
    ApplyCanonicalizationPatternsOp,
    ApplyCommonSubexpressionEliminationOp,
    ApplyPatternsOp,
    ApplyRegisteredPassOp,
)
from pyopt.dialects.transform.handles import (
    AnyOpType,
    CastOp,
    GetConsumersOfResultOp,
    GetParentOp,
    GetProducerOfOperandOp,
    MatchOp,
    MergeHandlesOp,
    OperationType,
    SplitHandleOp,
    TransformOp,
)
from pyopt.dialects.transform.sequences import ForeachOp, IncludeOp, NamedSequenceOp, YieldOp
from pyopt.dialects.transform.structured import (
    FuseConsumerOp,
    FuseIntoContainingOp,
    FuseOp,
    TileUsingForallOp,
    TileUsingForOp,
)

__all__ = [
    "AnyOpType",
    "ApplyCanonicalizationPatternsOp",
    "ApplyCommonSubexpressionEliminationOp",
    "ApplyPatternsOp",
    "ApplyRegisteredPassOp",
    "CastOp",
    "ForeachOp",
    "FuseConsumerOp",
    "FuseIntoContainingOp",
    "FuseOp",
    "GetConsumersOfResultOp",
    "GetParentOp",
    "GetProducerOfOperandOp",
    "IncludeOp",
    "MatchOp",
    "MergeHandlesOp",
    "NamedSequenceOp",
    "OperationType",
    "SplitHandleOp",
    "TileUsingForOp",
    "TileUsingForallOp",
    "TransformOp",
    "YieldOp",
]
