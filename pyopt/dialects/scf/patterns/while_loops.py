"""Simplifies `scf.while`."""

from __future__ import annotations

from pyopt.dialects import arith, scf
from pyopt.dialects.region_patterns import drop_operands, is_only_terminator, take_branch
from pyopt.ir import I1, Rewriter, Value, canonicalizes, constant_int

_OPPOSITES = [("eq", "ne"), ("slt", "sge"), ("sle", "sgt"), ("ult", "uge"), ("ule", "ugt")]


@canonicalizes(scf.WhileOp)
def skip_body_never_entered(op: scf.WhileOp, r: Rewriter) -> bool:
    if constant_int(op.condition_op.condition) != 0:
        return False
    r.replace(op, r.inline_body(op.before_body, op.inits)[1:])
    return True


@canonicalizes(scf.WhileOp)
def drop_needless_inits(op: scf.WhileOp, r: Rewriter) -> bool:
    """Stops carrying a value that never changes, or that is unused."""
    passed = dict[Value, Value](zip(op.after_body.arguments, op.condition_op.args, strict=True))
    arguments = op.before_body.arguments
    for argument, init, yielded in zip(arguments, op.inits, op.yield_op.operands, strict=True):
        if passed.get(yielded, yielded) in (argument, init):
            r.replace_uses(argument, init)
    if not (dropped := {argument.index for argument in arguments if not argument.users}):
        return False
    drop_operands(op.yield_op, dropped, r)
    drop_operands(op, dropped, r)
    op.before_body.erase_arguments(dropped)
    return True


@canonicalizes(scf.WhileOp)
def drop_needless_results(op: scf.WhileOp, r: Rewriter) -> bool:
    """Stops passing on a value that is from outside, repeats another, or is unused."""
    end, arguments = op.condition_op, op.after_body.arguments
    first_with: dict[Value, tuple[Value, Value]] = {}
    for value, argument, result in zip(end.args, arguments, op.results, strict=True):
        if value.block is op.before_body:
            inside, outside = first_with.setdefault(value, (argument, result))
        else:
            inside = outside = value
        if inside is not argument:
            r.replace_uses(argument, inside)
            r.replace_uses(result, outside)
    dropped = {a.index for a in arguments if not a.users and not op.results[a.index].users}
    if not dropped:
        return False
    drop_operands(end, {index + 1 for index in dropped}, r)
    op.after_body.erase_arguments(dropped)
    with r.modifying(op):
        op.erase_results(dropped)
    return True


@canonicalizes(scf.WhileOp)
def propagate_condition(op: scf.WhileOp, r: Rewriter) -> bool:
    """In the body the condition holds, and so does the comparison that it was made by."""
    end = op.condition_op
    passed = dict[Value, Value](zip(op.after_body.arguments, end.args, strict=True))
    known = {argument: 1 for argument, value in passed.items() if value is end.condition}
    if (test := end.condition.defined_by(arith.CmpIOp)) is not None:
        for user in (user for argument in passed for user in argument.users):
            if not isinstance(user, arith.CmpIOp):
                continue
            if tuple(passed.get(value, value) for value in user.operands) == test.operands:
                if user.predicate == test.predicate:
                    known[user.result] = 1
                elif {user.predicate, test.predicate} in map(set, _OPPOSITES):
                    known[user.result] = 0
    used = {value: truth for value, truth in known.items() if value.users}
    for value, truth in used.items():
        r.replace_uses(value, arith.constant(r, I1, truth))
    return bool(used)


@canonicalizes(scf.WhileOp)
def sink_guarded_code(op: scf.WhileOp, r: Rewriter) -> bool:
    """Moves a last `scf.if` on the loop's own condition into the body, where that holds."""
    end = op.condition_op
    guard = end.prev
    if not isinstance(guard, scf.IfOp) or guard.condition is not end.condition:
        return False
    if not is_only_terminator(guard.else_block):
        return False
    moved = guard.then_region.walk()
    if any(each.dialect == "affine" for each in moved):  # what it uses would cease to be symbols
        return False
    used = dict.fromkeys(v for each in moved for v in each.operands if v.block is op.before_body)
    body, is_moved = op.after_body, set(moved).__contains__
    for value in used:
        r.replace_uses(value, body.add_argument(value.type), is_moved)
    yielded = r.at_start(body).inline_body(guard.then_block)
    on_entry = dict[Value, Value](zip(guard.results, yielded, strict=True))
    for argument, value in zip(body.arguments, end.args, strict=False):
        if value in on_entry:
            r.replace_uses(argument, on_entry[value])
    take_branch(guard, guard.else_block, r.at_op(guard))
    with r.modifying(end):
        end.args = [*end.args, *used]
    with r.modifying(op):
        for value in used:
            op.add_result(value.type)
    return True
