"""Derivatives of the affine dialect."""

from pyopt.autodiff.rules.accesses import load_and_store
from pyopt.autodiff.rules.branches import branch
from pyopt.autodiff.rules.loops import sequential_loop
from pyopt.autodiff.rules.parallel import parallel_loop
from pyopt.dialects import affine

load_and_store(affine.LoadOp, affine.StoreOp)
load_and_store(affine.VectorLoadOp, affine.VectorStoreOp)
branch(affine.IfOp)
sequential_loop(affine.ForOp)
parallel_loop(affine.ParallelOp)
