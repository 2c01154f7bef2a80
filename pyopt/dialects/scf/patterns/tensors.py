"""Lets what is known of a tensor's shape pass through the loops that keep that shape."""

from __future__ import annotations

from pyopt.dialects import scf, tensor
from pyopt.dialects.tensor.same_shape import shape_source
from pyopt.ir import Rewriter, TensorType, Value, canonicalizes
from pyopt.ir.carried import control_operands

Loop = scf.ForOp | scf.ForallOp


def _keeps_shape(loop: Loop, index: int) -> bool:
    """Whether the loop only ever writes into its carried tensor of this number."""
    return shape_source(loop.iter_args[index]) is not None


@canonicalizes(scf.ForOp, scf.ForallOp)
def take_sizes_from_inits(op: Loop, r: Rewriter) -> bool:
    changed = False
    for init, result in zip(op.carried_inits, op.results, strict=True):
        queries = [user for user in result.users if isinstance(user, tensor.DimOp)]
        if queries and _keeps_shape(op, result.index):
            r.replace_uses(result, init, queries.__contains__)
            changed = True
    return changed


@canonicalizes(scf.ForOp, scf.ForallOp)
def carry_uncast_tensor(op: Loop, r: Rewriter) -> bool:
    """Carries a tensor in its more static type, and leaves casts for its users to take in."""
    for index, init in enumerate(op.carried_inits):
        cast = init.defined_by(tensor.CastOp)
        if cast is not None and _only_forgets_sizes(cast) and _keeps_shape(op, index):
            _retype_carried(op, index, cast.source, r)
            return True
    return False


def _only_forgets_sizes(cast: tensor.CastOp) -> bool:
    source, target = cast.source.type, cast.result.type
    if not isinstance(source, TensorType) or not isinstance(target, TensorType):
        return False
    return source.encoding is target.encoding and {*source.dynamic_dims} < {*target.dynamic_dims}


def _retype_carried(op: Loop, index: int, init: Value, r: Rewriter) -> None:
    argument, end = op.iter_args[index], op.body.terminator
    old_type, argument.type = argument.type, init.type
    loose = r.at_start(op.body).insert(tensor.CastOp(argument, old_type))
    for user, position in argument.uses():
        is_shared_write = isinstance(user, tensor.ParallelInsertSliceOp) and position == 1
        if user is not loose and not is_shared_write:
            with r.modifying(user):
                user.set_operand(position, loose.result)
    if isinstance(op, scf.ForOp):
        with r.modifying(end):
            end.set_operand(
                index, r.at_op(end).value(tensor.CastOp(end.operands[index], init.type))
            )
    result, users = op.results[index], list(op.results[index].users)
    with r.modifying(op):
        op.set_operand(len(control_operands(op)) + index, init)
        result.type = init.type
    r.replace_uses(
        result, r.after_op(op).value(tensor.CastOp(result, old_type)), users.__contains__
    )
