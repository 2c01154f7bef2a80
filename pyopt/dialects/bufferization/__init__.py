"""The bufferization dialect: the ops that stand between tensors and memrefs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.ir import (
    ALLOCATE,
    ANY_ATTR,
    ANY_MEMREF,
    ANY_TENSOR,
    INDEX,
    MEMREF_OF_ANY_RANK,
    READ,
    TENSOR_OF_ANY_RANK,
    WRITE,
    DestinationStyle,
    Effect,
    Flag,
    NoEffect,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    OptionalOperand,
    OptionalResult,
    Result,
    ShapedType,
    TensorType,
    Type,
    Value,
    element_type,
    of_class,
    shapes_are_compatible,
)


class AllocTensorOp(Operation, name="bufferization.alloc_tensor"):
    """A tensor that gets a buffer of its own, undefined or filled with a copy."""

    dynamic_sizes = Operands(INDEX)
    copy = OptionalOperand(TENSOR_OF_ANY_RANK)
    size_hint = OptionalOperand(INDEX)
    memory_space = OptionalAttr(ANY_ATTR)
    result = Result(TENSOR_OF_ANY_RANK)

    def __init__(
        self, type_: Type, dynamic_sizes: Iterable[Value] = (), copy: Value | None = None
    ) -> None:
        super().__init__(dynamic_sizes=dynamic_sizes, copy=copy, result=type_)

    def effects(self) -> Sequence[Effect]:
        return (Effect(ALLOCATE, self.result),)

    def verify(self) -> None:
        type_ = self.result.type
        if self.copy is not None:
            if self.dynamic_sizes:
                raise self.error("dynamic sizes not needed when copying a tensor")
            if self.copy.type is not type_:
                raise self.error("expected that `copy` and return type match")
        elif not isinstance(type_, TensorType):
            raise self.error("expected a ranked result")
        elif len(self.dynamic_sizes) != len(type_.dynamic_dims):
            raise self.error(f"expected {len(type_.dynamic_dims)} dynamic sizes")


class CloneOp(Operation, name="bufferization.clone"):
    """A new buffer with the contents of another."""

    input = Operand(MEMREF_OF_ANY_RANK, READ)
    result = Result(MEMREF_OF_ANY_RANK, ALLOCATE, WRITE)

    def __init__(self, input_: Value, type_: Type | None = None) -> None:
        super().__init__(input=input_, result=type_ or input_.type)


class MaterializeInDestinationOp(DestinationStyle, name="bufferization.materialize_in_destination"):
    """Puts a tensor into the buffer of a given tensor or memref."""

    source = Operand(TENSOR_OF_ANY_RANK)
    dest = Operand(of_class("tensor or memref", *ANY_TENSOR, *ANY_MEMREF))
    restrict = Flag()
    writable = Flag()
    output = OptionalResult(TENSOR_OF_ANY_RANK)

    def __init__(self, source: Value, dest: Value) -> None:
        is_buffer = isinstance(dest.type, ANY_MEMREF)
        output = None if is_buffer else dest.type
        super().__init__(source=source, dest=dest, writable=is_buffer, output=output)

    @property
    def destination_indices(self) -> Sequence[int]:
        return (1,)

    def effects(self) -> Sequence[Effect]:
        return () if self.results else (Effect(WRITE, self.dest),)

    def verify(self) -> None:
        is_buffer = isinstance(self.dest.type, ANY_MEMREF)
        if self.result_types != (() if is_buffer else (self.dest.type,)):
            raise self.error("expects a result of the type of 'dest' exactly if that is a tensor")
        if self.restrict and not is_buffer:
            raise self.error("'restrict' is valid only for memref destinations")
        if self.writable != is_buffer:
            raise self.error("'writable' must be specified if and only if 'dest' is a memref")
        _check_same_contents(self, self.source.type, self.dest.type, may_be_cast=True)


class ToTensorOp(Operation, name="bufferization.to_tensor"):
    """The contents of a memref as a tensor."""

    buffer = Operand(MEMREF_OF_ANY_RANK, READ)
    restrict = Flag()
    writable = Flag()
    result = Result(TENSOR_OF_ANY_RANK)

    def __init__(self, buffer: Value, type_: Type, restrict: bool = False) -> None:
        super().__init__(buffer=buffer, restrict=restrict, result=type_)

    def verify(self) -> None:
        _check_same_contents(self, self.buffer.type, self.result.type)


class ToBufferOp(NoEffect, name="bufferization.to_buffer"):
    """A memref that holds a tensor."""

    tensor = Operand(TENSOR_OF_ANY_RANK)
    read_only = Flag()
    result = Result(MEMREF_OF_ANY_RANK)

    def __init__(self, tensor: Value, type_: Type, read_only: bool = False) -> None:
        super().__init__(tensor=tensor, read_only=read_only, result=type_)

    def verify(self) -> None:
        _check_same_contents(self, self.tensor.type, self.result.type)


def _check_same_contents(op: Operation, a: Type, b: Type, may_be_cast: bool = False) -> None:
    if element_type(a) is not element_type(b):
        raise op.error(f"requires '{a}' and '{b}' to have the same element type")
    if isinstance(a, ShapedType) and isinstance(b, ShapedType):
        matches = shapes_are_compatible(a.shape, b.shape) if may_be_cast else a.shape == b.shape
    else:
        matches = isinstance(a, ShapedType) == isinstance(b, ShapedType)
    if not matches:
        raise op.error(f"requires '{a}' and '{b}' to have the same shape")
