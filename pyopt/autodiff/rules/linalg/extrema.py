"""Finds the term that gives a structured maximum or minimum its value, and gets its adjoint."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.autodiff.prepare.kinks import EXTREMA
from pyopt.autodiff.sweeps.extrema import keeps_lead
from pyopt.build.values import filled_tensor, typed_sizes
from pyopt.dialects import arith, cf, linalg, tensor
from pyopt.dialects.linalg.structured import element_of
from pyopt.fusion.generics import copy_body, drop_unread_inputs, mapped_operands, new_generic
from pyopt.ir import (
    I32,
    I64,
    AffineMap,
    Builder,
    IntegerType,
    Operation,
    Value,
    static_product,
)
from pyopt.passes.dead_ops import erase_dead_ops

_RANK_OF_INIT = -1  # it comes before every term


def extremum_step(op: linalg.GenericOp, output: int) -> Operation | None:
    """The op that takes the greater or the less of that output and a term."""
    best = op.body.arguments[output]
    step = op.body.terminator.operands[output - op.num_inputs].defining_op
    if not op.results or op.indexing_maps[output].dim_positions is None:
        return None
    return step if isinstance(step, EXTREMA) and step.operands.count(best) == 1 else None


class Winners(NamedTuple):
    """For each element of an extremum, the rank of the first term that attains it."""

    op: linalg.GenericOp
    output: int
    ranks: Value

    @property
    def term(self) -> Value:
        return _term_of(self.op, self.output)

    def if_term_wins(self, b: Builder, winner: Value, seed: Value) -> Value:
        """In a body over the loops of the op."""
        return _if_equal(b, _rank(b, self.op, self.output), winner, seed)

    def where_init_wins(self, b: Builder, seeds: Value) -> Value:
        sizes = typed_sizes(self.ranks, b)
        empty = b.value(tensor.EmptyOp(sizes, element_of(seeds)))
        map_ = AffineMap.identity(len(sizes))
        twin = new_generic(b, [(self.ranks, map_), (seeds, map_)], [(empty, map_)])
        inside, (winner, seed, _) = b.at(twin.body), twin.body.arguments
        rank = arith.constant(inside, winner.type, _RANK_OF_INIT)
        inside.insert(linalg.YieldOp([_if_equal(inside, rank, winner, seed)]))
        return twin.result


def find_winners(b: Builder, op: linalg.GenericOp, output: int) -> Winners:
    """Takes the extremum anew: a term that is computed again may not round to the old one."""
    step, type_ = extremum_step(op, output), _rank_type(op, output)
    assert step is not None
    init, map_ = op.operands[output], op.indexing_maps[output]
    first = filled_tensor(b, typed_sizes(init, b), arith.constant(b, type_, _RANK_OF_INIT))
    search = new_generic(b, mapped_operands(op), [(init, map_), (first, map_)])
    inside, (*given, best, leader) = b.at(search.body), search.body.arguments
    elements = dict[Value, Value](zip(op.body.arguments, given, strict=True))
    elements[op.body.arguments[output]] = best
    copy_body(inside, op, elements, None)
    term = _term_of(op, output)
    stays = keeps_lead(inside, step, best, elements.get(term, term))
    rank = inside.value(arith.SelectOp(stays, leader, _rank(inside, op, output)))
    inside.insert(linalg.YieldOp([elements[step.result], rank]))
    for assertion in search.find(cf.AssertOp):
        assertion.erase()
    erase_dead_ops(search)
    drop_unread_inputs(search)
    return Winners(op, output, search.results[1])


def _term_of(op: linalg.GenericOp, output: int) -> Value:
    step = extremum_step(op, output)
    assert step is not None
    return next(value for value in step.operands if value is not op.body.arguments[output])


def _reduced_loops(op: linalg.GenericOp, output: int) -> list[int]:
    kept = op.indexing_maps[output].dim_positions or ()
    return [loop for loop in range(op.num_loops) if loop not in kept]


def _rank_type(op: linalg.GenericOp, output: int) -> IntegerType:
    """As narrow as a float if it can be, since the widest type sets the length of vectors."""
    terms = static_product([op.static_loop_ranges[loop] for loop in _reduced_loops(op, output)])
    return I32 if terms is not None and terms < 2**31 - 1 else I64


def _rank(b: Builder, op: linalg.GenericOp, output: int) -> Value:
    """The position of the current term among those of its element."""
    rank = arith.index_value(b, 0)
    for loop in _reduced_loops(op, output):
        number, dim = op.loop_extents[loop][0]
        extent = arith.index_value(b, typed_sizes(op.operands[number])[dim])
        rank = b.value(arith.MulIOp(rank, extent))
        rank = b.value(arith.AddIOp(rank, b.value(linalg.IndexOp(loop))))
    return b.value(arith.IndexCastOp(rank, _rank_type(op, output)))


def _if_equal(b: Builder, rank: Value, winner: Value, seed: Value) -> Value:
    has_won = b.value(arith.CmpIOp("eq", rank, winner))
    return b.value(arith.SelectOp(has_won, seed, arith.constant(b, seed.type, 0)))
