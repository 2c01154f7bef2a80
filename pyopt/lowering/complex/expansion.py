"""The convert-complex-to-standard pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from pyopt.build.scalars import Scalar
from pyopt.dialects import arith
from pyopt.dialects import complex as cx
from pyopt.ir import (
    F32,
    Builder,
    ComplexType,
    FloatAttr,
    IntegerType,
    Listener,
    Operation,
    Rewriter,
    Type,
    Value,
    bit_width,
    constant_int,
    constant_value,
    is_trivially_dead,
)
from pyopt.lowering.complex import formulas
from pyopt.lowering.complex.formulas import Pair
from pyopt.passes import CompileOptions, register_pass

Formula = Callable[..., Pair | Scalar]

# These neither round twice nor need room above and below, so they serve at any width.
_ARITHMETIC: dict[type[Operation], Formula] = {
    cx.AddOp: formulas.add,
    cx.SubOp: formulas.subtract,
    cx.NegOp: formulas.negate,
    cx.ConjOp: formulas.conjugate,
    cx.EqualOp: formulas.equal,
    cx.NotEqualOp: formulas.unequal,
}
_MOST_SQUARED = 100  # beyond this exponent, a logarithm is as accurate as repeated products


def _power(z: Pair, w: Pair) -> Pair:
    match [constant_value(part.value) for part in w]:
        case [FloatAttr(value=real), FloatAttr(value=0)] if (
            abs(real) <= _MOST_SQUARED and real.is_integer()
        ):
            return formulas.whole_power(z, int(real))
    return formulas.power(z, w)


def _product_without_zeros(z: Pair, w: Pair) -> Pair:
    """A real or an imaginary factor takes half the products, if a zero's sign does not matter."""
    for number, factor in ((z, w), (w, z)):
        match [constant_value(part.value) for part in factor]:
            case [_, FloatAttr(value=0)]:
                return Pair(number.re * factor.re, number.im * factor.re)
            case [FloatAttr(value=0), _]:
                return Pair(number.im * -factor.im, number.re * factor.im)
    return formulas.multiply(z, w)


def _integer_power(z: Pair, exponent: Scalar) -> Pair:
    if (known := constant_int(exponent.value)) is not None and abs(known) <= _MOST_SQUARED:
        return formulas.whole_power(z, known)
    return formulas.power(z, Pair(exponent.cast(arith.SIToFPOp, z.re.value.type), z.re.lift(0)))


_FORMULAS: dict[type[Operation], Formula] = {
    **_ARITHMETIC,
    cx.MulOp: formulas.multiply,
    cx.DivOp: formulas.divide,
    cx.AbsOp: formulas.magnitude,
    cx.AngleOp: formulas.angle,
    cx.SignOp: formulas.sign,
    cx.SqrtOp: formulas.sqrt,
    cx.RsqrtOp: formulas.rsqrt,
    cx.ExpOp: formulas.exp,
    cx.Expm1Op: formulas.expm1,
    cx.LogOp: formulas.log,
    cx.Log1pOp: formulas.log1p,
    cx.SinOp: formulas.sin,
    cx.CosOp: formulas.cos,
    cx.TanOp: formulas.tan,
    cx.TanhOp: formulas.tanh,
    cx.Atan2Op: formulas.atan2,
    cx.PowOp: _power,
    cx.PowiOp: _integer_power,
}


@register_pass("convert-complex-to-standard")
def convert_complex_to_standard(
    root: Operation,
    options: CompileOptions,
    *,
    complex_range: Annotated[
        Literal["improved", "basic", "none"],
        "`improved` divides without overflow on the way; the others by the plain formula",
    ] = "improved",
) -> None:
    """Write complex arithmetic with arith and math, on the real and imaginary parts."""
    table = dict(_FORMULAS)
    if complex_range != "improved":
        table[cx.DivOp] = formulas.divide_directly
    for op in root.walk():
        if isinstance(op, cx.BitcastOp):
            Rewriter.before(op).replace(op, _reinterpreted(Builder.before(op), op))
        elif isinstance(op, cx.MulOp) and "nsz" in op.fastmath.flags:
            _expand(op, _product_without_zeros)
        elif (formula := table.get(type(op))) is not None:
            _expand(op, formula)
    for op in reversed(root.walk()):
        if op.dialect == "complex" and is_trivially_dead(op):
            op.erase()


class _Stamp(Listener):
    """Gives new ops the flags of the op that they stand for."""

    def __init__(self, op: Operation) -> None:
        self._flags = op.attributes.get("fastmath")

    def inserted(self, op: Operation) -> None:
        if self._flags is not None and isinstance(op, arith.HasFastMath):
            op.attributes["fastmath"] = self._flags


def _expand(op: Operation, formula: Formula) -> None:
    b = Rewriter(op.block, op, op.loc, _Stamp(op))
    element = op.operands[0].type_as(ComplexType).element
    is_narrow = bit_width(element) < bit_width(F32) and type(op) not in _ARITHMETIC
    working = F32 if is_narrow else element

    def read(value: Value) -> Pair | Scalar:
        number = Scalar(b, value)
        if not number.is_complex:
            return number
        return Pair(_resized(number.real, working), _resized(number.imag, working))

    outcome = formula(*map(read, op.operands))
    if isinstance(outcome, Pair):
        outcome = _resized(outcome.re, element).with_imag(_resized(outcome.im, element))
    b.replace(op, _resized(outcome, op.result.type).value)


def _resized(number: Scalar, type_: Type) -> Scalar:
    cast = arith.cast_between(number.value.type, type_)
    return number if cast is None else number.cast(cast, type_)


def _reinterpreted(b: Builder, op: cx.BitcastOp) -> Value:
    source, target = Scalar(b, op.operand), op.result.type
    if op.operand.type is target:
        return op.operand
    width = bit_width(target) // 2
    whole, half = IntegerType(2 * width), IntegerType(width)
    if isinstance(target, ComplexType):
        bits = source.cast(arith.BitcastOp, whole)
        real, imaginary = (
            part.cast(arith.TruncIOp, half).cast(arith.BitcastOp, target.element)
            for part in (bits, bits >> width)
        )
        return real.with_imag(imaginary).value
    low, high = (
        part.cast(arith.BitcastOp, half).cast(arith.ExtUIOp, whole)
        for part in (source.real, source.imag)
    )
    return (low | high << width).cast(arith.BitcastOp, target).value
