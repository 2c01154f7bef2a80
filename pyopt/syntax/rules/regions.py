"""The pieces of syntax that the loops and branches of scf and affine share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt.ir import (
    INDEX,
    Block,
    LocationAttr,
    LoopLike,
    Operation,
    Region,
    Terminator,
    Type,
    Value,
)
from pyopt.ir.declarations.structured import IfLike
from pyopt.syntax.parsing.reader import Argument, Reader
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.printing.printer import Printer
from pyopt.syntax.registry import rule


class Carried(NamedTuple):
    """`(%arg = %init, ...) -> (types)`"""

    arguments: list[Argument]
    inits: list[Value]


@rule
def loop_counter(r: Reader, name: Token, loc: LocationAttr | None) -> Argument:
    return Argument(name, INDEX, loc)


@rule
def loop_carried(
    r: Reader, pairs: list[tuple[Token, Token]] | None, types: Sequence[Type] | None
) -> Carried:
    if pairs is None or types is None:
        return Carried([], [])
    if len(pairs) != len(types):
        raise ValueError("mismatch in number of loop-carried values and defined values")
    arguments = [Argument(name, type_) for (name, _), type_ in zip(pairs, types, strict=True)]
    return Carried(arguments, r.uses([init for _, init in pairs], types))


def terminated(region: Region, implicit: Callable[[], Operation]) -> Region:
    """`region`, with the terminator that the custom form may leave out."""
    block = region.blocks[-1] if region.blocks else region.add(Block())
    if not isinstance(block.last, Terminator):
        block.insert(implicit())
    return region


def with_regions(op: Operation, *regions: Region) -> Operation:
    """Puts the regions that were read in place of those that the op's constructor made."""
    op.regions = regions
    for region in regions:
        region.parent = op
    return op


def print_body(op: Operation, region: Region, p: Printer) -> str:
    """A region whose arguments stand in the op's header, and whose bare terminator is implied."""
    return p.region(region, entry_arguments=False, terminators=bool(op.results))


def print_carried(op: LoopLike, keyword: str, p: Printer) -> str:
    if not op.carried_inits:
        return ""
    pairs = p.assignments(op.iter_args, op.carried_inits)
    return f" {keyword}({pairs}) -> ({p.types(op.result_types)})"


def print_branches(op: IfLike, p: Printer) -> str:
    text = f" {print_body(op, op.then_region, p)}"
    return text + (f" else {print_body(op, op.else_region, p)}" if op.else_block else "")
