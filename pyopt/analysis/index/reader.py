"""Reads integer values as indices, whichever dialect and type they are spelled in.

Arithmetic on `index` is taken as exact. On other types it is read only where it cannot wrap, and
an op without a sign only where its operands cannot be negative. Any other value stands for itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from pyopt.analysis.index.algebra import ZERO, Index, Leaf, Size, evaluate_map, maximum, minimum
from pyopt.analysis.index.axes import Axis
from pyopt.analysis.index.limits import Limits, is_at_most
from pyopt.analysis.index.operations import (
    Meaning,
    affine_result,
    comparison_of,
    meaning_of,
    range_of_result,
    range_of_type,
)
from pyopt.dialects import affine, arith, memref, scf, tensor
from pyopt.dialects.slices import without_dims
from pyopt.dialects.tensor.same_shape import shape_source
from pyopt.ir import (
    I1,
    INDEX,
    AffineMap,
    Bound,
    IntegerSet,
    IntegerType,
    LoopLike,
    Mixed,
    Operation,
    OpResult,
    ShapedType,
    Type,
    Value,
    bit_width,
    constant_int,
)
from pyopt.ir.declarations.loops import counting_loop, is_counted
from pyopt.ir.declarations.structured import IfLike

_MOST_OPS = 48  # that are followed for one value
_MOST_UPDATES = 48  # of a tensor, that its shape is followed through
_MOST_WEIGHT = 48  # a value that is used twice can double an expression with each op
_LARGEST_NUMBER = 2**40  # beyond it, a program may well count on its arithmetic to wrap
LARGEST_COUNT = 2**52  # no memory holds more elements, and no loop lives to make more trips


def is_modest(index: Index) -> bool:
    """Whether it is small enough to analyse."""
    numbers = (index.constant, *index.terms.values())
    return index.weight <= _MOST_WEIGHT and all(abs(n) < _LARGEST_NUMBER for n in numbers)


def is_readable(type_: Type) -> bool:
    is_integer = isinstance(type_, IntegerType) and not type_.sign and 1 < type_.width <= 64
    return is_integer or type_ is INDEX


class IndexReader:
    """It remembers what it has read, so it serves only while those ops stay as they are."""

    def __init__(self) -> None:
        self._known: dict[Value, Index] = {}
        self._ranges: dict[Leaf, Limits] = {}
        self._known_spans: dict[LoopLike, list[Index]] = {}
        self._depth = self._followed = 0

    def read(self, value: Mixed) -> Index:
        """`value` in terms of the values and sizes that it is computed from."""
        if isinstance(value, int):
            return Index(value)
        if value not in self._known:
            self._known[value] = Index.of(value)
            if isinstance(value, OpResult) and is_readable(value.type):
                self._known[value] = self._result(value) or Index.of(value)
        return self._known[value]

    def _result(self, value: OpResult) -> Index | None:
        if (number := constant_int(value)) is not None:
            return Index(number)
        self._followed = self._followed + 1 if self._depth else 0
        if self._followed > _MOST_OPS:
            return None
        self._depth += 1
        index = self._computed(value.defining_op, value)
        self._depth -= 1
        return index if index and is_modest(index) else None

    def _computed(self, op: Operation, result: OpResult) -> Index | None:
        if meaning := meaning_of(op):
            return self._arithmetic(op, meaning)
        match op:
            case tensor.DimOp() | memref.DimOp() if op.dimension is not None:
                return self.size(op.source, op.dimension)
            case memref.ExtractStridedMetadataOp() if result in op.sizes:
                return self.size(op.source, list[Value](op.sizes).index(result))
            case arith.SelectOp():
                return self._selected(op)
        return affine_result(result, self.read)

    def _arithmetic(self, op: Operation, meaning: Meaning) -> Index | None:
        if not all(map(is_readable, op.operand_types)):
            return None
        operands = list(map(self.read, op.operands))
        if (result := meaning.compute(*operands)) is None:
            return None
        if meaning.is_natural and not all(self._is_natural(index, op) for index in operands):
            return None
        is_flagged = isinstance(op, arith.HasOverflowFlags) and "nsw" in op.overflow.flags
        if not meaning.may_wrap or is_flagged or op.result.type is INDEX:
            return result
        is_wide_cast = len(operands) == 1 and bit_width(op.result.type) == 64
        fits = is_wide_cast or self.is_within(result, *range_of_type(op.result.type), op)
        return result if fits else None

    def _selected(self, op: arith.SelectOp) -> Index | None:
        """A choice that is settled, or one between the two sides of a comparison."""
        if (conditions := self.conditions(op.condition)) is None:
            return None
        *others, margin = conditions
        if not all(self._is_natural(other, op) for other in others):
            return None
        then, otherwise = self.read(op.true_value), self.read(op.false_value)
        if then - otherwise in (margin, margin + 1):
            return maximum(then, otherwise)
        if otherwise - then in (margin, margin + 1):
            return minimum(then, otherwise)
        if not self.proves(margin, -(2**63), 2**63):
            return None
        if is_at_most(margin, -1, self.range):
            return otherwise
        return then if is_at_most(-margin, 0, self.range) else None

    def conditions(self, test: Value) -> list[Index] | None:
        """Indices that are all natural just when a boolean is true."""
        if (op := test.defining_op) is None:
            return None
        if isinstance(op, arith.AndIOp) and test.type is I1:
            return self._conjunction(op)
        if (predicate := comparison_of(op)) is None or not is_readable(op.operands[0].type):
            return None
        lesser, greater = map(self.read, op.operands)
        if predicate in ("eq", "ne"):
            return [greater - lesser, lesser - greater] if predicate == "eq" else None
        if predicate[1] == "g":
            lesser, greater = greater, lesser
        margin = greater - lesser - (predicate[2] == "t")
        if predicate[0] == "s":
            return [margin]
        if not self._is_natural(greater, op):
            return None
        # Without its sign a negative number is large, so one comparison tests both ends of a range.
        return [margin] if self.proves(lesser, 0, 2**63 - 1) else [lesser, margin]

    def _conjunction(self, root: arith.AndIOp) -> list[Index] | None:
        tests, found = list(root.operands), list[Index]()
        for test in tests:  # grows as it goes
            if len(tests) > _MOST_OPS:
                return None
            if both := test.defined_by(arith.AndIOp):
                tests += both.operands
            elif (conditions := self.conditions(test)) is None:
                return None
            else:
                found += conditions
        return list(dict.fromkeys(found))

    def branch_conditions(self, op: IfLike) -> list[Index] | None:
        """Indices that are all natural just when the first branch is taken."""
        if not isinstance(op, affine.IfOp):
            return self.conditions(op.condition) if isinstance(op, scf.IfOp) else None
        rows = zip(self.apply(op.condition, op.operands), op.condition.is_equality, strict=True)
        return [side for row, is_equality in rows for side in (row, -row)[: 1 + is_equality]]

    def apply(self, map_: AffineMap | IntegerSet, operands: Sequence[Value]) -> list[Index]:
        """The results of a map, or the left sides of the constraints of a set."""
        return evaluate_map(map_, list(map(self.read, operands)))

    def size(self, array: Value, dim: int) -> Index:
        """The size of a dimension, traced back to where the array got its shape."""
        padding = ZERO
        for _ in range(_MOST_UPDATES):
            if (size := array.type_as(ShapedType).shape[dim]) is not None:
                return padding + size
            op = array.defining_op
            if isinstance(op, tensor.EmptyOp | memref.AllocLikeOp | memref.ReinterpretCastOp):
                return padding + self.read(op.mixed_sizes[dim])
            if isinstance(op, tensor.ExtractSliceOp | memref.SubViewOp):
                return padding + self.read(without_dims(op.mixed_sizes, op.dropped_dims)[dim])
            if isinstance(op, tensor.PadOp):
                padding += self.read(op.mixed_low[dim]) + self.read(op.mixed_high[dim])
            if not (source := op.source if isinstance(op, tensor.PadOp) else shape_source(array)):
                break
            array = source
        return padding + Size(array, dim)

    def axes(self, loop: LoopLike) -> list[Axis]:
        """Those of a loop that `is_counted`."""
        axes = []
        for counter, (lower, upper, step) in zip(loop.induction_vars, loop.ranges, strict=True):
            range_ = maximum(*self._ends(lower)), minimum(*self._ends(upper)), self.read(step)
            is_exact = not loop.is_unsigned or all(self._is_natural(x, loop) for x in range_)
            axes.append(Axis(counter, *range_, is_exact and is_readable(counter.type)))
        return axes

    def axis(self, leaf: Leaf) -> Axis | None:
        """The axis of which `leaf` is the counter, if there is an exact one."""
        loop = counting_loop(leaf) if isinstance(leaf, Value) else None
        axes = self.axes(loop) if loop else ()
        return next((axis for axis in axes if axis.counter is leaf and axis.is_exact), None)

    def _ends(self, bound: Mixed | Bound) -> list[Index]:
        return self.apply(*bound) if isinstance(bound, Bound) else [self.read(bound)]

    def range(self, leaf: Leaf) -> Limits:
        """What its type, the op that makes it or the loop that it counts say of a leaf."""
        if leaf not in self._ranges:
            self._ranges[leaf] = self._find_range(leaf)
        return self._ranges[leaf]

    def _find_range(self, leaf: Leaf) -> Limits:
        if not isinstance(leaf, Value):
            return Limits(ZERO, Index(LARGEST_COUNT)) if isinstance(leaf, Size) else Limits()
        if not is_readable(leaf.type):
            return Limits()
        if axis := self.axis(leaf):
            last = axis.end - 1
            if axis.step.static:
                last = minimum(last, axis.at(Index(LARGEST_COUNT)))
            return Limits(axis.first, last, nesting_of(leaf))
        low, high = range_of_result(leaf)
        return Limits(Index(low), Index(high))

    def proves(self, index: Index, low: int, high: int) -> bool:
        return is_at_most(-index, -low, self.range) and is_at_most(index, high, self.range)

    def is_within(self, index: Index, low: int, high: int, user: Operation) -> bool:
        """Whether `user` may be read on the ground that `low <= index <= high`."""
        if not is_at_most(index, high, self.range):
            return False
        # Where `user` runs, no loop around it is empty.
        spans = (
            span for loop in user.ancestors() if is_counted(loop) for span in self._spans(loop)
        )
        return any(is_at_most(span - index, -low, self.range) for span in chain([ZERO], spans))

    def _spans(self, loop: LoopLike) -> list[Index]:
        if loop not in self._known_spans:
            axes = (axis for axis in self.axes(loop) if axis.is_exact)
            self._known_spans[loop] = [axis.end - axis.first - 1 for axis in axes]
        return self._known_spans[loop]

    def _is_natural(self, index: Index, user: Operation) -> bool:
        return self.is_within(index, 0, 2**63 - 1, user)


def nesting_of(value: Value) -> int:
    """How many ops stand around a value."""
    owner = value.block.parent_op
    return 1 + sum(1 for _ in owner.ancestors()) if owner else 0
