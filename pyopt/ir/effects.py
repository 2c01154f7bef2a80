"""Questions about an op's memory effects that need no alias analysis."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir.declarations.schema import ALLOCATE, READ
from pyopt.ir.declarations.traits import NoEffect, RecursiveEffects, Terminator
from pyopt.ir.graph import Effect, Operation
from pyopt.ir.nesting import nested_ops
from pyopt.ir.symbols import Symbol, SymbolTable


def all_effects(op: Operation) -> Iterator[Effect]:
    """The effects of running `op`, with those of the ops that it runs."""
    yield from op.effects()
    if isinstance(op, RecursiveEffects):
        for nested in nested_ops(op):
            yield from all_effects(nested)


def has_no_effect(op: Operation) -> bool:
    if isinstance(op, NoEffect) and not op.regions:
        return True
    return next(all_effects(op), None) is None


def is_speculatable(op: Operation) -> bool:
    """Whether `op` may run where the program would not have run it."""
    if not isinstance(op, NoEffect | RecursiveEffects) or not op.is_speculatable or op.effects():
        return False
    return not isinstance(op, RecursiveEffects) or all(map(is_speculatable, nested_ops(op)))


def is_removable(op: Operation) -> bool:
    """Whether nothing but its results shows that `op` ran."""
    return not isinstance(op, (Terminator, Symbol, SymbolTable)) and _leaves_no_trace(op)


def _leaves_no_trace(op: Operation) -> bool:
    for kind, value in op.effects():
        if kind is not READ and not (kind is ALLOCATE and value):
            return False
    if op.regions and isinstance(op, RecursiveEffects):
        return all(map(_leaves_no_trace, reversed(nested_ops(op))))  # writes tend to come last
    return True


def is_trivially_dead(op: Operation) -> bool:
    for result in op.results:
        if result.users:
            return False
    return is_removable(op)
