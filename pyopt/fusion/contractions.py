"""Makes the transposes, broadcasts and sums around a contraction part of its indexing maps."""

from __future__ import annotations

from pyopt.dialects import arith, linalg, tensor
from pyopt.dialects.arith.folds.floats import float_constant
from pyopt.fusion.generics import (
    MappedOperand,
    inverse,
    is_move,
    is_one_to_one,
    is_transpose,
    mapped_operands,
    may_rewrite,
    new_generic,
    rebuilt,
    sized_loops,
)
from pyopt.fusion.patterns import spares_movement
from pyopt.ir import AffineMap, Builder, Operation, Rewriter, Value, constant_value
from pyopt.ir.declarations.loops import is_sequential
from pyopt.tiling.costs import is_contraction


@spares_movement(linalg.StructuredOp)
def read_through_move(move: linalg.StructuredOp, r: Rewriter) -> bool:
    """A transpose stays where it lays out an operand for several runs of a contraction."""
    if not is_move(move):
        return False
    source, (read, written) = move.operands[0], move.indexing_maps
    to_source = read.compose(inverse(written))
    is_shared = not move.result.has_one_use or constant_value(source) is not None
    for user, number in move.result.uses():
        if not isinstance(user, linalg.StructuredOp) or number >= user.num_inputs:
            continue
        if not is_contraction(user) or not may_rewrite(user):
            continue
        operands = mapped_operands(user)
        old = operands[number][1]
        operands[number] = source, (new := to_source.compose(old))
        columns = sized_loops([(source, new.with_results(new.results[-1:]))])
        runs_along_output = columns <= sized_loops(operands[-1:])
        is_as_good = runs_along_output or new.results[-1:] == old.results[-1:]
        is_once = not is_shared and user.block is move.block
        if (is_as_good or is_once) and len(sized_loops(operands)) == user.num_loops:
            r.replace(user, rebuilt(r.at_op(user), user, operands).results)
            with r.modifying(move):  # to come back for its other users
                return True
    return False


@spares_movement(linalg.StructuredOp)
def hoist_transpose(move: linalg.StructuredOp, r: Rewriter) -> bool:
    """So that a weight is laid out once for all the steps of a recurrence."""
    loop = move.parent_op
    if (
        not is_sequential(loop)
        or any(map(loop.defines_inside, move.inputs))
        or not is_transpose(move)
    ):
        return False
    empty = move.outputs[0].defined_by(tensor.EmptyOp)
    if empty is None or empty.operands:
        return False
    if not all(map(is_contraction, move.result.users)):
        return False
    r.move(move, loop.block, loop)
    with r.modifying(move):
        move.set_operand(1, r.at_op(move).clone(empty).result)
    return True


def _sole_contraction(op: linalg.StructuredOp, number: int) -> linalg.StructuredOp | None:
    """One that starts from a fill, and whose result is only read as this operand."""
    value = op.operands[number]
    source = value.defining_op
    if not isinstance(source, linalg.StructuredOp) or source.block is not op.block:
        return None
    others = (n for user, n in value.uses() if user is not op or (n != number and op.reads(n)))
    if next(others, None) is not None or not is_one_to_one(op.indexing_maps[number]):
        return None
    is_fresh = is_contraction(source) and source.outputs[0].defined_by(linalg.FillOp)
    return source if is_fresh and may_rewrite(source) else None


def _fill_of(contraction: linalg.StructuredOp) -> linalg.FillOp:
    fill = contraction.outputs[0].defining_op
    assert isinstance(fill, linalg.FillOp)
    return fill


def _starts_from_zero(contraction: linalg.StructuredOp) -> bool:
    start = float_constant(_fill_of(contraction).value)
    return start is not None and start.value == 0


def _into_output(
    op: linalg.StructuredOp, number: int, source: linalg.StructuredOp
) -> AffineMap | None:
    """From the loops of `source`, which makes that operand of `op`, to the output of `op`."""
    if op.indexing_maps[-1].dim_positions is None:
        return None
    map_ = op.indexing_maps[-1].compose(inverse(op.indexing_maps[number]))
    map_ = map_.compose(source.indexing_maps[-1])
    operands = [*mapped_operands(source)[:-1], (op.outputs[0], map_)]
    return map_ if len(sized_loops(operands)) == source.num_loops else None


def _replace(
    r: Rewriter, op: Operation, contraction: linalg.StructuredOp, output: MappedOperand
) -> bool:
    operands = [*mapped_operands(contraction)[:-1], output]
    r.replace(op, rebuilt(r, contraction, operands).results)
    return True


def _spare_output(op: linalg.StructuredOp, contraction: linalg.StructuredOp) -> Value:
    """The destination of `op`, unless that is the result which is to go."""
    output = op.outputs[0]
    return _fill_of(contraction).output if output is contraction.result else output


@spares_movement(linalg.StructuredOp)
def write_transposed(op: linalg.StructuredOp, r: Rewriter) -> bool:
    source = _sole_contraction(op, 0) if is_move(op) else None
    if source is None or (map_ := _into_output(op, 0, source)) is None:
        return False
    start = r.value(linalg.FillOp(_fill_of(source).value, _spare_output(op, source)))
    return _replace(r, op, source, (start, map_))


def _sole_sum(op: linalg.StructuredOp) -> arith.AddFOp | None:
    """The sum that it yields, if that may be reordered."""
    total = op.body.terminator.operands[0].defined_by(arith.AddFOp)
    return total if total and "reassoc" in total.fastmath.flags else None


@spares_movement(linalg.StructuredOp)
def start_from_addend(op: linalg.StructuredOp, r: Rewriter) -> bool:
    """A bias, a residual or a running total takes the place of the contraction's zeros."""
    if len(op.results) != 1 or len(op.body.ops) != 2 or not may_rewrite(op):
        return False
    total, arguments = _sole_sum(op), op.body.arguments
    if total is None or total.lhs is total.rhs or not {*total.operands} <= {*arguments}:
        return False
    numbers = [argument.index for argument in arguments if argument in total.operands]
    for number, other in (numbers, numbers[::-1]):
        source = _sole_contraction(op, number)
        if source is None or not _sole_sum(source) or not _starts_from_zero(source):
            continue
        is_running = other == op.num_inputs
        map_ = _into_output(op, number, source)
        if map_ is not None and (is_running or is_one_to_one(op.indexing_maps[-1])):
            start = op.outputs[0] if is_running else _spread(r, op, other, source)
            return _replace(r, op, source, (start, map_))
    return False


def _spread(b: Builder, op: linalg.StructuredOp, number: int, source: linalg.StructuredOp) -> Value:
    """That operand of `op`, in the shape of its output."""
    addend, map_ = mapped_operands(op)[number]
    if map_ is op.indexing_maps[-1] and addend.type is op.result.type:
        return addend
    copy = new_generic(b, [(addend, map_)], [(_spare_output(op, source), op.indexing_maps[-1])])
    b.at(copy.body).insert(linalg.YieldOp(copy.body.arguments[:1]))
    return copy.result
