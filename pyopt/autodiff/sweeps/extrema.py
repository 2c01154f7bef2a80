"""A running maximum or minimum: its derivative goes to the first winner, whose counter is kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.autodiff.analysis.iterations import empty_like
from pyopt.autodiff.marks import RUNNING
from pyopt.autodiff.sweeps.reverse import AdjointLane, ReverseSweep
from pyopt.autodiff.terms import Emitter, Term
from pyopt.build.indices import compare, emit_value
from pyopt.build.values import zeros_like
from pyopt.dialects import arith
from pyopt.ir import READ, Builder, FloatType, LoadLike, LoopLike, Operation, Value
from pyopt.ir.carried import append_operands, carry

_MAXIMA = (arith.MaximumFOp, arith.MaxNumFOp)
_KEEPING_NAN = (arith.MaximumFOp, arith.MinimumFOp)
# No counter takes this value, since it stays below its loop's bound.
NOBODY = 2**63 - 1


def follows(cls: type[Operation], x: Term, y: Term, at_tie: bool) -> Term:
    """Whether the extremum of `x` and `y` is `x`."""
    is_ahead = x.compare(("og" if cls in _MAXIMA else "ol") + ("e" if at_tie else "t"), y)
    return is_ahead | (x if cls in _KEEPING_NAN else y).is_nan()


def keeps_lead(b: Builder, op: Operation, best: Value, term: Value) -> Value:
    x, y = _terms(b, best, term)
    return follows(type(op), x, y, at_tie=True).value


def _is_attained(b: Builder, op: Operation, candidate: Value, extremum: Value) -> Value:
    x, goal = _terms(b, candidate, extremum)
    is_equal = x == goal
    return (is_equal | x.is_nan() if isinstance(op, _KEEPING_NAN) else is_equal).value


class Extremum(NamedTuple):
    counter: Value
    init: Value
    term: Value  # what each iteration offers
    carriers: tuple[Value, Value]  # the loop's argument and result
    winner: Value  # the counter of the iteration whose term is the result
    adjoints: Sequence[tuple[AdjointLane, Value]]

    def has_winner(self, b: Builder) -> Value:
        return compare(b, "ne", self.winner, NOBODY)

    def credit_term(self, sweep: ReverseSweep) -> None:
        self._credit(sweep.b, self.term, self.counter)

    def credit_init(self, sweep: ReverseSweep) -> None:
        self._credit(sweep.b, self.init, NOBODY)

    def _credit(self, b: Builder, value: Value, counter: Value | int) -> None:
        for lane, adjoint in self.adjoints:
            has_won = compare(b, "eq", self.winner, counter)
            lane.add(value, b.value(arith.SelectOp(has_won, adjoint, zeros_like(b, value))))


def find_extrema(loop: LoopLike, sweep: ReverseSweep) -> list[Extremum]:
    """Takes the adjoints of those results, and has the forward sweep find each winner."""
    found = []
    rows = zip(
        loop.carried_inits, loop.iter_args, loop.body.terminator.operands, loop.results, strict=True
    )
    for init, best, yielded, result in list(rows):
        op = yielded.defining_op
        if op is None or RUNNING not in op.attributes or op.operands[0] is not best:
            continue
        if not isinstance(best.type, FloatType):
            continue
        if op.block is loop.body and any(result in lane.adjoints for lane in sweep.lanes):
            adjoints = [(lane, lane.take_or_zero(result)) for lane in sweep.lanes]
            term = op.operands[1]
            if _can_reload(term, loop, sweep):
                winner = _search(loop, op, init, term, result)
            else:
                winner = _track(loop, op)
            found.append(Extremum(loop.induction_var, init, term, (best, result), winner, adjoints))
    return found


def _terms(b: Builder, *values: Value) -> list[Term]:
    return [Term(Emitter(b, b), value) for value in values]


def _track(loop: LoopLike, op: Operation) -> Value:
    """Carries the counter of the best term so far."""
    b = Builder.before_end(loop.body)
    leader, winner = carry(loop, emit_value(Builder.before(loop), NOBODY))
    stays = keeps_lead(b, op, *op.operands)
    append_operands(
        loop.body.terminator, [b.value(arith.SelectOp(stays, leader, loop.induction_var))]
    )
    return winner


def _can_reload(term: Value, loop: LoopLike, sweep: ReverseSweep) -> bool:
    load = term.defining_op
    return (
        isinstance(load, LoadLike)
        and all(v is loop.induction_var or not loop.defines_inside(v) for v in load.operands)
        and all(access.kind is READ for access in sweep.memory.under(loop))
    )


def _search(loop: LoopLike, op: Operation, init: Value, term: Value, result: Value) -> Value:
    """A second loop finds the first term that equals the result. Both are plain reductions."""

    def unless_missed(b: Builder, value: Value, hit: Value, miss: Value) -> Value:
        return b.value(arith.SelectOp(_is_attained(b, op, value, result), hit, miss))

    after = Builder.after(loop)
    nobody = emit_value(after, NOBODY)
    search = empty_like(loop, after)
    earliest, first = carry(search, nobody)
    b = Builder.before_end(search.body)
    assert term.defining_op is not None
    again = b.clone(term.defining_op, {loop.induction_var: search.induction_var}).result
    offer = unless_missed(b, again, search.induction_var, nobody)
    search.body.terminator.set_operands([b.value(arith.MinSIOp(earliest, offer))])
    return unless_missed(after, init, nobody, first)
