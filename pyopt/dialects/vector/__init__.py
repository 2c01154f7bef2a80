"""The vector dialect: n-dimensional values in registers."""

from pyopt.dialects.vector.arithmetic import (
    Combining,
    CombiningKindAttr,
    ContractionOp,
    FMAOp,
    IteratorTypeAttr,
    MultiDimReductionOp,
    OuterProductOp,
    ReductionOp,
    combiner_of,
)
from pyopt.dialects.vector.base import (
    BOOL_VECTOR,
    FIXED_LENGTH,
    FLOAT_VECTOR,
    INDEX_ROW,
    MASK,
    NONZERO_RANK,
    OFFSET_VECTOR,
    POISON_INDEX,
    Dim,
    check_result_type,
    check_same_element,
    dims_of,
    shape_of,
    type_of,
    vector_of,
    vector_or_scalar,
)
from pyopt.dialects.vector.elements import (
    ExtractOp,
    ExtractStridedSliceOp,
    FromElementsOp,
    InsertOp,
    InsertStridedSliceOp,
    Positioned,
    ShuffleOp,
    ToElementsOp,
)
from pyopt.dialects.vector.masking import MaskOp, YieldOp
from pyopt.dialects.vector.masks import ConstantMaskOp, CreateMaskOp, StepOp
from pyopt.dialects.vector.memory import (
    MEMREF_OR_TENSOR,
    CompressStoreOp,
    ContiguousAccess,
    ExpandLoadOp,
    GatherOp,
    LoadOp,
    Masked,
    MaskedLoadOp,
    MaskedStoreOp,
    MemoryOp,
    PackedAccess,
    Reading,
    ScatteredAccess,
    ScatterOp,
    StoreOp,
    Writing,
    WritingDestination,
    has_contiguous_rows,
)
from pyopt.dialects.vector.printing import PrintOp, PunctuationAttr
from pyopt.dialects.vector.shapes import (
    BitCastOp,
    BroadcastOp,
    Conversion,
    DeinterleaveOp,
    InterleaveOp,
    ShapeCastOp,
    TransposeOp,
    is_broadcastable,
)
from pyopt.dialects.vector.transfers import (
    TransferOp,
    TransferReadOp,
    TransferWriteOp,
    default_permutation,
    minor_identity,
    transfer_mask_type,
)
