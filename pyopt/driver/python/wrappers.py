"""Writes a function that converts values, calls another, and frees what it has allocated."""

from __future__ import annotations

import math
import typing
from collections.abc import Iterable, Sequence

from pyopt.analysis.memory.aliasing import underlying
from pyopt.build.accesses import load, store
from pyopt.build.buffers import can_view
from pyopt.build.control import for_each
from pyopt.build.scalars import Element, Natural, Scalar
from pyopt.build.values import placeholder, tensor_of, typed_sizes
from pyopt.dialects import arith, bufferization, cf, func, memref, tensor
from pyopt.dialects.arrays import cast_to, sizes_for
from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.python.native.errors import BoundsError
from pyopt.driver.python.native.parameters import alignment_of
from pyopt.driver.python.values import plain
from pyopt.ir import (
    I1,
    UNIT,
    Builder,
    ComplexType,
    DictAttr,
    FunctionType,
    MemRefType,
    Mixed,
    ShapedType,
    Symbols,
    TensorType,
    Type,
    Value,
    element_type,
)

NOALIAS = DictAttr((("llvm.noalias", UNIT),))


class Wrapper:
    """A private function of `module`. Its parameters are added one by one."""

    def __init__(self, module: ModuleOp, name: str, model: func.FuncOp) -> None:
        self.function = func.FuncOp(name, FunctionType((), ()), private=True)
        self.function.loc = model.loc
        Symbols().add(module, self.function)
        self.b = Builder(self.function.body.entry, loc=model.loc)
        self._attributes: list[DictAttr] = []
        self._owned: dict[Value, None] = {}
        self.unsigned: set[Value] = set()  # parameters, whose types have no sign

    def parameter(self, type_: Type, name: str | None, attributes: DictAttr | None = None) -> Value:
        value = self.function.body.entry.add_argument(type_)
        value.name = name
        self._attributes.append(attributes or DictAttr(()))
        return value

    def inherit(self, model: func.FuncOp, position: int, type_: Type | None = None) -> Value:
        """A parameter like one of `model`. Under another type it promises nothing."""
        old = model.arguments[position]
        is_same = type_ in (None, old.type)
        attributes = model.argument_attributes(position) if is_same else None
        return self.parameter(type_ or old.type, old.name, attributes)

    def finish(self, results: Sequence[Value]) -> func.FuncOp:
        """Each memref that it returns is new, contiguous and apart from the others."""
        given = [self._released(v) if isinstance(v.type, MemRefType) else v for v in results]
        for buffer in self._owned:
            self.b.insert(memref.DeallocOp(buffer))
        self.b.insert(func.ReturnOp(given))
        inputs = tuple(value.type for value in self.function.body.entry.arguments)
        self.function.function_type = FunctionType(inputs, tuple(value.type for value in given))
        self.function.arg_attrs = tuple(self._attributes)
        return self.function

    def _released(self, buffer: Value) -> Value:
        if underlying(buffer) not in self._owned or buffer.type is not plain(buffer.type):
            buffer = self.copy(buffer, plain(buffer.type))
        del self._owned[underlying(buffer)]
        return buffer

    def own(self, values: Iterable[Value]) -> list[Value]:
        """The memrefs among them are freed at the end, unless they are returned."""
        values = list(values)
        self._owned |= {value: None for value in values if isinstance(value.type, MemRefType)}
        return values

    # Calls

    def operands(
        self, callee: func.FuncOp, values: Sequence[Value], copied: Iterable[int] = ()
    ) -> list[Value]:
        """`values` as `callee` takes them, with copies at the positions in `copied`."""
        operands, copied = [], set(copied)
        for value, wanted in zip(values, callee.arguments, strict=False):
            alignment = alignment_of(callee, wanted.index)
            operand = self.converted(value, wanted.type)
            needs_copy = wanted.index in copied and underlying(operand) not in self._owned
            if isinstance(wanted.type, MemRefType) and (
                needs_copy or self._alignment(operand) % alignment
            ):
                operand = self.copy(operand, wanted.type, alignment)
            operands.append(operand)
        return operands

    def _alignment(self, value: Value) -> int:
        for argument, attributes in zip(self.b.block.arguments, self._attributes, strict=True):
            if value is argument:
                return getattr(attributes.get("llvm.align"), "value", 1)
        return 1

    def call(self, callee: func.FuncOp, operands: Sequence[Value]) -> Sequence[Value]:
        op = func.CallOp(callee.sym_name, operands, callee.function_type.results)
        return self.b.insert(op).results

    # Buffers

    def allocate(self, sizes: Sequence[Mixed], type_: MemRefType, alignment: int = 1) -> Value:
        b, dense = self.b, plain(type_)
        sizes = sizes_for(b, type_, sizes)
        own = dense if can_view(dense, type_) else type_
        dynamic = [size for size in sizes if isinstance(size, Value)]
        symbols = [] if own is dense else _free_strides(b, sizes, type_)
        op = memref.AllocOp(own, dynamic, symbols, alignment if alignment > 1 else None)
        return cast_to(b, self.own([b.value(op)])[0], type_)

    def zeros(self, sizes: Sequence[Mixed], type_: MemRefType, alignment: int = 1) -> Value:
        buffer = self.allocate(sizes, type_, alignment)
        clear(self.b, buffer)
        return buffer

    def sizes(self, value: Value) -> list[Mixed]:
        return typed_sizes(value, self.b) if isinstance(value.type, ShapedType) else []

    def copy(self, value: Value, type_: MemRefType, alignment: int = 1) -> Value:
        buffer = self.allocate(self.sizes(value), type_, alignment)
        underlying(buffer).name = value.name
        self.assign(buffer, value)
        return buffer

    def assign(self, buffer: Value, value: Value) -> None:
        """From a number, a tensor or a memref of the same sizes."""
        b, element = self.b, element_type(buffer.type)
        is_unsigned = underlying(value) in self.unsigned
        if not isinstance(value.type, ShapedType):
            store(b, as_number(b, value, element, is_unsigned), buffer)
        elif isinstance(value.type, TensorType) and value.type.element is element:
            source = cast_to(b, value, TensorType(plain(buffer.type).shape, element))
            b.insert(bufferization.MaterializeInDestinationOp(source, buffer))
        elif value.type.element is element:
            b.insert(memref.CopyOp(value, buffer))
        else:
            if isinstance(value.type, TensorType):
                value = self.copy(value, plain(value.type))
            box = for_each(b, self.sizes(value))
            number = as_number(box.b, load(box.b, value, *box.counters), element, is_unsigned)
            store(box.b, number, buffer, *box.counters)

    def require_sizes(self, value: Value, sizes: Sequence[Mixed], message: str) -> None:
        """Fails as sizes that disagree do. Raises TypeError if the ranks differ."""
        if len(found := self.sizes(value)) != len(sizes):
            raise TypeError(message)
        for pair in zip(found, sizes, strict=True):
            if pair[0] != pair[1]:
                if all(isinstance(size, int) for size in pair):
                    raise BoundsError(message)
                ours, theirs = (Natural.of(self.b, size) for size in pair)
                test = self.b.insert(cf.AssertOp((ours == theirs).value, message))
                test.attributes[cf.OUT_OF_BOUNDS] = UNIT

    # Conversions

    def converted(self, value: Value, type_: Type) -> Value:
        """Between numbers, tensors and memrefs. A flat memref takes on any rank."""
        b = self.b
        if value.type is type_:
            return value
        if not isinstance(type_, ShapedType):
            is_unsigned = value in self.unsigned
            if isinstance(value.type, ShapedType):
                first = [arith.index_value(b, 0)] * value.type.rank
                read = tensor.ExtractOp if isinstance(value.type, TensorType) else memref.LoadOp
                value = b.value(read(value, first))
            return as_number(b, value, type_, is_unsigned)
        if not isinstance(type_, MemRefType):
            return tensor_of(b, self.converted(value, plain(type_)))
        if plain(value.type).rank != type_.rank:
            value = self._unflattened(value, type_)
        if isinstance(value.type, MemRefType) and can_view(value.type, type_):
            return cast_to(b, value, type_)
        return self.copy(value, type_)

    def flattened(self, buffer: Value) -> Value:
        dense = self.converted(buffer, plain(buffer.type))
        if not (rank := plain(buffer.type).rank):
            return self.b.value(memref.ExpandShapeOp(dense, (), [1]))
        return self.b.value(memref.CollapseShapeOp(dense, (tuple(range(rank)),)))

    def _unflattened(self, flat: Value, type_: MemRefType) -> Value:
        b, flat = self.b, self.converted(flat, MemRefType((None,), type_.element))
        count, known = Natural.of(b, *self.sizes(flat)), math.prod(filter(None, type_.shape))
        if not type_.dynamic_dims:
            flat = cast_to(b, flat, MemRefType((known,), type_.element))
        if not type_.rank:
            return b.value(memref.CollapseShapeOp(flat, ()))
        sizes = [(count // known).value if size is None else size for size in type_.shape]
        return b.value(memref.ExpandShapeOp(flat, (tuple(range(type_.rank)),), sizes))


def clear(b: Builder, buffer: Value) -> None:
    zero = placeholder(b, element_type(buffer.type))
    box = for_each(b, typed_sizes(buffer, b))
    store(box.b, zero, buffer, *box.counters)


def as_number(b: Builder, number: Value, type_: Type, is_unsigned: bool = False) -> Value:
    if cast := arith.cast_between(number.type, type_, is_unsigned=is_unsigned or number.type is I1):
        return b.value(cast(number, type_))
    if isinstance(type_, ComplexType) and not isinstance(number.type, ComplexType):
        number = as_number(b, number, type_.element, is_unsigned)
    if isinstance(number.type, ComplexType) and not isinstance(type_, ComplexType):
        raise TypeError(f"expected a real number, not one of type '{number.type}'")
    return (
        number
        if number.type is type_
        else Scalar(b, number).to(typing.cast(Element, str(type_))).value
    )


def _free_strides(b: Builder, sizes: Sequence[Mixed], type_: MemRefType) -> list[Value]:
    """An offset and strides for those that a layout leaves open, such that no elements meet."""
    layout = type_.strided_layout
    assert layout is not None
    counts = [Natural.of(b, size).maximum(1) for size in sizes]
    offset, extent, strides = Natural.of(b, 0), Natural.of(b, 1), []
    for count, stride in zip(counts, layout.strides, strict=True):
        extent += (count - 1) * abs(stride or 0)
        offset += (count - 1) * max(-(stride or 0), 0)
    for count, stride in zip(counts, layout.strides, strict=True):
        if stride is None:
            strides.append(extent.value)
            extent *= count
    return [offset.value] * (layout.offset is None) + strides
