"""The affine dialect: loops, branches and accesses whose indices are affine expressions."""

from pyopt.dialects.affine.accesses import (
    AffineAccess,
    LoadOp,
    PrefetchOp,
    StoreOp,
    VectorLoadOp,
    VectorStoreOp,
)
from pyopt.dialects.affine.builders import composed_apply, composed_max, composed_min
from pyopt.dialects.affine.control import ForOp, IfOp, ParallelOp, YieldOp
from pyopt.dialects.affine.expansion import expand_map, expand_max, expand_min, expand_set
from pyopt.dialects.affine.indices import (
    ApplyOp,
    DelinearizeIndexOp,
    LinearizeIndexOp,
    MaxOp,
    MinOp,
)
from pyopt.dialects.affine.maps import canonicalize_map, compose_map
from pyopt.dialects.affine.validity import affine_scope, is_valid_dim, is_valid_symbol
from pyopt.ir import Bound

__all__ = [
    "AffineAccess",
    "ApplyOp",
    "Bound",
    "DelinearizeIndexOp",
    "ForOp",
    "IfOp",
    "LinearizeIndexOp",
    "LoadOp",
    "MaxOp",
    "MinOp",
    "ParallelOp",
    "PrefetchOp",
    "StoreOp",
    "VectorLoadOp",
    "VectorStoreOp",
    "YieldOp",
    "affine_scope",
    "canonicalize_map",
    "compose_map",
    "composed_apply",
    "composed_max",
    "composed_min",
    "expand_map",
    "expand_max",
    "expand_min",
    "expand_set",
    "is_valid_dim",
    "is_valid_symbol",
]
