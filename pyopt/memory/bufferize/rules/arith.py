"""Bufferization of constants and of the choice between two tensors."""

from __future__ import annotations

from pyopt.build.buffers import as_type
from pyopt.dialects import arith, tensor
from pyopt.ir import I1, Rewriter, TensorType, splat_scalar
from pyopt.memory.buffer_types import common_type
from pyopt.memory.bufferize.rules import Use, bufferizers, decompositions, operand_uses

# A larger splat is filled in at run time, so that the object file need not hold it.
_LARGEST_STORED_SPLAT = 256


@decompositions(arith.ConstantOp)
def fill_large_splat(op: arith.ConstantOp, rewriter: Rewriter) -> bool:
    type_, scalar = op.result.type, splat_scalar(op.value)
    if not isinstance(type_, TensorType) or scalar is None:
        return False
    if type_.num_elements <= _LARGEST_STORED_SPLAT:
        return False
    rewriter.replace(op, tensor.SplatOp.create([rewriter.value(arith.ConstantOp(scalar))], [type_]))
    return True


operand_uses.add(arith.SelectOp, lambda op, index: Use.VIEW)


@bufferizers(arith.SelectOp)
def select_buffer(op: arith.SelectOp, rewriter: Rewriter) -> None:
    if op.condition.type is not I1:
        raise op.error("cannot choose the elements of unranked tensors")
    type_ = common_type(op.operand_types[1:])
    choices = [as_type(rewriter, buffer, type_) for buffer in op.operands[1:]]
    rewriter.replace(op, arith.SelectOp(op.condition, *choices))
