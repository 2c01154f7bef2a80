"""Bufferization of parallel reductions. Planning and conversion see to all other control flow."""

from __future__ import annotations

from pyopt.dialects import scf
from pyopt.ir import Rewriter
from pyopt.lowering.parallel_to_for import parallel_to_for
from pyopt.memory.bufferize.rules import decompositions


@decompositions(scf.ParallelOp)
def reduce_tensors_in_order(op: scf.ParallelOp, rewriter: Rewriter) -> bool:
    parallel_to_for(op)
    return True
