"""The loops of scf whose iterations may run in any order, and their terminators."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pyopt.ir import (
    INDEX,
    STATIC_INDICES,
    TENSOR,
    AllocationScope,
    Attr,
    Attribute,
    Block,
    DestinationStyle,
    DialectAttr,
    Flow,
    GraphRegions,
    HasParent,
    Mixed,
    NestedRegion,
    NestedRegions,
    NoTerminator,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    ParallelLike,
    Pure,
    RecursiveEffects,
    Region,
    Results,
    Terminator,
    Value,
    array_of,
    constant_int,
    instance_of,
    join_mixed,
    split_mixed,
)
from pyopt.ir.declarations.structured import check_types, expect_terminator


class ReduceReturnOp(Terminator, Pure, HasParent, name="scf.reduce.return"):
    """Gives the combination of the two arguments of a reduction region."""

    parents = ("scf.reduce",)
    value = Operand()

    def __init__(self, value: Value) -> None:
        super().__init__(value=value)


class ReduceOp(Terminator, RecursiveEffects, HasParent, name="scf.reduce"):
    """Ends an `scf.parallel`, with a value and a region that combines two such for each result."""

    parents = ("scf.parallel",)
    values = Operands()
    reductions = NestedRegions("one")

    def __init__(self, values: Sequence[Value] = ()) -> None:
        regions = [Region(Block([value.type] * 2)) for value in values]
        super().__init__(values=values, reductions=regions)

    def verify(self) -> None:
        if len(self.regions) != len(self.values):
            raise self.error(
                f"has {len(self.regions)} reduction regions for {len(self.values)} operands"
            )
        for value, region in zip(self.values, self.regions, strict=True):
            block = region.entry
            check_types(self, "block arguments", block.arguments, "expected", [value.type] * 2)
            end = expect_terminator(self, block, ReduceReturnOp)
            check_types(end, "operands", end.operands, "reduced values", [value.type])


class ParallelOp(ParallelLike, RecursiveEffects, AllocationScope, name="scf.parallel"):
    """A nest of loops whose iterations may run in any order, with reductions."""

    WORKERS = "pyopt.workers"  # marks one whose every iteration is known to be worth a thread

    lower_bound = Operands(INDEX)
    upper_bound = Operands(INDEX)
    step = Operands(INDEX)
    init_vals = Operands()
    outputs = Results()
    region = NestedRegion("one")

    def __init__(
        self,
        lower_bound: Sequence[Value],
        upper_bound: Sequence[Value],
        step: Sequence[Value],
        init_vals: Sequence[Value] = (),
    ) -> None:
        super().__init__(
            lower_bound=lower_bound,
            upper_bound=upper_bound,
            step=step,
            init_vals=init_vals,
            outputs=[init.type for init in init_vals],
            region=Region(Block([INDEX] * len(step))),
        )

    @property
    def ranges(self) -> list[tuple[Value, Value, Value]]:
        return list(zip(self.lower_bound, self.upper_bound, self.step, strict=True))

    @property
    def reduce_op(self) -> ReduceOp:
        return expect_terminator(self, self.body, ReduceOp)

    @property
    def combiners(self) -> list[type[Operation] | None]:
        return [_sole_binary_op(region.entry) for region in self.reduce_op.regions]

    def flows(self) -> Iterator[Flow]:
        reduce = self.reduce_op
        rows = zip(self.init_vals, reduce.values, reduce.regions, self.results, strict=True)
        for init, value, region, result in rows:
            for source in (init, value, *region.entry.terminator.operands):
                for target in (*region.entry.arguments, result):
                    yield source, target

    def verify(self) -> None:
        rank = len(self.step)
        if not rank or len(self.lower_bound) != rank or len(self.upper_bound) != rank:
            raise self.error("needs equally many lower bounds, upper bounds and steps, not none")
        if any((step := constant_int(value)) is not None and step <= 0 for value in self.step):
            raise self.error("constant step operand must be positive")
        check_types(self, "induction variables", self.body.arguments, "steps", [INDEX] * rank)
        check_types(self, "initial values", self.init_vals, "results", self.result_types)
        check_types(self, "reductions", self.reduce_op.values, "results", self.result_types)


def _sole_binary_op(block: Block) -> type[Operation] | None:
    match block.ops:
        case [op, end] if op.results == end.operands and len(op.operands) == 2:
            return type(op) if set(op.operands) == set(block.arguments) else None
    return None


class InParallelOp(
    Terminator, Pure, NoTerminator, GraphRegions, HasParent, name="scf.forall.in_parallel"
):
    """Ends an `scf.forall` with the ops that write an iteration's part of the shared outputs."""

    parents = ("scf.forall",)
    region = NestedRegion("one")

    def __init__(self) -> None:
        super().__init__(region=Region(Block()))

    @property
    def body(self) -> Block:
        return self.region.entry

    def verify(self) -> None:
        loop = self.parent_op
        assert isinstance(loop, ForallOp)
        for op in self.body.ops:
            if op.name != "tensor.parallel_insert_slice":
                raise self.error(f"expects only tensor.parallel_insert_slice, not '{op.name}'")
            if op.operands[1] not in loop.iter_args:
                raise op.error("may only insert into an output block argument")


