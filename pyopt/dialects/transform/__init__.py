"""The transform dialect: scripts that say how to transform other IR, their payload."""

from pyopt.dialects.transform.apply import (
    ApplyCanonicalizationPatternsOp,
    ApplyCommonSubexpressionEliminationOp,
    ApplyDeadCodeEliminationOp,
    ApplyLoopInvariantCodeMotionOp,
    ApplyPatternsOp,
    ApplyRegisteredPassOp,
    ApplyTilingCanonicalizationPatternsOp,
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
from pyopt.dialects.transform.parameters import AnyParamType, ParamConstantOp, ParamType
from pyopt.dialects.transform.sequences import ForeachOp, IncludeOp, NamedSequenceOp, YieldOp
from pyopt.dialects.transform.structured import (
    FuseConsumerOp,
    FuseIntoContainingOp,
    FuseOp,
    GeneralizeOp,
    TileUsingForallOp,
    TileUsingForOp,
)

__all__ = [
    "AnyOpType",
    "AnyParamType",
    "ApplyCanonicalizationPatternsOp",
    "ApplyCommonSubexpressionEliminationOp",
    "ApplyDeadCodeEliminationOp",
    "ApplyLoopInvariantCodeMotionOp",
    "ApplyPatternsOp",
    "ApplyRegisteredPassOp",
    "ApplyTilingCanonicalizationPatternsOp",
    "CastOp",
    "ForeachOp",
    "FuseConsumerOp",
    "FuseIntoContainingOp",
    "FuseOp",
    "GeneralizeOp",
    "GetConsumersOfResultOp",
    "GetParentOp",
    "GetProducerOfOperandOp",
    "IncludeOp",
    "MatchOp",
    "MergeHandlesOp",
    "NamedSequenceOp",
    "OperationType",
    "ParamConstantOp",
    "ParamType",
    "SplitHandleOp",
    "TileUsingForOp",
    "TileUsingForallOp",
    "TransformOp",
    "YieldOp",
]
