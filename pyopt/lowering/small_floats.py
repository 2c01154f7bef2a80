"""Computes with floats of eight bits or fewer, which no target has, by way of f64."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, Any

from pyopt.build.scalars import Scalar
from pyopt.dialects import arith, vector
from pyopt.dialects.math import IsNormalOp
from pyopt.ir import (
    F64,
    I64,
    Attribute,
    Builder,
    DenseElementsAttr,
    Elementwise,
    FloatAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Operation,
    Rewriter,
    Type,
    Value,
    bit_width,
    element_type,
    verify,
    with_element_type,
)
from pyopt.ir.attributes.types import is_small_float
from pyopt.ir.retyping import converter, retype
from pyopt.passes import CompileOptions, register_pass

_FRACTION, _BIAS = F64.format.fraction_bits, F64.format.bias


@register_pass("convert-math-to-apfloat")
@register_pass("convert-arith-to-apfloat")
def expand_small_floats(root: Operation, options: CompileOptions) -> None:
    """Write arithmetic on floats of 8 bits or fewer with f64 and integers, and no library."""
    for op in root.walk():
        computes = isinstance(op, Elementwise | vector.ReductionOp | vector.PrintOp)
        types = map(element_type, (*op.operand_types, *op.result_types))
        only_moves = isinstance(op, arith.SelectOp | arith.BitcastOp)
        if computes and not only_moves and any(map(is_small_float, types)):
            _expand(op, Rewriter.before(op))


@register_pass("arith-emulate-unsupported-floats")
def emulate_unsupported_floats(
    root: Operation,
    options: CompileOptions,
    *,
    source_types: Annotated[tuple[str, ...], "accepted; f16 and bf16 are always emulated"] = (),
    target_type: Annotated[str, "accepted; results are rounded as if from exact ones"] = "f32",
) -> None:
    """The same as --convert-arith-to-apfloat."""
    expand_small_floats(root, options)


@register_pass("lower-small-floats")
def lower_small_floats(root: Operation, options: CompileOptions) -> None:
    """Hold each float of 8 bits or fewer as the integer with its bits."""
    expand_small_floats(root, options)
    retype(root, converter(_as_bits))
    verify(root)  # an op that is left may need a float


def _as_bits(attribute: Attribute, convert: Callable[[Any], Any]) -> Attribute | None:
    match attribute:
        case FloatType() if is_small_float(attribute):
            return IntegerType(attribute.width)
        case FloatAttr(type_, bits) if is_small_float(type_):
            return IntegerAttr(convert(type_), bits)
        case DenseElementsAttr(type_, data) if is_small_float(type_.element):
            stored = map(attribute.element_at, range(len(data)))
            return DenseElementsAttr.of(convert(type_), map(convert, stored))
        case DenseElementsAttr():
            return attribute
    return None


def _expand(op: Operation, r: Rewriter) -> None:
    if isinstance(op, arith.TruncFOp) and op.roundingmode not in (None, "to_nearest_even"):
        raise op.error(f"can round to '{op.result.type}' only to the nearest")
    operands = [_decoded(r, v) if is_small_float(element_type(v.type)) else v for v in op.operands]
    types = [
        with_element_type(t, F64) if is_small_float(element_type(t)) else t for t in op.result_types
    ]
    results: list[Value]
    if isinstance(op, arith.ExtFOp | arith.TruncFOp):
        cast = arith.cast_between(operands[0].type, types[0])
        results = [r.value(cast(operands[0], types[0])) if cast else operands[0]]
    elif isinstance(
        op, arith.FPToSIOp | arith.FPToUIOp
    ):  # which saturate, as MLIR's emulation does
        is_signed, width = isinstance(op, arith.FPToSIOp), bit_width(element_type(types[0]))
        limit = math.ldexp(1, min(width - is_signed, _BIAS))
        number = (
            Scalar(r, operands[0]).maximum(-limit * is_signed).minimum(math.nextafter(limit, 0))
        )
        results = [number.cast(type(op), types[0]).value]
    elif isinstance(op, IsNormalOp):
        size, source = abs(Scalar(r, operands[0])), element_type(op.operand.type)
        assert isinstance(source, FloatType)
        results = [((size >= _least_normal(source)) & (size < math.inf)).value]
    else:
        results = list(r.insert(op.recreate(operands, types)).results)
    pairs = zip(results, op.result_types, strict=True)
    r.replace(op, [v if v.type is type_ else _encoded(Scalar(r, v), type_) for v, type_ in pairs])


def _least_normal(type_: FloatType) -> float:
    return math.ldexp(1, type_.format.signed - type_.format.bias)


def _largest_bits(type_: FloatType) -> int:
    return max(filter(type_.format.is_finite, range(type_.format.magnitude_mask + 1)))


def _cast(number: Scalar, cls: type[arith.CastOp], element: Type) -> Scalar:
    return number.cast(cls, with_element_type(number.value.type, element))


def _decoded(b: Builder, value: Value) -> Value:
    type_ = element_type(value.type)
    assert isinstance(type_, FloatType)
    format_, raw = type_.format, _cast(Scalar(b, value), arith.BitcastOp, IntegerType(type_.width))
    bits = _cast(raw, arith.ExtUIOp, I64)
    size, fraction_bits = bits & format_.magnitude_mask, format_.fraction_bits
    rebiased = (size << _FRACTION - fraction_bits) + (_BIAS - format_.bias << _FRACTION)
    number = _cast(rebiased, arith.BitcastOp, F64)
    if format_.signed:
        subnormal = _cast(size, arith.SIToFPOp, F64) * (_least_normal(type_) / 2**fraction_bits)
        number = (size < 1 << fraction_bits).select(subnormal, number)
    beyond = _largest_bits(type_) + 1
    number = (size >= beyond).select(math.nan, number)
    if format_.nan == "ieee":
        number = (size == beyond).select(math.inf, number)
    number = (bits > format_.magnitude_mask).select(-number, number)
    if format_.nan == "negative_zero":
        number = (bits == format_.magnitude_mask + 1).select(math.nan, number)
    return number.value


def _encoded(number: Scalar, target: Type) -> Value:
    """Rounds to the nearest, as `FloatFormat.encode` does."""
    type_ = element_type(target)
    assert isinstance(type_, FloatType)
    format_, size = type_.format, abs(number)
    wide, dropped = _cast(size, arith.BitcastOp, I64), _FRACTION - format_.fraction_bits
    is_odd = (wide >> dropped) & 1 if format_.fraction_bits else wide.lift(1)
    rounded = (wide + is_odd + (1 << dropped - 1) - 1) >> dropped
    bits = (rounded - (_BIAS - format_.bias << format_.fraction_bits)).maximum(0)
    if format_.signed:
        units = size.minimum(_least_normal(type_)) * (
            2**format_.fraction_bits / _least_normal(type_)
        )
        subnormal = _cast(units.math("roundeven"), arith.FPToSIOp, I64)
        bits = (size < _least_normal(type_)).select(subnormal, bits)
    bits = (bits > _largest_bits(type_)).select(format_.encode(math.inf), bits)
    bits = (number != number).select(format_.encode(math.nan), bits)
    if format_.signed:
        is_negative = _cast(number, arith.BitcastOp, I64) < 0
        is_negative = is_negative & (bits != 0) if format_.nan == "negative_zero" else is_negative
        bits = is_negative.select(bits | format_.magnitude_mask + 1, bits)
    return _cast(
        _cast(bits, arith.TruncIOp, IntegerType(type_.width)), arith.BitcastOp, type_
    ).value
