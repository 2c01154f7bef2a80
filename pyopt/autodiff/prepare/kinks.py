"""Settles the slopes at ties and at zero that depend on how an op is used."""

from __future__ import annotations

from collections.abc import Hashable

from pyopt.analysis.memory.aliasing import underlying
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.flow_graph import touched
from pyopt.autodiff.marks import RUNNING, is_inactive
from pyopt.dialects import arith, func, linalg, math, tensor
from pyopt.dialects.affine.maps import compose_map
from pyopt.ir import (
    READ,
    UNIT,
    WRITE,
    BlockArgument,
    LoadLike,
    LoopLike,
    Operation,
    OpResult,
    Rewriter,
    StoreLike,
    Terminator,
    Value,
)
from pyopt.ir.declarations.loops import counting_loop

EXTREMA = (arith.MaximumFOp, arith.MaxNumFOp, arith.MinimumFOp, arith.MinNumFOp)


def sign_magnitudes(function: func.FuncOp) -> None:
    """Where `x` gives its sign to a copysign, `|x|` becomes `copysign(x, 1)`, of slope ±1 at 0."""
    signs = {_source(op.rhs) for op in function.find(math.CopySignOp) if op.lhs is not op.rhs}
    for op in function.find(math.AbsFOp) if signs else ():
        if _source(op.operand) in signs:
            r = Rewriter.before(op)
            twin = math.CopySignOp(op.operand, arith.constant(r, op.result.type, 1))
            twin.attributes |= op.attributes
            r.replace(op, twin)


def square_without_magnitudes(function: func.FuncOp) -> None:
    """`|x| * |x|` becomes `x * x`, which has a second derivative at 0."""
    for op in function.find(arith.MulFOp):
        magnitude = op.lhs.defined_by(math.AbsFOp)
        if magnitude and op.lhs is op.rhs and not is_inactive(magnitude):
            op.set_operands([magnitude.operand] * 2)


def _source(value: Value) -> Hashable:
    """Equal for the copies of a number, whichever loop or structured op reads it."""
    op, owner = value.defining_op, value.block.parent_op
    if isinstance(op, arith.NegFOp | arith.ExtFOp | arith.TruncFOp):
        return _source(op.operands[0])
    if isinstance(op, LoadLike | tensor.ExtractOp):
        array, *indices = op.operands
        subscripts = (None if counting_loop(index) else index for index in indices)
        return array, op.attributes.get("map"), *subscripts
    if isinstance(op, linalg.StructuredOp) and isinstance(value, OpResult):
        yielded = op.body.terminator.operands[value.index]
        return value if (source := _source(yielded)) is yielded else source
    if isinstance(owner, linalg.StructuredOp) and isinstance(value, BlockArgument):
        return _source(owner.operands[value.index])
    return value


def mark_running(op: Operation, best: Value) -> None:
    op.set_operands(sorted(op.operands, key=lambda operand: operand is not best))
    op.attributes[RUNNING] = UNIT


def mark_running_extrema(function: func.FuncOp, activity: Activity) -> None:
    """Finds them in carried values, in structured ops and in memory, so that all agree at a tie."""

    def only_use(value: Value) -> Operation | None:
        uses = [
            op for op, _ in value.uses() if isinstance(op, Terminator) or activity.is_active(op)
        ]
        return uses[0] if len(uses) == 1 else None

    for first in function.walk():
        for best in first.operands if isinstance(first, EXTREMA) else ():
            is_carried = best.defining_op is None or best.defined_by(LoadLike)
            steps, value, user = [], best, only_use(best) if is_carried else None
            while user is not None and type(user) is type(first):
                steps.append((user, value))
                value, user = user.result, only_use(user.result)
            if user is not None and _hands_on(user, value, best):
                for step in steps:
                    mark_running(*step)


def _hands_on(user: Operation, value: Value, best: Value) -> bool:
    """Whether `user` makes `value` the `best` of a later iteration."""
    if load := best.defined_by(LoadLike):
        return isinstance(user, StoreLike) and _is_accumulator(load, user)
    loop = user.parent_op
    if not isinstance(user, Terminator) or best.block is not user.block:
        return False
    assert isinstance(best, BlockArgument)
    at = user.operands.index(value)
    if isinstance(loop, linalg.StructuredOp):
        is_pointwise = len(loop.indexing_maps[best.index].dim_positions or ()) == loop.num_loops
        return best.index == loop.num_inputs + at and not is_pointwise
    return isinstance(loop, LoopLike) and best in loop.iter_args[at : at + 1]


def _is_accumulator(load: LoadLike, store: StoreLike) -> bool:
    """Whether some loop comes back to their element, and does nothing else with its buffer."""
    if load.operands != store.operands[1:] or load.access[0] is not store.access[0]:
        return False
    loops = (op for op in store.ancestors() if isinstance(op, LoopLike))
    loop = next((loop for loop in loops if not _varies(load, loop)), None)
    buffer = underlying(load.accessed_memref)
    return loop is not None and all(
        op in (load, store) or buffer not in map(underlying, touched(op, READ, WRITE))
        for op in loop.walk()
    )


def _varies(access: LoadLike, loop: LoopLike) -> bool:
    """Whether its place depends on the loop's own arguments, if only through inner bounds."""
    seen: set[Value] = set()
    pending = [access.accessed_memref, *compose_map(*access.access)[1]]
    while pending:
        if (value := pending.pop()) not in seen and loop.defines_inside(value):
            seen.add(value)
            op = value.defining_op or value.block.parent_op
            if op is loop or op is None:
                return True
            pending += op.operands
    return False
