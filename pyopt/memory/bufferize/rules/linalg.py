"""Bufferization of linalg ops, which work on memrefs as they do on tensors."""

from __future__ import annotations

from pyopt.dialects import linalg
from pyopt.ir import Rewriter
from pyopt.lowering.linalg_decompose import decompose
from pyopt.memory.bufferize.rules import (
    Use,
    bufferizers,
    decompositions,
    operand_uses,
    write_into_destinations,
)

bufferizers(linalg.StructuredOp, linalg.SoftmaxOp)(write_into_destinations)
operand_uses.add(linalg.SoftmaxOp, lambda op, index: Use.OVERWRITE if index else Use.READ)


@decompositions(linalg.RelayoutOp)
def relayout_as_generic(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    """Pack and unpack have no form on memrefs."""
    decompose(op)
    return True


@operand_uses(linalg.StructuredOp)
def use_in_structured_op(op: linalg.StructuredOp, index: int) -> Use:
    if index >= op.num_inputs:
        return Use.OVERWRITE if op.overwrites(index) else Use.UPDATE
    if not op.reads(index):
        return Use.SHAPE
    maps = op.indexing_maps
    is_one_to_one = len(maps[index].dim_positions or ()) == op.num_loops
    is_in_step = is_one_to_one and all(map_ is maps[index] for map_ in maps[op.num_inputs :])
    return Use.READ_IN_STEP if is_in_step else Use.READ
