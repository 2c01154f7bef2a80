"""The scf ops that run a region at most once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.ir import (
    I1,
    I64_ARRAY,
    INDEX,
    Attr,
    Block,
    Flag,
    HasParent,
    NestedRegion,
    NestedRegions,
    Operand,
    Operands,
    Operation,
    Pure,
    Region,
    ReturnLike,
    Type,
    Value,
)
from pyopt.ir.declarations.structured import IfLike, SelectsRegion, expect_terminator


class YieldOp(ReturnLike, Pure, HasParent, name="scf.yield"):
    """Hands values to the next iteration, or to the results of the op around it."""

    parents = ("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while")
    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)


class IfOp(IfLike, name="scf.if"):
    """Runs one of two regions."""

    condition = Operand(I1)

    def __init__(
        self, condition: Value, result_types: Sequence[Type] = (), with_else: bool = False
    ) -> None:
        """An op with results always gets an else block."""
        super().__init__(
            condition=condition,
            outputs=result_types,
            then_region=Region(Block()),
            else_region=Region(Block()) if with_else or result_types else Region(),
        )

    def verify(self) -> None:
        for block in (*self.then_region.blocks, *self.else_region.blocks):
            expect_terminator(self, block, YieldOp)


class IndexSwitchOp(SelectsRegion, name="scf.index_switch"):
    """Runs the region whose case equals an index, or else the default region."""

    arg = Operand(INDEX)
    cases = Attr(I64_ARRAY)
    default_region = NestedRegion("one")
    case_regions = NestedRegions("one")

    def __init__(self, arg: Value, cases: Sequence[int], result_types: Iterable[Type] = ()) -> None:
        super().__init__(
            arg=arg,
            cases=cases,
            outputs=result_types,
            default_region=Region(Block()),
            case_regions=[Region(Block()) for _ in cases],
        )

    def verify(self) -> None:
        cases, regions = self.cases, self.case_regions
        if len(cases) != len(regions):
            raise self.error(f"has {len(regions)} case regions but {len(cases)} case values")
        if len(set(cases)) != len(cases):
            raise self.error(f"has duplicate case value: {max(cases, key=cases.count)}")
        for region in self.regions:
            expect_terminator(self, region.entry, YieldOp)


class ExecuteRegionOp(SelectsRegion, name="scf.execute_region"):
    """Runs a region once; the region may have several blocks."""

    no_inline = Flag()
    region = NestedRegion()

    def __init__(self, result_types: Iterable[Type] = ()) -> None:
        super().__init__(outputs=result_types, region=Region(Block()))

    @property
    def body(self) -> Block:
        return self.region.entry

    def verify(self) -> None:
        if not self.region.blocks:
            raise self.error("region needs to have at least one block")


# Marks a branch whose second arm does the same as the first, for inputs that are seldom met.
FALLBACK = "pyopt.fallback"


def has_fallback(op: Operation) -> bool:
    return FALLBACK in op.attributes and isinstance(op, IfOp)


def usual_regions(op: Operation) -> Sequence[Region]:
    """Those that are worth optimizing."""
    return op.regions[:1] if has_fallback(op) else op.regions
