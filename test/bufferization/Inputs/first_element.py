"""A plug-in with one op on tensors, and the rule that bufferizes it."""

from pyopt.dialects import arith, memref
from pyopt.ir import TENSOR, NoEffect, Operand, Result
from pyopt.memory.bufferize import bufferizers


class FirstElementOp(NoEffect, name="demo.first_element"):
    source = Operand(TENSOR)
    result = Result()


@bufferizers(FirstElementOp)
def load_first_element(op, rewriter):
    rewriter.replace(op, memref.LoadOp(op.source, [arith.index_value(rewriter, 0)]))
