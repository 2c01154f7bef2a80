"""The linalg dialect: loop nests over tensors or memrefs, described by affine maps."""

from pyopt.dialects.linalg import windows
from pyopt.dialects.linalg.contractions import (
    BatchMatmulOp,
    BatchReduceMatmulOp,
    ContractOp,
    MatmulOp,
    NamedContraction,
)
from pyopt.dialects.linalg.elementwise import CopyOp, ElementwiseOp, FillOp
from pyopt.dialects.linalg.generic import GenericOp
from pyopt.dialects.linalg.named import NamedOp
from pyopt.dialects.linalg.primitives import BroadcastOp, MapOp, ReduceOp, TransposeOp
from pyopt.dialects.linalg.relayout import PackOp, RelayoutOp, UnPackOp
from pyopt.dialects.linalg.softmax import SoftmaxOp
from pyopt.dialects.linalg.structured import (
    PARALLEL,
    REDUCTION,
    IndexOp,
    StructuredOp,
    YieldOp,
    with_operands,
)

__all__ = [
    "PARALLEL",
    "REDUCTION",
    "BatchMatmulOp",
    "BatchReduceMatmulOp",
    "BroadcastOp",
    "ContractOp",
    "CopyOp",
    "ElementwiseOp",
    "FillOp",
    "GenericOp",
    "IndexOp",
    "MapOp",
    "MatmulOp",
    "NamedContraction",
    "NamedOp",
    "PackOp",
    "ReduceOp",
    "RelayoutOp",
    "SoftmaxOp",
    "StructuredOp",
    "TransposeOp",
    "UnPackOp",
    "YieldOp",
    "with_operands",
]
