"""The loops and the branch of the affine dialect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, pairwise

from pyopt.dialects import arith
from pyopt.dialects.affine.indices import AFFINE_MAP
from pyopt.dialects.affine.validity import AffineLoop, check_dims_and_symbols
from pyopt.ir import (
    FLOAT,
    I32,
    I64_ATTR,
    INDEX,
    INDEX_ATTR,
    AffineMap,
    AllocationScope,
    Attr,
    AttrKind,
    Block,
    DenseElementsAttr,
    HasParent,
    IntegerSet,
    IntegerType,
    NestedRegion,
    Operands,
    ParallelLike,
    Pure,
    RecursiveEffects,
    Region,
    Results,
    ReturnLike,
    TensorType,
    Type,
    TypedAttr,
    Value,
    array_of,
    instance_of,
    number_attr,
)
from pyopt.ir.bounds import Bound, BoundLike, join_bounds, trip_count
from pyopt.ir.declarations.structured import IfLike, check_types, expect_terminator

_MOST_DIMENSIONS = 2**16  # a splat of any size is cheap to write, but not to expand
_GROUP_SIZES: AttrKind[tuple[int, ...]] = AttrKind(
    "32-bit signless integer elements attribute",
    lambda a: (
        isinstance(a, DenseElementsAttr)
        and a.type.element is I32
        and a.type.num_elements <= _MOST_DIMENSIONS
    ),
    lambda a: tuple(element.value for element in a.elements()),
    lambda sizes: DenseElementsAttr(TensorType((len(sizes),), I32), tuple(sizes)),
)


class YieldOp(ReturnLike, Pure, HasParent, name="affine.yield"):
    """Hands values to the next iteration, to a reduction, or to the results of the op around it."""

    parents = ("affine.for", "affine.if", "affine.parallel")
    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)


class ForOp(AffineLoop, RecursiveEffects, AllocationScope, name="affine.for"):
    """Counts between affine bounds by a constant step, carrying values along."""

    lower_bound_operands = Operands(INDEX)
    upper_bound_operands = Operands(INDEX)
    inits = Operands()
    lower_bound_map = Attr(AFFINE_MAP, "lowerBoundMap")
    upper_bound_map = Attr(AFFINE_MAP, "upperBoundMap")
    step = Attr(INDEX_ATTR)
    outputs = Results()
    region = NestedRegion("one")

    def __init__(
        self, lower: BoundLike, upper: BoundLike, step: int = 1, inits: Sequence[Value] = ()
    ) -> None:
        """Each bound is a number, a symbol, or a map and its operands."""
        lower, upper, types = Bound.of(lower), Bound.of(upper), [init.type for init in inits]
        super().__init__(
            lower_bound_map=lower.map,
            lower_bound_operands=lower.operands,
            upper_bound_map=upper.map,
            upper_bound_operands=upper.operands,
            step=step,
            inits=inits,
            outputs=types,
            region=Region(Block([INDEX, *types])),
        )

    @property
    def lower_bound(self) -> Bound:
        return Bound(self.lower_bound_map, self.lower_bound_operands)

    @lower_bound.setter
    def lower_bound(self, bound: Bound) -> None:
        self.lower_bound_map, self.lower_bound_operands = bound

    @property
    def upper_bound(self) -> Bound:
        return Bound(self.upper_bound_map, self.upper_bound_operands)

    @upper_bound.setter
    def upper_bound(self, bound: Bound) -> None:
        self.upper_bound_map, self.upper_bound_operands = bound

    @property
    def ranges(self) -> list[tuple[Bound, Bound, int]]:
        return [(self.lower_bound, self.upper_bound, self.step)]

    @property
    def constant_trip_count(self) -> int | None:
        if self.operands:
            return super().constant_trip_count
        return _trips_between(self.lower_bound_map, self.upper_bound_map, self.step)

    @property
    def carried_inits(self) -> Sequence[Value]:
        return self.inits

    @property
    def is_speculatable(self) -> bool:
        """With any other step the counter may wrap, and the loop never end."""
        return self.step == 1

    def verify(self) -> None:
        if self.step <= 0:
            raise self.error("expected step to be a positive integer")
        for what, bound in (("lower", self.lower_bound), ("upper", self.upper_bound)):
            if not bound.map.results:
                raise self.error(f"expected {what} bound map to have at least one result")
            check_dims_and_symbols(self, *bound)
        types = self.result_types
        check_types(self, "loop-carried values", self.inits, "results", types)
        check_types(self, "block arguments", self.body.arguments, "expected", (INDEX, *types))
        end = expect_terminator(self, self.body, YieldOp)
        check_types(self, "yielded values", end.operands, "results", types)


class IfOp(IfLike, name="affine.if"):
    """Runs one of two regions, by whether its operands lie in an integer set."""

    inputs = Operands(INDEX)
    condition = Attr(instance_of(IntegerSet))

    def __init__(
        self,
        condition: IntegerSet,
        operands: Iterable[Value],
        result_types: Sequence[Type] = (),
        with_else: bool = False,
    ) -> None:
        """An op with results always gets an else block."""
        super().__init__(
            condition=condition,
            inputs=operands,
            outputs=result_types,
            then_region=Region(Block()),
            else_region=Region(Block()) if with_else or result_types else Region(),
        )

    def verify(self) -> None:
        check_dims_and_symbols(self, self.condition, self.operands)
        for block in (*self.then_region.blocks, *self.else_region.blocks):
            expect_terminator(self, block, YieldOp)


class ParallelOp(
    AffineLoop, ParallelLike, RecursiveEffects, AllocationScope, name="affine.parallel"
):
    """A nest of affine loops whose iterations may run in any order, with reductions."""

    map_operands = Operands(INDEX)
    reductions = Attr(array_of(arith.RMW_KIND))
    lower_bounds_map = Attr(AFFINE_MAP, "lowerBoundsMap")
    lower_bounds_groups = Attr(_GROUP_SIZES, "lowerBoundsGroups")
    upper_bounds_map = Attr(AFFINE_MAP, "upperBoundsMap")
    upper_bounds_groups = Attr(_GROUP_SIZES, "upperBoundsGroups")
    steps = Attr(array_of(I64_ATTR))
    outputs = Results()
    region = NestedRegion("one")

    def __init__(
        self,
        lower_bounds: Sequence[BoundLike],
        upper_bounds: Sequence[BoundLike],
        steps: Sequence[int] | None = None,
        reductions: Sequence[str] = (),
        result_types: Iterable[Type] = (),
    ) -> None:
        """`reductions` are kinds such as "addf", one for each result."""
        super().__init__(
            reductions=reductions,
            steps=[1] * len(lower_bounds) if steps is None else steps,
            outputs=result_types,
            region=Region(Block([INDEX] * len(lower_bounds))),
        )
        self.set_bounds(lower_bounds, upper_bounds)

    def set_bounds(
        self, lower_bounds: Iterable[BoundLike], upper_bounds: Iterable[BoundLike]
    ) -> None:
        lowers, uppers = list(map(Bound.of, lower_bounds)), list(map(Bound.of, upper_bounds))
        lower, upper = join_bounds(lowers), join_bounds(uppers)
        self.lower_bounds_map, self.upper_bounds_map = lower.map, upper.map
        self.lower_bounds_groups = tuple(len(bound.map.results) for bound in lowers)
        self.upper_bounds_groups = tuple(len(bound.map.results) for bound in uppers)
        self.map_operands = [*lower.operands, *upper.operands]

    @property
    def lower_bounds_operands(self) -> Sequence[Value]:
        return self.operands[: self.lower_bounds_map.num_inputs]

    @property
    def upper_bounds_operands(self) -> Sequence[Value]:
        return self.operands[self.lower_bounds_map.num_inputs :]

    @property
    def lower_bounds(self) -> list[Bound]:
        """One for each dimension."""
        return _split(self.lower_bounds_map, self.lower_bounds_operands, self.lower_bounds_groups)

    @property
    def upper_bounds(self) -> list[Bound]:
        """One for each dimension."""
        return _split(self.upper_bounds_map, self.upper_bounds_operands, self.upper_bounds_groups)

    @property
    def ranges(self) -> list[tuple[Bound, Bound, int]]:
        return list(zip(self.lower_bounds, self.upper_bounds, self.steps, strict=True))

    @property
    def combiners(self) -> list[type[arith.SameTypeOp] | None]:
        """None for `assign`."""
        return [arith.RMW_OPS[kind] for kind in self.reductions]

    @property
    def initial_values(self) -> list[TypedAttr | None]:
        """Where each reduction starts; None for `assign`."""
        return list(map(_initial_value, self.reductions, self.result_types))

    @property
    def is_speculatable(self) -> bool:
        return True

    def verify(self) -> None:
        rank = len(self.steps)
        check_types(self, "induction variables", self.body.arguments, "steps", [INDEX] * rank)
        if any(step <= 0 for step in self.steps):
            raise self.error("expected steps to be positive integers")
        for what, map_, operands, groups in (
            ("lower", self.lower_bounds_map, self.lower_bounds_operands, self.lower_bounds_groups),
            ("upper", self.upper_bounds_map, self.upper_bounds_operands, self.upper_bounds_groups),
        ):
            if len(groups) != rank or any(size <= 0 for size in groups):
                raise self.error(f"expects a non-empty group of {what} bounds for each step")
            if sum(groups) != len(map_.results):
                raise self.error(f"expected {what} bounds map to have {sum(groups)} results")
            check_dims_and_symbols(self, map_, operands)
        if len(self.reductions) != len(self.results):
            raise self.error("a reduction must be specified for each output")
        for kind, type_ in zip(self.reductions, self.result_types, strict=True):
            if not _can_reduce(kind, type_):
                raise self.error(f"result type '{type_}' cannot match reduction '{kind}'")
        end = expect_terminator(self, self.body, YieldOp)
        check_types(self, "yielded values", end.operands, "results", self.result_types)


@cache
def _trips_between(lower: AffineMap, upper: AffineMap, step: int) -> int | None:
    return trip_count(Bound(lower), Bound(upper), step)


def _split(map_: AffineMap, operands: Sequence[Value], groups: Sequence[int]) -> list[Bound]:
    spans = pairwise(accumulate(groups, initial=0))
    return [Bound(map_.with_results(map_.results[start:end]), operands) for start, end in spans]


def _initial_value(kind: str, type_: Type) -> TypedAttr | None:
    if kind == "addf":  # MLIR starts at +0, though -0 is the true identity
        return number_attr(type_, 0)
    combiner = arith.RMW_OPS[kind]
    return None if combiner is None else arith.identity_of(combiner, type_)


def _can_reduce(kind: str, type_: Type) -> bool:
    if kind == "assign":
        return True
    if kind.endswith("f"):
        return FLOAT.accepts(type_)
    signs = {"maxs": "s", "mins": "s", "maxu": "u", "minu": "u"}
    return isinstance(type_, IntegerType) and type_.sign == signs.get(kind, type_.sign)
