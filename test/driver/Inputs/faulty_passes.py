"""Passes that are wrong on purpose, for the tests of the tools that catch such passes."""

import os
import signal
import time

from pyopt.dialects import arith, math, memref
from pyopt.ir import Rewriter
from pyopt.passes import register_pass


@register_pass("crash")
def crash(root, options):
    raise KeyError("oops")


@register_pass("drop-terminators")
def drop_terminators(root, options):
    for op in root.walk():
        if op.name == "func.return":
            op.erase()


@register_pass("swap-subtractions")
def swap_subtractions(root, options):
    for op in root.find(arith.SubFOp):
        op.set_operands(reversed(op.operands))


@register_pass("drop-absf")
def drop_absf(root, options):
    for op in root.find(math.AbsFOp):
        Rewriter.before(op).replace(op, op.operands[0])


@register_pass("shift-loads")
def shift_loads(root, options):
    for op in root.find(memref.LoadOp):
        rewriter = Rewriter.before(op)
        far = arith.index_value(rewriter, 1000)
        op.indices = [rewriter.value(arith.AddIOp(index, far)) for index in op.indices]


@register_pass("interrupt")
def interrupt(root, options):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)
