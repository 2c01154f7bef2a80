"""Bufferization of the vector ops that read and write tensors."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.ir import TensorType, VectorType, constant_int
from pyopt.memory.bufferize.rules import (
    Use,
    bufferizers,
    keep,
    operand_uses,
    write_into_destinations,
)

bufferizers(vector.TransferReadOp, vector.GatherOp)(keep)
bufferizers(vector.TransferWriteOp, vector.ScatterOp)(write_into_destinations)


@operand_uses(vector.TransferWriteOp)
def use_in_transfer_write(op: vector.TransferWriteOp, index: int) -> Use:
    written = op.value_to_store.type_as(VectorType)
    is_as_large = isinstance(op.base.type, TensorType) and op.base.type.shape == written.shape
    is_aligned = op.permutation_map.is_identity and all(constant_int(i) == 0 for i in op.indices)
    return Use.OVERWRITE if is_as_large and is_aligned and op.mask is None else Use.UPDATE
