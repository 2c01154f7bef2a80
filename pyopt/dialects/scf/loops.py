"""The sequential loops of scf."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pyopt.dialects.scf.branches import YieldOp
from pyopt.ir import (
    I1,
    INTEGER_OR_INDEX,
    AllocationScope,
    Block,
    Flag,
    Flow,
    ForwardsValues,
    HasParent,
    LoopLike,
    NestedRegion,
    Operand,
    Operands,
    Pure,
    RecursiveEffects,
    Region,
    Results,
    Terminator,
    Type,
    Value,
    constant_int,
)
from pyopt.ir.declarations.structured import check_types, expect_terminator


class ForOp(LoopLike, RecursiveEffects, AllocationScope, name="scf.for"):
    """Counts from a lower to an upper bound by a positive step, carrying values along."""

    lower_bound = Operand(INTEGER_OR_INDEX)
    upper_bound = Operand(INTEGER_OR_INDEX)
    step = Operand(INTEGER_OR_INDEX)
    init_args = Operands()
    unsigned_cmp = Flag("unsignedCmp")
    outputs = Results()
    region = NestedRegion("one")

    def __init__(
        self,
        lower_bound: Value,
        upper_bound: Value,
        step: Value,
        init_args: Sequence[Value] = (),
        unsigned_cmp: bool = False,
    ) -> None:
        types = [init.type for init in init_args]
        super().__init__(
            lower_bound=lower_bound,
            upper_bound=upper_bound,
            step=step,
            init_args=init_args,
            unsigned_cmp=unsigned_cmp,
            outputs=types,
            region=Region(Block([lower_bound.type, *types])),
        )

    @property
    def ranges(self) -> list[tuple[Value, Value, Value]]:
        return [(self.lower_bound, self.upper_bound, self.step)]

    @property
    def carried_inits(self) -> Sequence[Value]:
        return self.init_args

    @property
    def is_unsigned(self) -> bool:
        return self.unsigned_cmp

    @property
    def is_speculatable(self) -> bool:
        """With any other step the counter may wrap, and the loop never end."""
        return constant_int(self.step) == 1

    def verify(self) -> None:
        counter = self.lower_bound.type
        if self.upper_bound.type is not counter or self.step.type is not counter:
            raise self.error("requires the same type for both bounds and the step")
        types = self.result_types
        check_types(self, "loop-carried values", self.init_args, "results", types)
        check_types(self, "block arguments", self.body.arguments, "expected", (counter, *types))
        end = expect_terminator(self, self.body, YieldOp)
        check_types(self, "yielded values", end.operands, "results", types)


class ConditionOp(Terminator, Pure, HasParent, name="scf.condition"):
    """Passes values to the body of an `scf.while` if a condition holds, else to its results."""

    parents = ("scf.while",)
    condition = Operand(I1)
    args = Operands()

    def __init__(self, condition: Value, args: Iterable[Value] = ()) -> None:
        super().__init__(condition=condition, args=args)


class WhileOp(ForwardsValues, RecursiveEffects, name="scf.while"):
    """Alternates between a region that tests a condition and a region that is the loop's body."""

    inits = Operands()
    outputs = Results()
    before = NestedRegion("one")
    after = NestedRegion("one")

    def __init__(self, inits: Sequence[Value], result_types: Sequence[Type] | None = None) -> None:
        """The results have the types of `inits` unless told otherwise."""
        carried = [init.type for init in inits]
        types = carried if result_types is None else result_types
        super().__init__(
            inits=inits, outputs=types, before=Region(Block(carried)), after=Region(Block(types))
        )

    @property
    def before_body(self) -> Block:
        return self.before.entry

    @property
    def after_body(self) -> Block:
        return self.after.entry

    @property
    def condition_op(self) -> ConditionOp:
        return expect_terminator(self, self.before_body, ConditionOp)

    @property
    def yield_op(self) -> YieldOp:
        return expect_terminator(self, self.after_body, YieldOp)

    def flows(self) -> Iterator[Flow]:
        for sources in (self.inits, self.yield_op.operands):
            yield from zip(sources, self.before_body.arguments, strict=True)
        for targets in (self.after_body.arguments, self.results):
            yield from zip(self.condition_op.args, targets, strict=True)

    def verify(self) -> None:
        carried, types = self.operand_types, self.result_types
        check_types(self, "'before' arguments", self.before_body.arguments, "inits", carried)
        check_types(self, "values in the condition", self.condition_op.args, "results", types)
        check_types(self, "'after' arguments", self.after_body.arguments, "results", types)
        check_types(self, "yielded values", self.yield_op.operands, "inits", carried)