class ForallOp(
    ParallelLike, DestinationStyle, RecursiveEffects, AllocationScope, name="scf.forall"
):
    """Runs its body for every point of a box, in any order, writing parts of shared tensors."""

    dynamic_lower_bound = Operands(INDEX)
    dynamic_upper_bound = Operands(INDEX)
    dynamic_step = Operands(INDEX)
    outputs = Operands(TENSOR)
    static_lower_bound = Attr(STATIC_INDICES, "staticLowerBound")
    static_upper_bound = Attr(STATIC_INDICES, "staticUpperBound")
    static_step = Attr(STATIC_INDICES, "staticStep")
    mapping = OptionalAttr(array_of(instance_of(DialectAttr)))
    final_outputs = Results()
    region = NestedRegion("one")

    def __init__(
        self,
        lower_bound: Iterable[Mixed],
        upper_bound: Iterable[Mixed],
        step: Iterable[Mixed],
        outputs: Sequence[Value] = (),
        mapping: Sequence[Attribute] | None = None,
    ) -> None:
        lower, upper, steps = map(split_mixed, (lower_bound, upper_bound, step))
        types = [output.type for output in outputs]
        super().__init__(
            static_lower_bound=lower[0],
            dynamic_lower_bound=lower[1],
            static_upper_bound=upper[0],
            dynamic_upper_bound=upper[1],
            static_step=steps[0],
            dynamic_step=steps[1],
            outputs=outputs,
            mapping=mapping,
            final_outputs=types,
            region=Region(Block([*[INDEX] * len(upper[0]), *types])),
        )

    @property
    def rank(self) -> int:
        return len(self.static_lower_bound)

    @property
    def lower_bound(self) -> list[Mixed]:
        return join_mixed(self.static_lower_bound, self.dynamic_lower_bound)

    @property
    def upper_bound(self) -> list[Mixed]:
        return join_mixed(self.static_upper_bound, self.dynamic_upper_bound)

    @property
    def step(self) -> list[Mixed]:
        return join_mixed(self.static_step, self.dynamic_step)

    @property
    def ranges(self) -> list[tuple[Mixed, Mixed, Mixed]]:
        return list(zip(self.lower_bound, self.upper_bound, self.step, strict=True))

    @property
    def is_normalized(self) -> bool:
        return all(constant_int(lb) == 0 and constant_int(s) == 1 for lb, _, s in self.ranges)

    @property
    def in_parallel(self) -> InParallelOp:
        return expect_terminator(self, self.body, InParallelOp)

    @property
    def carried_inits(self) -> Sequence[Value]:
        return self.outputs

    @property
    def destination_indices(self) -> Sequence[int]:
        return range(len(self.operands) - len(self.outputs), len(self.operands))

    def flows(self) -> Iterator[Flow]:
        yield from zip(self.outputs, self.iter_args, strict=True)
        yield from zip(self.iter_args, self.results, strict=True)

    def verify(self) -> None:
        for what, static, dynamic in (
            ("lower bound", self.static_lower_bound, self.dynamic_lower_bound),
            ("upper bound", self.static_upper_bound, self.dynamic_upper_bound),
            ("step", self.static_step, self.dynamic_step),
        ):
            if len(static) != self.rank:
                raise self.error(f"expected {self.rank} {what} values, got {len(static)}")
            if static.count(None) != len(dynamic):
                raise self.error(f"expected {static.count(None)} dynamic {what} values")
        check_types(self, "shared outputs", self.outputs, "results", self.result_types)
        expected = [*[INDEX] * self.rank, *self.result_types]
        check_types(self, "block arguments", self.body.arguments, "expected", expected)
        expect_terminator(self, self.body, InParallelOp)
        if self.mapping and len(self.mapping) != self.rank:
            raise self.error("mapping attribute size must match op rank")
        if self.mapping and len(set(self.mapping)) != self.rank:
            raise self.error("maps two dimensions to the same processors")


def statement_of(op: Operation) -> Operation:
    """The op before which others can be inserted to run before `op`."""
    return op.parent_op if isinstance(op.parent_op, InParallelOp) else op
