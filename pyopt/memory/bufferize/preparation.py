"""Rewrites a function, still on tensors, to the forms that planning expects."""

from __future__ import annotations

from pyopt.dialects import func, scf, tensor
from pyopt.ir import BranchLike, LoopLike, Operation, Region, ReturnLike, Rewriter
from pyopt.ir.carried import drop_carried
from pyopt.memory.bufferize.order import loop_headers
from pyopt.memory.bufferize.places import Place
from pyopt.memory.bufferize.rules import decompositions, is_tensor
from pyopt.memory.control_flow import split_edge
from pyopt.passes.dead_blocks import simplify_control_flow


def prepare(function: func.FuncOp) -> None:
    simplify_control_flow(function)
    _decompose(function)
    for op in reversed(function.walk()):
        if isinstance(op, scf.ForallOp):
            _read_others_slices_from_inits(op)
        elif isinstance(op, LoopLike) and isinstance(op.body.terminator, ReturnLike):
            _stop_carrying_invariants(op)
    for op in function.walk():
        for region in op.regions:
            _isolate_edges_into_loops(region)


def _decompose(function: Operation) -> None:
    changed = True
    while changed:
        changed = False
        for op in function.walk():
            if op.parent is not None and any(map(is_tensor, (*op.operands, *op.results))):
                changed |= any(rule(op, Rewriter.before(op)) for rule in decompositions.all(op))


def _stop_carrying_invariants(loop: LoopLike) -> None:
    pairs = enumerate(zip(loop.iter_args, loop.body.terminator.operands, strict=False))
    if unchanged := [index for index, (old, new) in pairs if old is new and is_tensor(old)]:
        drop_carried(loop, unchanged)


def _read_others_slices_from_inits(loop: scf.ForallOp) -> None:
    """Leaves a trip no way into a shared output but the slices that it inserts itself."""
    insertions = loop.in_parallel.find(tensor.ParallelInsertSliceOp)
    for shared, init in zip(loop.iter_args, loop.outputs, strict=True):
        whole = Place.fresh()
        own = [whole.box(op) for op in insertions if op.dest is shared]
        for user, index in shared.uses():
            is_inserted_into = user in insertions and index == 1
            is_own_slice = isinstance(user, tensor.ExtractSliceOp) and whole.box(user) in own
            if not is_inserted_into and not is_own_slice:
                user.set_operand(index, init)


def _isolate_edges_into_loops(region: Region) -> None:
    """A tensor that one edge moves must stay in place along the others."""
    headers = [block for block in loop_headers(region) if any(map(is_tensor, block.arguments))]
    for block in list(region.blocks) if headers else ():
        if isinstance(branch := block.terminator, BranchLike):
            for index, successor in enumerate(branch.successors):
                if successor in headers:
                    split_edge(branch, index)
