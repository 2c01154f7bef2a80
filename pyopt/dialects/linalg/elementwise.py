"""The named ops that compute each element of the output from the same element of the inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pyopt.dialects.linalg import scalars
from pyopt.dialects.linalg.named import HasCast, HasStatedMaps, NamedOp, define
from pyopt.dialects.linalg.structured import PARALLEL, element_of, shape_of
from pyopt.ir import AffineMap, Attr, Builder, EnumAttr, Value, enum_of


class ElementwiseKindAttr(EnumAttr):
    mnemonic = "linalg.elementwise_kind"
    cases = tuple(scalars.ARITIES)


class _Pointwise(NamedOp):
    """Every operand has the output's shape, or is a scalar."""

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        rank = len(shape_of(self.operands[-1]))
        each, once = AffineMap.identity(rank), AffineMap.projection(rank, ())
        return [each if shape_of(operand) else once for operand in self.operands]


class FillOp(_Pointwise, name="linalg.fill"):
    """Sets every element to one value."""

    arity = 1

    @property
    def value(self) -> Value:
        return self.operands[0]

    @property
    def output(self) -> Value:
        return self.operands[1]

    def compute(self, b: Builder, *elements: Value) -> Value:
        return elements[0]

    def verify_own_fields(self) -> None:
        super().verify_own_fields()
        if element_of(self.value) is not self.value.type:
            raise self.error("expected op with scalar input")
        if self.value.type is not element_of(self.output):
            raise self.error(
                f"expected fill value type ('{self.value.type}') to match output element type "
                f"('{element_of(self.output)}')"
            )


class CopyOp(_Pointwise, HasCast, name="linalg.copy"):
    """Copies every element, converting it to the output's type."""

    arity = 1

    def compute(self, b: Builder, *elements: Value) -> Value:
        source, target = elements
        return scalars.convert(b, source, target.type, self.cast == "cast_unsigned")


class ElementwiseOp(HasStatedMaps, name="linalg.elementwise"):
    """Applies the function `kind` to each element of inputs that may be transposed or broadcast."""

    kind = Attr(enum_of(ElementwiseKindAttr))

    @property
    def expected_inputs(self) -> int:
        return scalars.ARITIES[self.kind]

    @property
    def default_maps(self) -> Sequence[AffineMap]:
        return [AffineMap.identity(len(shape_of(self.operands[-1])))] * len(self.operands)

    @property
    def iterator_types(self) -> Sequence[str]:
        return [PARALLEL] * len(shape_of(self.operands[-1]))

    def compute(self, b: Builder, *elements: Value) -> Value:
        return scalars.apply(b, self.kind, *elements[:-1])


class _Function(_Pointwise):
    function: ClassVar[str]

    def compute(self, b: Builder, *elements: Value) -> Value:
        return scalars.apply(b, self.function, *elements[:-1])


_FUNCTIONS = {
    "abs": "The absolute value of each element.",
    "add": "The sum of each pair of elements.",
    "ceil": "Each element rounded up.",
    "div": "The signed quotient of each pair of elements.",
    "div_unsigned": "The unsigned quotient of each pair of elements.",
    "erf": "The error function of each element.",
    "exp": "The exponential of each element.",
    "floor": "Each element rounded down.",
    "log": "The natural logarithm of each element.",
    "max": "The signed maximum of each pair of elements.",
    "min": "The signed minimum of each pair of elements.",
    "mul": "The product of each pair of elements.",
    "negf": "Each element negated.",
    "powf": "Each element of the first input to the power of that of the second.",
    "reciprocal": "One over each element.",
    "round": "Each element rounded to the nearest integer, ties away from zero.",
    "rsqrt": "One over the square root of each element.",
    "select": "Each element from the second or the third input, as the first says.",
    "sqrt": "The square root of each element.",
    "square": "Each element times itself.",
    "sub": "The difference of each pair of elements.",
    "tanh": "The hyperbolic tangent of each element.",
}
for _name, _summary in _FUNCTIONS.items():
    _function = _name if _name in scalars.ARITIES else f"{_name}_signed"
    define(_name, _Function, _summary, function=_function, arity=scalars.ARITIES[_function])
