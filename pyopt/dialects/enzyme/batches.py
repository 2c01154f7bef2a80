"""The enzyme ops on tensors whose leading dimensions count items."""

from __future__ import annotations

from pyopt.dialects.func import find_function
from pyopt.ir import (
    I64_ARRAY,
    I64_ATTR,
    SYMBOL_NAME,
    TENSOR,
    Attr,
    Operand,
    Operands,
    Operation,
    Pure,
    Result,
    Results,
    Shape,
    ShapedType,
    Symbols,
    SymbolUser,
    TensorType,
    Type,
    UnrankedType,
)


def item_shape(type_: Type) -> Shape:
    return type_.shape if isinstance(type_, TensorType) else ()


def batched(op: Operation, shape: Shape, item: Type) -> Type:
    """The type that holds an `item` at each position of `shape`."""
    if isinstance(item, TensorType):
        return item.replace(shape=(*shape, *item.shape))
    if isinstance(item, ShapedType | UnrankedType) or min(filter(None, shape), default=0) < 0:
        raise op.error(f"cannot make a batch of '{item}'; it takes scalars and ranked tensors")
    return TensorType(shape, item)


class BatchOp(SymbolUser, name="enzyme.batch"):
    """Calls a function on each item of its operands, and stacks the results."""

    fn = Attr(SYMBOL_NAME)
    inputs = Operands(TENSOR)
    batch_shape = Attr(I64_ARRAY)
    outputs = Results(TENSOR)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        signature = find_function(self, self.fn, symbols).function_type
        for what, found, items in (
            ("operands", self.operand_types, signature.inputs),
            ("results", self.result_types, signature.results),
        ):
            expected = tuple(batched(self, self.batch_shape, item) for item in items)
            if found != expected:
                raise self.error(f"expects {what} of the types ({', '.join(map(str, expected))})")


class BroadcastOp(Pure, name="enzyme.broadcast"):
    """Its operand, at each position of `shape`."""

    input = Operand()
    shape = Attr(I64_ARRAY)
    result = Result(TENSOR)

    def verify(self) -> None:
        if self.result.type is not (expected := batched(self, self.shape, self.input.type)):
            raise self.error(f"expects a result of type '{expected}'")


class ConcatOp(Pure, name="enzyme.concat"):
    """Its operands, stacked along a new first dimension."""

    inputs = Operands()
    result = Result(TENSOR)

    def verify(self) -> None:
        if len(set(self.operand_types)) != 1:
            raise self.error("expects one or more operands, all of one type")
        expected = batched(self, (len(self.inputs),), self.inputs[0].type)
        if self.result.type is not expected:
            raise self.error(f"expects a result of type '{expected}'")


class ExtractOp(Pure, name="enzyme.extract"):
    """One item along the first dimension."""

    input = Operand(TENSOR)
    index = Attr(I64_ATTR)
    result = Result()

    def verify(self) -> None:
        leading = item_shape(self.input.type)[:1]
        if not leading or self.input.type is not batched(self, leading, self.result.type):
            raise self.error("expects its result to be its operand less the first dimension")
        if self.index < 0 or (leading[0] is not None and self.index >= leading[0]):
            raise self.error(f"has the index {self.index}, which is out of bounds")
