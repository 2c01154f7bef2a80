"""Scalars and vectors with Python's operators, so that a formula reads as one.

No instruction has a fast-math flag: each step must round as it is written.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.conversions import from_bits, to_bits
from pyopt.backend.llvm.values import Val, constant
from pyopt.ir import F32, F64
from pyopt.ir.attributes.floats import FloatFormat


class Lanes:
    def __init__(self, code: Code, value: Val) -> None:
        self.code = code
        self.value = value

    @property
    def format(self) -> FloatFormat:
        return (F32 if self.value.width == 32 else F64).format

    def holding(self, value: Val) -> Lanes:
        return Lanes(self.code, value)

    def _operand(self, other: Lanes | float) -> Val:
        return other.value if isinstance(other, Lanes) else constant(self.value.type, other)

    def _binary(self, opcode: str, other: Lanes | float) -> Lanes:
        opcode = "f" * self.value.is_float + opcode
        return self.holding(self.code.binary(opcode, self.value, self._operand(other)))

    def __add__(self, other: Lanes | float) -> Lanes:
        return self._binary("add", other)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self._binary("sub", other)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return self._binary("mul", other)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return self._binary("div", other)

    def __lshift__(self, count: int) -> Lanes:
        return self._binary("shl", count)

    def __rshift__(self, count: int) -> Lanes:
        return self._binary("lshr", count)

    def __and__(self, other: Lanes | int) -> Lanes:
        return self._binary("and", other)

    def __or__(self, other: Lanes | int) -> Lanes:
        return self._binary("or", other)

    def __xor__(self, other: Lanes | int) -> Lanes:
        return self._binary("xor", other)

    def __abs__(self) -> Lanes:
        return self.holding(self.code.intrinsic("fabs", self.value))

    def __neg__(self) -> Lanes:
        return self * -1

    def sqrt(self) -> Lanes:
        return self.holding(self.code.intrinsic("sqrt", self.value))

    def with_sign_of(self, other: Lanes) -> Lanes:
        return self.holding(self.code.intrinsic("copysign", self.value, other.value))

    def head(self, bits: int = 0) -> Lanes:
        """Only so many leading bits, by default half of them: products of heads are exact."""
        precision = self.format.fraction_bits + 1
        return (self.bits & -(1 << precision - (bits or precision // 2))).as_float

    def like(self, number: float) -> Lanes:
        return self.holding(self._operand(number))

    def times_plus(self, factor: Lanes | float, addend: Lanes | float) -> Lanes:
        """Fused where the target can."""
        operands = self.value, self._operand(factor), self._operand(addend)
        return self.holding(self.code.intrinsic("fmuladd", *operands))

    def compare(self, predicate: str, other: Lanes | float) -> Val:
        return self.code.compare(predicate, self.value, self._operand(other))

    def unless(self, condition: Val, other: Lanes | float) -> Lanes:
        return self.holding(self.code.select(condition, self._operand(other), self.value))

    def at_most(self, bound: float) -> Lanes:
        """A NaN stays."""
        return self.unless(self.compare("ogt", bound), bound)

    def at_least(self, bound: float) -> Lanes:
        return self.unless(self.compare("olt", bound), bound)

    def converted(self, element: str) -> Lanes:
        opcode = "fpext" if element == "double" else "fptrunc"
        return self.holding(self.code.cast(opcode, self.value, element))

    @property
    def bits(self) -> Lanes:
        return self.holding(to_bits(self.code, self.value))

    @property
    def as_float(self) -> Lanes:
        return self.holding(from_bits(self.code, self.value))

    @property
    def rounder(self) -> float:
        """Adding it rounds a small number to a whole one, which then fills the lowest bits."""
        return 1.5 * 2.0**self.format.fraction_bits

    def polynomial(self, coefficients: Sequence[float]) -> Lanes:
        """By Estrin's scheme, whose chain of dependent steps is short."""
        terms, power = [self.like(coefficient) for coefficient in coefficients], self
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            paired = [high.times_plus(power, low) for low, high in pairs]
            terms = paired + terms[2 * len(paired) :]
            if len(terms) > 1:
                power = power * power
        return terms[0]

    def odd_polynomial(self, table: Mapping[str, Sequence[float]]) -> Lanes:
        """x + x^3 P(x^2)"""
        square = self * self
        return square.polynomial(table[self.value.element]).times_plus(square * self, self)
