"""Rules for the sequential loops that count."""

from __future__ import annotations

from pyopt.analysis.index import axes_of
from pyopt.autodiff.analysis.iterations import carry_adjoints, empty_like, is_order_free, is_plain
from pyopt.autodiff.checkpoints.replay import reverse_checkpointed
from pyopt.autodiff.marks import RUNNING
from pyopt.autodiff.rules.branches import fill_branches
from pyopt.autodiff.sweeps.extrema import Extremum, find_extrema
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.preaccumulation import reverse_by_slopes
from pyopt.autodiff.sweeps.reverse import ReverseSweep, adjoint_rules, root_strategies
from pyopt.autodiff.sweeps.strategies import fuse, replay
from pyopt.autodiff.tape import Mirror
from pyopt.autodiff.tape.storage import known_extents
from pyopt.build.indices import emit_value
from pyopt.dialects import arith, memref, scf
from pyopt.ir import READ, Block, Builder, LoopLike
from pyopt.ir.carried import append_operands, carry
from pyopt.ir.declarations.loops import is_counted

# With more, forward mode costs more than the tape that it saves.
_MOST_INPUTS_WITH_SLOPES = 2


def sequential_loop(cls: type[LoopLike]) -> None:
    tangent_rules.add(cls, _tangent)
    adjoint_rules.add(cls, _adjoint)
    root_strategies.add(cls, fuse)
    root_strategies.add(cls, replay)


def _tangent(loop: LoopLike, sweep: ForwardSweep) -> None:
    rows = enumerate(zip(loop.carried_inits, loop.iter_args, loop.results, strict=True))
    wanted = [(at, row) for at, row in rows if any(map(sweep.wants, row[1:]))]
    slots = [(lane, at, row) for at, row in wanted for lane in sweep.lanes]
    for lane, _, (init, argument, result) in slots:
        pair = carry(loop, lane.of(init, Builder.before(loop)))
        lane.tangents[argument], lane.tangents[result] = pair
    sweep.run(loop.body)
    end, b = loop.body.terminator, Builder.before_end(loop.body)
    append_operands(end, [lane.of(end.operands[at], b) for lane, at, _ in slots])


def _adjoint(loop: LoopLike, sweep: ReverseSweep) -> None:
    if reverse_checkpointed(loop, sweep):
        return
    if _is_recurrence(loop, sweep) and reverse_by_slopes(loop, sweep, _MOST_INPUTS_WITH_SLOPES):
        return
    extrema = find_extrema(loop, sweep)
    if len(extrema) == 1 and _is_all_that_matters(extrema[0], loop, sweep):
        _reverse_winner(extrema[0], loop, sweep)
        return
    (axis,) = axes_of(loop)
    mirror = empty_like(loop, sweep.b)

    def reverse_body() -> None:
        for extremum in extrema:
            extremum.credit_term(sweep)
        sweep.reverse_block(loop.body)

    settled = [extremum.carriers[1] for extremum in extrema]
    is_chained = carry_adjoints(sweep, loop, mirror, reverse_body, settled=settled)
    for extremum in extrema:
        extremum.credit_init(sweep)
    counter = mirror.induction_var
    runs_forwards = not is_chained and is_order_free(loop, sweep)
    b = sweep.b.at_start(mirror.body)
    primal = counter if runs_forwards else emit_value(b, axis.mirrored(counter))
    sweep.mirrors[loop.body] = Mirror(mirror.body, {axis.counter: primal}, runs_forwards)


def _is_recurrence(loop: LoopLike, sweep: ReverseSweep) -> bool:
    """Whether it does more with an active value that it carries than add to it or outdo it."""
    users = (user for value in loop.iter_args for user in value.users if sweep.slots([value]))
    return any(
        user.results and not isinstance(user, arith.AddFOp | arith.SubFOp | LoopLike)
        for user in users
        if RUNNING not in user.attributes
    )


def _is_all_that_matters(extremum: Extremum, loop: LoopLike, sweep: ReverseSweep) -> bool:
    """Whether only the winning iteration has a derivative, and no other has a tape to free."""
    activity = sweep.context.activity
    if not is_plain(loop) or loop.find(memref.AllocLikeOp):
        return False
    if any(a.kind is not READ for a in sweep.memory.under(loop)):
        return False
    axes = [axis for op in loop.walk() if is_counted(op) for axis in axes_of(op)]
    others = [v for v in (*loop.iter_args, *loop.results) if v not in extremum.carriers]
    return known_extents(axes, loop) is not None and not any(v in activity for v in others)


def _reverse_winner(extremum: Extremum, loop: LoopLike, sweep: ReverseSweep) -> None:
    mirror = sweep.b.insert(scf.IfOp(extremum.has_winner(sweep.b), with_else=True))
    sweep.mirrors[loop.body] = Mirror(mirror.then_block, {loop.induction_var: extremum.winner})

    def reverse_branch(block: Block) -> None:
        if block is mirror.then_block:
            for lane, adjoint in extremum.adjoints:
                lane.add(extremum.term, adjoint)
            sweep.reverse_block(loop.body)

    fill_branches(sweep, loop, mirror, scf.YieldOp, reverse_branch)
    extremum.credit_init(sweep)
