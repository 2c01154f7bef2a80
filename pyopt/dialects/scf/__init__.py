"""The scf dialect: structured loops and branches."""

from pyopt.dialects.scf.branches import (
    FALLBACK,
    ExecuteRegionOp,
    IfOp,
    IndexSwitchOp,
    YieldOp,
    has_fallback,
    usual_regions,
)
from pyopt.dialects.scf.loops import ConditionOp, ForOp, WhileOp
from pyopt.dialects.scf.parallel import (
    ForallOp,
    InParallelOp,
    ParallelOp,
    ReduceOp,
    ReduceReturnOp,
)

__all__ = [
    "ConditionOp",
    "ExecuteRegionOp",
    "ForOp",
    "ForallOp",
    "IfOp",
    "InParallelOp",
    "IndexSwitchOp",
    "ParallelOp",
    "ReduceOp",
    "ReduceReturnOp",
    "WhileOp",
    "YieldOp",
]
