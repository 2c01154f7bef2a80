"""Bufferization of the vector ops that read and write tensors."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.memory.bufferize.rules import bufferizers, keep, write_into_destinations

bufferizers(vector.TransferReadOp, vector.GatherOp)(keep)
bufferizers(vector.TransferWriteOp, vector.ScatterOp)(write_into_destinations)
