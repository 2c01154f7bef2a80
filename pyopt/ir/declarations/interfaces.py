"""What passes ask of ops in place of their names. Each is a base class with few methods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pyopt.ir.affine_map import AffineMap
from pyopt.ir.attributes.builtin import DictAttr, SymbolRefAttr
from pyopt.ir.attributes.types import FunctionType
from pyopt.ir.builder import Rewriter
from pyopt.ir.declarations.constraints import array_of, instance_of
from pyopt.ir.declarations.fields import Attr, NestedRegion, OptionalAttr
from pyopt.ir.declarations.traits import IsolatedFromAbove, Terminator
from pyopt.ir.graph import BlockArgument, Operation, Value
from pyopt.ir.symbols import Symbol

Flow = tuple[Value, Value]


class ViewLike(Operation):
    """Its first result refers to memory of `view_source`."""

    @property
    def view_source(self) -> Value:
        return self.operands[0]


class IndexedAccess(Operation):
    """Reads or writes a memref at one position: an element, or the vector that starts there."""

    @property
    def accessed_memref(self) -> Value:
        raise NotImplementedError

    @property
    def access(self) -> tuple[AffineMap, Sequence[Value]]:
        """The position, as a map with one result for each dimension, and the map's operands."""
        raise NotImplementedError


class LoadLike(IndexedAccess):
    """Its result is what it reads, unconditionally."""


class StoreLike(IndexedAccess):
    """Writes its first operand, unconditionally."""

    @property
    def stored_value(self) -> Value:
        return self.operands[0]


def stores(op: Operation, value: Value) -> bool:
    """Whether `op` puts `value` itself in memory, which for a memref is not to access it."""
    return isinstance(op, StoreLike) and op.stored_value is value


class Overwrites(Operation):
    """Writes every element of some memrefs, unconditionally."""

    @property
    def overwritten(self) -> Sequence[Value]:
        raise NotImplementedError


class Concurrent(Operation):
    """May run beside other code, so any op of unknown effects may be where its work shows."""

    @property
    def is_concurrent(self) -> bool:
        raise NotImplementedError


class Asynchronous(Concurrent):
    """Is ordered among others of its kind by operands and results that carry no data."""

    def erase_keeping_order(self, rewriter: Rewriter) -> None:
        """Erases the op; whatever waited for it waits for what it waited for."""
        raise NotImplementedError


class ForwardsValues(Operation):
    """Passes values on unchanged: into and out of its regions, to successors, or to results."""

    def flows(self) -> Iterable[Flow]:
        """Each (source, target) such that `target` may take the value of `source`."""
        raise NotImplementedError


class BranchLike(Terminator, ForwardsValues):
    """Jumps to one of its successors."""

    def successor_operands(self, index: int) -> Sequence[Value]:
        raise NotImplementedError

    def set_successor_operands(self, index: int, values: Sequence[Value]) -> None:
        raise NotImplementedError

    def flows(self) -> Iterator[Flow]:
        for index, successor in enumerate(self.successors):
            yield from zip(self.successor_operands(index), successor.arguments, strict=True)

    def verify(self) -> None:
        for index, successor in enumerate(self.successors):
            passed, taken = self.successor_operands(index), successor.arguments
            if len(passed) != len(taken):
                raise self.error(
                    f"branch has {len(passed)} operands for successor #{index}, "
                    f"but target block has {len(taken)}"
                )
            for value, argument in zip(passed, taken, strict=True):
                if value.type is not argument.type:
                    raise self.error(
                        f"type mismatch for bb argument #{argument.index} of successor #{index}"
                    )


class ReturnLike(Terminator):
    """Hands all its operands to the op around it."""


class DestinationStyle(Operation):
    """Writes into its destinations: in place if memrefs, else giving one result for each."""

    @property
    def destination_indices(self) -> Sequence[int]:
        """The operand numbers of the destinations."""
        raise NotImplementedError

    @property
    def destinations(self) -> list[Value]:
        return [self.operands[index] for index in self.destination_indices]


class CallLike(Operation):
    @property
    def called(self) -> SymbolRefAttr | Value:
        raise NotImplementedError

    @property
    def call_arguments(self) -> Sequence[Value]:
        return self.operands


DICTIONARIES = array_of(instance_of(DictAttr))


class FunctionLike(Symbol, IsolatedFromAbove):
    function_type = Attr(instance_of(FunctionType))
    arg_attrs = OptionalAttr(DICTIONARIES)
    res_attrs = OptionalAttr(DICTIONARIES)
    body = NestedRegion()

    @property
    def is_declaration(self) -> bool:
        return not self.body.blocks

    @property
    def arguments(self) -> list[BlockArgument]:
        return self.body.entry.arguments[: len(self.function_type.inputs)]

    def argument_attributes(self, index: int) -> DictAttr:
        return self.arg_attrs[index] if self.arg_attrs else DictAttr(())

    def verify(self) -> None:
        signature = self.function_type
        for what, attrs, types in (
            ("argument", self.arg_attrs, signature.inputs),
            ("result", self.res_attrs, signature.results),
        ):
            if attrs is not None and len(attrs) != len(types):
                raise self.error(f"expects {len(types)} {what} attributes, got {len(attrs)}")
            if any("." not in key for entry in attrs or () for key, _ in entry.entries):
                raise self.error(f"{what}s may only have dialect attributes")
        if self.is_declaration:
            return
        if len(self.arguments) != len(signature.inputs):
            raise self.error(
                f"entry block must have {len(signature.inputs)} arguments "
                "to match function signature"
            )
        for argument, declared in zip(self.arguments, signature.inputs, strict=True):
            if argument.type is not declared:
                raise self.error(
                    f"type of entry block argument #{argument.index}('{argument.type}') must "
                    f"match the type of the corresponding argument in function signature"
                    f"('{declared}')"
                )
