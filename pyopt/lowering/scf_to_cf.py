"""Lowers structured control flow to blocks and branches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.dialects import arith, cf, memref, scf
from pyopt.ir import I64, Block, GraphRegions, Operation, OpTable, Region, Rewriter
from pyopt.lowering.alloca_scopes import remove_scope
from pyopt.lowering.parallel_to_for import parallel_to_for
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

# Each gets a rewriter before the op and the block that follows it, whose arguments stand for the
# op's results. It inserts the branch into the op's regions, and makes those branch onwards.
_lowerings: OpTable[Callable[[Any, Rewriter, Block], None]] = OpTable()


@register_pass("convert-scf-to-cf")
def convert_scf_to_cf(root: Operation, options: CompileOptions) -> None:
    """Replace scf loops and branches with blocks and cf branches."""
    for op in root.walk():
        if isinstance(op, scf.ForallOp | scf.ParallelOp):
            parallel_to_for(op)
    for scope in reversed(root.find(memref.AllocaScopeOp)):
        needs_blocks = any(_lowerings.get(op) for op in scope.body.ops)  # and it holds only one
        if needs_blocks and (function := remove_scope(scope)):
            convert_scf_to_cf(function, options)
    ops = [op for op in root.walk() if _lowerings.get(op)]
    for op in ops:
        _check_room_for_blocks(op)
    # From the last and innermost, so that a split moves few ops, and a region's yield stays last.
    for op in reversed(ops):
        lower_to_branches(op)


def _check_room_for_blocks(op: Operation) -> None:
    owner = op.parent_op
    if owner is None or _lowerings.get(owner):
        return
    groups = [group for group in owner.schema.regions if op.block.parent in group.values(owner)]
    if isinstance(owner, GraphRegions) or any(group.blocks != "any" for group in groups):
        error = op.error(f"cannot become branches inside '{owner.name}', which holds one block")
        raise error.with_note(owner.loc, "lower this op first")


def lower_to_branches(op: Operation) -> None:
    """Spreads the regions of one loop or branch over the region that holds it."""
    r, lower, region = Rewriter.before(op), _lowerings.get(op), op.block.parent
    assert lower is not None and op.next is not None and region is not None
    following = r.split_block(op.next)
    for result in op.results:
        result.replace_uses_with(following.add_argument(result.type, op.loc))
    lower(op, r, following)
    position = region.blocks.index(following)
    for offset, block in enumerate(block for each in op.regions for block in each.take().blocks):
        region.add(block, position + offset)
    r.erase(op)


def _leave_to(r: Rewriter, regions: Sequence[Region], target: Block) -> None:
    for end in (block.terminator for region in regions for block in region.blocks):
        if isinstance(end, scf.YieldOp):
            r.replace(end, cf.BranchOp(target, end.operands))


@_lowerings(scf.ForOp)
def _lower_for(op: scf.ForOp, r: Rewriter, following: Block) -> None:
    body, end = op.body, op.region.blocks[-1].terminator
    header = op.region.add(Block(body.argument_types), 0)
    for old, new in zip(body.arguments, header.arguments, strict=True):
        old.replace_uses_with(new)
    body.erase_arguments(range(len(body.arguments)))
    counter, *carried = header.arguments
    r.insert(cf.BranchOp(header, [op.lower_bound, *op.init_args]))
    test = arith.CmpIOp("ult" if op.unsigned_cmp else "slt", counter, op.upper_bound)
    r.at(header).insert(cf.CondBranchOp(r.at(header).value(test), body, (), following, carried))
    stepped = r.at_op(end).value(arith.AddIOp(counter, op.step))
    r.replace(end, cf.BranchOp(header, [stepped, *end.operands]))


@_lowerings(scf.WhileOp)
def _lower_while(op: scf.WhileOp, r: Rewriter, following: Block) -> None:
    r.insert(cf.BranchOp(op.before_body, op.inits))
    end = op.before.blocks[-1].terminator
    condition, *args = end.operands
    r.replace(end, cf.CondBranchOp(condition, op.after_body, args, following, args))
    _leave_to(r, [op.after], op.before_body)


@_lowerings(scf.IfOp)
def _lower_if(op: scf.IfOp, r: Rewriter, following: Block) -> None:
    r.insert(cf.CondBranchOp(op.condition, op.then_block, (), op.else_block or following, ()))
    _leave_to(r, op.regions, following)


@_lowerings(scf.IndexSwitchOp)
def _lower_index_switch(op: scf.IndexSwitchOp, r: Rewriter, following: Block) -> None:
    # Cases are counted from the least, since mlir-opt cannot read a negative one as it prints it.
    least = min((0, *op.cases))
    arg = r.value(arith.SubIOp(op.arg, arith.index_value(r, least))) if least else op.arg
    rows = zip(op.cases, op.case_regions, strict=True)
    cases = [cf.Case(case - least, region.entry) for case, region in rows]
    flag = r.value(arith.IndexCastOp(arg, I64))
    r.insert(cf.SwitchOp(flag, op.default_region.entry, (), cases))
    _leave_to(r, op.regions, following)


@_lowerings(scf.ExecuteRegionOp)
def _lower_execute_region(op: scf.ExecuteRegionOp, r: Rewriter, following: Block) -> None:
    r.insert(cf.BranchOp(op.body))
    _leave_to(r, op.regions, following)
