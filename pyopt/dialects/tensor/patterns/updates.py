"""Patterns that make an update cost what it changes."""

from __future__ import annotations

from pyopt.dialects import arith, tensor
from pyopt.ir import I1, Operation, Rewriter, Value, canonicalizes

Update = tensor.InsertOp | tensor.InsertSliceOp
_LONGEST_CHAIN = 16  # of updates, between the two tensors of a choice


@canonicalizes(tensor.InsertOp, tensor.InsertSliceOp)
def choose_only_what_changes(op: Update, rewriter: Rewriter) -> bool:
    """A choice between a tensor and its update becomes an update with a choice of the part."""
    choice = _sole_user(op.result)
    if not isinstance(choice, arith.SelectOp) or choice.condition.type is not I1:
        return False
    r, (condition, *arms) = rewriter.at_op(choice), choice.operands
    if not _comes_from(op.dest, next(arm for arm in arms if arm is not op.result)):
        return False

    def chosen(new: Value, old: Value) -> Value:
        pair = (new, old) if arms[0] is op.result else (old, new)
        return new if new is old else r.value(arith.SelectOp(condition, *pair))

    whole = chosen(op.dest, arms[arms[0] is op.result])
    part = op.operands[0]
    if isinstance(op, tensor.InsertOp):
        old = r.value(tensor.ExtractOp(whole, op.indices))
    else:
        old = r.value(tensor.ExtractSliceOp(whole, op.slice, part.type))
    r.replace(choice, op.recreate([chosen(part, old), whole, *op.operands[2:]]))
    r.erase(op)
    return True


def _sole_user(value: Value) -> Operation | None:
    uses = value.uses()
    return uses[0][0] if len(uses) == 1 else None


def _comes_from(value: Value, start: Value) -> bool:
    """Whether updates that nothing else sees lead from `start` to `value`."""
    for _ in range(_LONGEST_CHAIN):
        op = value.defining_op
        if value is start or not isinstance(op, Update) or _sole_user(value) is None:
            break
        value = op.dest
    return value is start
