"""Handles to payload ops, and the ops that find, split and join them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Self

from pyopt.ir import (
    BOOL_ATTR,
    I32,
    I64_ATTR,
    STRING_ATTR,
    Attr,
    DialectType,
    DictAttr,
    Flag,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Result,
    Results,
    SameOperandsAndResultType,
    Type,
    Value,
    array_of,
    instance_of,
    numbered_cases,
    of_class,
)

MATCHED_INTERFACES = ("LinalgOp", "TilingInterface", "LoopLikeInterface")


class AnyOpType(DialectType):
    """A handle to any ops."""

    mnemonic = "transform.any_op"


class OperationType(DialectType):
    """A handle to ops of one name."""

    mnemonic = "transform.op"
    op_name: str

    @classmethod
    def from_body(cls, body: str) -> Self:
        if (match := re.fullmatch(r'"([^"\\]*)"', body)) is None:
            raise ValueError("expected the name of an op, in quotes")
        return cls(match[1])

    @property
    def body(self) -> str:
        return f'"{self.op_name}"'


HANDLE = of_class("a handle to ops", AnyOpType, OperationType)


class TransformOp(Operation):
    """A step of a script."""

    @property
    def consumed(self) -> Sequence[Value]:
        """The handles whose ops the step may erase, so that no later step may use them."""
        return ()


class MatchOp(TransformOp, name="transform.structured.match"):
    """The ops in the target, itself included, that pass every given filter."""

    target = Operand(HANDLE)
    ops = OptionalAttr(array_of(STRING_ATTR))
    interface = OptionalAttr(numbered_cases(*MATCHED_INTERFACES, type_=I32))
    op_attrs = OptionalAttr(instance_of(DictAttr))
    filter_result_type = OptionalAttr(instance_of(Type))
    filter_operand_types = OptionalAttr(array_of(instance_of(Type)))
    result = Result(HANDLE)


class MatchNameOp(TransformOp, name="transform.match.operation_name"):
    """Fails unless its op has one of the names."""

    target = Operand(HANDLE)
    op_names = Attr(array_of(STRING_ATTR))


class GetParentOp(TransformOp, name="transform.get_parent_op"):
    """For each op, the nearest op around it that passes the filters."""

    target = Operand(HANDLE)
    isolated_from_above = Flag()
    allow_empty_results = Flag()
    op_name = OptionalAttr(STRING_ATTR)
    deduplicate = Flag()
    nth_parent = Attr(I64_ATTR, default=1)
    result = Result(HANDLE)

    def verify(self) -> None:
        if self.nth_parent < 1:
            raise self.error("attribute 'nth_parent' must be positive")


class GetProducerOfOperandOp(TransformOp, name="transform.get_producer_of_operand"):
    """For each op, the op that defines one of its operands."""

    target = Operand(HANDLE)
    number = Attr(I64_ATTR, "operand_number")
    result = Result(HANDLE)


class GetConsumersOfResultOp(TransformOp, name="transform.get_consumers_of_result"):
    """The ops that use one result of an op."""

    target = Operand(HANDLE)
    number = Attr(I64_ATTR, "result_number")
    result = Result(HANDLE)


class SplitHandleOp(TransformOp, name="transform.split_handle"):
    """A handle for each op of a handle."""

    handle = Operand(HANDLE)
    pass_through_empty_handle = Attr(BOOL_ATTR, default=True)
    fail_on_payload_too_small = Attr(BOOL_ATTR, default=True)
    overflow_result = OptionalAttr(I64_ATTR)
    parts = Results(HANDLE)

    def verify(self) -> None:
        if self.overflow_result is not None and not 0 <= self.overflow_result < len(self.parts):
            raise self.error("overflow_result is not a valid result index")


class MergeHandlesOp(TransformOp, SameOperandsAndResultType, name="transform.merge_handles"):
    """One handle for the ops of several."""

    handles = Operands(HANDLE)
    deduplicate = Flag()
    result = Result(HANDLE)


class CastOp(TransformOp, name="transform.cast"):
    """The same ops, in a handle of another type."""

    input = Operand(HANDLE)
    result = Result(HANDLE)
