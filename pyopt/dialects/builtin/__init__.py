"""The builtin dialect."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Self

from pyopt.ir import (
    STRING_ATTR,
    AffineScope,
    Block,
    ComplexType,
    GraphRegions,
    IsolatedFromAbove,
    MemRefType,
    NestedRegion,
    NoTerminator,
    Operands,
    OptionalAttr,
    Pure,
    Region,
    Results,
    SymbolTable,
    Value,
    ViewLike,
)
from pyopt.ir.symbols import check_visibility


class ModuleOp(
    SymbolTable, IsolatedFromAbove, NoTerminator, GraphRegions, AffineScope, name="builtin.module"
):
    """A container of functions, globals and other modules."""

    default_dialect = "builtin"
    sym_name = OptionalAttr(STRING_ATTR)
    sym_visibility = OptionalAttr(STRING_ATTR)
    body_region = NestedRegion("one")
    # What other tools have put in the file's metadata, by group and key. It is printed back.
    external_resources: Mapping[str, Mapping[str, str | bool]] = MappingProxyType({})
    is_implicit = False  # whether the parser has put it around the ops of a file

    def __init__(self, body: Region | None = None, name: str | None = None) -> None:
        super().__init__(body_region=body or Region(Block()), sym_name=name)

    @property
    def body(self) -> Block:
        return self.body_region.entry

    def clone(self, mapping: dict[Value, Value] | None = None) -> Self:
        copy = super().clone(mapping)
        copy.external_resources = self.external_resources
        return copy

    def verify(self) -> None:
        check_visibility(self, self.sym_visibility)
        if self.body.arguments:
            raise self.error("region should have no arguments")
        for key in self.discardable_attributes:
            if "." not in key:
                raise self.error(
                    f"can only contain attributes with dialect-prefixed names, found: '{key}'"
                )


class UnrealizedConversionCastOp(Pure, name="builtin.unrealized_conversion_cast"):
    """Stands for a conversion between types that a later step must remove."""

    inputs = Operands()
    outputs = Results()

    def verify(self) -> None:
        if not self.outputs:
            raise self.error("expected at least one result for cast operation")

    @property
    def views_parts(self) -> bool:
        match self.operand_types, self.result_types:
            case [MemRefType((), ComplexType(part), None) as source], [target]:
                return target is source.replace(element=part)
        return False


class PartsCastOp(UnrealizedConversionCastOp, ViewLike):
    """From the base of a buffer of complex numbers to that of the same memory as floats.

    MLIR has no op for this. Both types have one descriptor, so its lowering cancels the cast.
    """

    def __init__(self, base: Value) -> None:
        type_ = base.type_as(MemRefType)
        assert isinstance(type_.element, ComplexType)
        super().__init__(inputs=[base], outputs=[type_.replace(element=type_.element.element)])
