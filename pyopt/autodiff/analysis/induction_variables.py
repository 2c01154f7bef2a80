"""The counters of loops, as symbolic indices.

The index arithmetic of a derivative is built in affine form. Whether its operands are valid there
depends on where they end up, and is settled when the derivative is finished.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.sizes import evaluate, index_of
from pyopt.analysis.symbolic import Index, Nonlinear, Size, Term, maximum, minimum
from pyopt.dialects import affine, scf
from pyopt.ir import (
    AffineExpr,
    AffineMap,
    Block,
    Bound,
    IntegerSet,
    LoopLike,
    Mixed,
    Operation,
    Value,
)

SequentialLoop = affine.ForOp | scf.ForOp
ParallelLoop = affine.ParallelOp | scf.ParallelOp
CountedLoop = SequentialLoop | ParallelLoop


class Axis(NamedTuple):
    """A counter that runs from `first` to below `end`."""

    counter: Value
    first: Index
    end: Index
    step: Index

    @property
    def trips(self) -> Index:
        return maximum((self.end - self.first).ceildiv(self.step), 0)

    @property
    def ordinal(self) -> Index:
        """How many iterations precede the current one."""
        return (Index.of(self.counter) - self.first) // self.step

    def at(self, ordinal: Index) -> Index:
        return self.first + ordinal * self.step

    def mirrored(self, counter: Value) -> Index:
        """What is as far from the last value as `counter` is from the first."""
        last = self.at((self.end - self.first - 1) // self.step)
        return self.first + last - Index.of(counter)


def apply_map(map_: AffineMap | IntegerSet, operands: Sequence[Value]) -> list[Index]:
    """The results of a map, or the left sides of the constraints of a set."""
    inputs = list(map(index_of, operands))
    exprs: Sequence[AffineExpr] = map_.results if isinstance(map_, AffineMap) else map_.constraints
    return [evaluate(expr, inputs[: map_.num_dims], inputs[map_.num_dims :]) for expr in exprs]


def axes_of(loop: LoopLike) -> list[Axis]:
    def candidates(bound: Mixed | Bound) -> list[Index]:
        return apply_map(*bound) if isinstance(bound, Bound) else [index_of(bound)]

    return [
        Axis(counter, maximum(*candidates(lower)), minimum(*candidates(upper)), index_of(step))
        for counter, (lower, upper, step) in zip(loop.induction_vars, loop.ranges, strict=True)
    ]


def path_to(block: Block, root: Block) -> list[Operation]:
    """The ops between `root` and `block`, outermost first. Empty if `block` is not below it."""
    path = []
    while block is not root:
        owner = block.parent_op
        if owner is None or owner.parent is None:
            return []
        path.append(owner)
        block = owner.parent
    return path[::-1]


def values_in(index: Index | Term) -> list[Value]:
    return [leaf.array if isinstance(leaf, Size) else leaf for leaf in Index.of(index).leaves()]


def most_trips(axis: Axis, scope: Operation) -> Index | None:
    """A limit on the trips of a loop in `scope` that is known before `scope` runs."""
    span = _upper_limit(axis.end - axis.first, scope)
    if span is None or any(map(scope.defines_inside, values_in(axis.step))):
        return None
    return maximum(span.ceildiv(axis.step), 0)


def _upper_limit(index: Index, scope: Operation) -> Index | None:
    def depth(term: Term) -> int:
        inner = [value for value in values_in(term) if scope.defines_inside(value)]
        return max((len(path_to(value.block, scope.block)) for value in inner), default=0)

    # Innermost first, and a minimum before the counter in it, so that as much as possible cancels.
    term = max(index.terms, key=lambda t: (depth(t), isinstance(t, Nonlinear)), default=None)
    if term is None or not depth(term):
        return index
    factor = index.terms[term]

    def replaced(by: Index) -> Index | None:
        return _upper_limit(index + (by - Index.of(term)) * factor, scope)

    match term:
        case Nonlinear("min" | "max" as operator, operands):
            limits = [limit for limit in map(replaced, operands) if limit is not None]
            if (operator == "min") == (factor > 0):
                return minimum(*limits) if limits else None
            return maximum(*limits) if len(limits) == len(operands) else None
        case Nonlinear("floordiv", (dividend, divisor)) if (divisor.static or 0) > 0:
            sign = 1 if factor > 0 else -1
            limit = _upper_limit(dividend * sign, scope)
            return None if limit is None else replaced(limit * sign // divisor)
        case Value() if isinstance(loop := term.block.parent_op, CountedLoop):
            for axis in axes_of(loop):
                if axis.counter is term:
                    return replaced(axis.end - 1 if factor > 0 else axis.first)
    return None
