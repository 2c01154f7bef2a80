"""The intrinsics that have ops of their own. `llvm.call_intrinsic` reaches all the others."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar

from pyopt.dialects.llvm.attributes import HasAliasHints, HasFastMath, HasParameterAttributes
from pyopt.dialects.llvm.families import declare
from pyopt.dialects.llvm.types import FLOATS, INTEGERS, POINTERS, ROW, VALUE
from pyopt.ir import (
    ANY_ATTR,
    BOOL_LIKE,
    I1,
    I32_ARRAY,
    I32_ATTR,
    STRING_ATTR,
    Attr,
    IntegerAttr,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Pure,
    Result,
    Type,
    Value,
    VectorType,
    array_of,
    element_type,
    instance_of,
)

PREFIX = "llvm.intr."
# In one signature, a capital stands for one type.
_LETTERS: dict[str, Callable[[Type], bool]] = {
    **dict.fromkeys("fF", FLOATS.accepts),
    **dict.fromkeys("iI", INTEGERS.accepts),
    **dict.fromkeys("vV", ROW.accepts),
    "p": POINTERS.accepts,
    "b": BOOL_LIKE.accepts,
    "*": VALUE.accepts,
}
_NAMES_IN_LLVM = {"vastart": "va_start", "vaend": "va_end", "vacopy": "va_copy"}


class Intrinsic(Operation):
    """`signatures` has a letter for each operand and result, and `|` between alternatives."""

    opcode: ClassVar[str]
    signatures: ClassVar[str]
    immediates: ClassVar[tuple[str, ...]] = ()  # the attributes that are its last arguments
    inputs = Operands()

    @property
    def name_in_llvm(self) -> str:
        return _NAMES_IN_LLVM.get(self.opcode, self.opcode)

    def verify_signature(self) -> None:
        if not any(map(self._has_signature, self.signatures.split("|"))):
            raise self.error("has operands or results that this intrinsic does not take")

    def _has_signature(self, signature: str) -> bool:
        inputs, outputs = signature.split(":")
        if (len(inputs), len(outputs)) != (len(self.operands), len(self.results)):
            return False
        chosen: dict[str, Type] = {}
        typed = zip(inputs + outputs, (*self.operand_types, *self.result_types), strict=True)
        return all(
            _LETTERS[letter](type_)
            and (not letter.isupper() or chosen.setdefault(letter, type_) is type_)
            for letter, type_ in typed
        )


class MathIntrinsic(Intrinsic, Pure):
    """Written as a call, `(%x) : (f32) -> f32`."""


class GenericIntrinsic(Intrinsic):
    """Has only the generic form."""


class PointerIntrinsic(Intrinsic):
    """Acts on one pointer."""


class MaskedIntrinsic(Intrinsic):
    alignment = Attr(I32_ATTR)


def _declare(
    names: str, signatures: str, *bases: type[Operation], immediates: tuple[str, ...] = ()
) -> None:
    fields: dict[str, Any] = {key: Attr(instance_of(IntegerAttr)) for key in immediates}
    if not signatures.endswith(":"):
        fields["result"] = Result()
    declare(names, *bases, prefix=PREFIX, signatures=signatures, immediates=immediates, **fields)


_FLOAT_MATH = MathIntrinsic, HasFastMath
_declare("fabs sqrt exp exp2 exp10 log log2 log10 sin cos tan asin acos atan", "F:F", *_FLOAT_MATH)
_declare("sinh cosh tanh floor ceil trunc round roundeven rint nearbyint", "F:F", *_FLOAT_MATH)
_declare("pow atan2 copysign maxnum minnum maximum minimum", "FF:F", *_FLOAT_MATH)
_declare("fma fmuladd", "FFF:F", *_FLOAT_MATH)
_declare("powi ldexp", "Fi:F", *_FLOAT_MATH)
_declare("frexp sincos", "f:*", *_FLOAT_MATH)
_declare("lround llround lrint llrint", "f:i", MathIntrinsic)
_declare("ctpop bswap bitreverse", "I:I", MathIntrinsic)
_declare("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat", "II:I", MathIntrinsic)
_declare("sshl.sat ushl.sat", "II:I", MathIntrinsic)
_declare("scmp ucmp", "II:i", MathIntrinsic)
_declare("fshl fshr", "III:I", MathIntrinsic)
for _kind in ("fmax", "fmin", "fmaximum", "fminimum"):
    _declare(f"vector.reduce.{_kind}", "v:f", *_FLOAT_MATH)

_PURE = GenericIntrinsic, Pure
for _kind in ("add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin"):
    _declare(f"vector.reduce.{_kind}", "v:i", *_PURE)
for _kind in ("sadd", "uadd", "ssub", "usub", "smul", "umul"):
    _declare(f"{_kind}.with.overflow", "II:*", *_PURE)
_declare("vector.reduce.fadd vector.reduce.fmul", "Fv:F", *_PURE, HasFastMath)
_declare("abs", "I:I", *_PURE, immediates=("is_int_min_poison",))
_declare("ctlz cttz", "I:I", *_PURE, immediates=("is_zero_poison",))
_declare("is.fpclass", "f:b", *_PURE, immediates=("bit",))
_declare("is.constant", "*:b", *_PURE)
_declare("threadlocal.address", "p:p", GenericIntrinsic)
_declare("prefetch", "p:", GenericIntrinsic, immediates=("rw", "hint", "cache"))

_BULK = GenericIntrinsic, HasParameterAttributes, HasAliasHints
_declare("memcpy memmove", "ppi:", *_BULK, immediates=("isVolatile",))
_declare("memset", "pii:", *_BULK, immediates=("isVolatile",))
_declare("masked.expandload", "pbV:V", GenericIntrinsic, HasParameterAttributes)
_declare("masked.compressstore", "vpb:", GenericIntrinsic, HasParameterAttributes)
_declare("masked.load masked.gather", "pbV:V|pb:v", MaskedIntrinsic)
_declare("masked.store masked.scatter", "vpb:", MaskedIntrinsic)
_declare("lifetime.start lifetime.end stackrestore vastart vaend", "p:", PointerIntrinsic)
_declare("vacopy", "pp:", Intrinsic)
_declare("trap debugtrap", ":", Intrinsic)


class StackSaveOp(Intrinsic, name="llvm.intr.stacksave"):
    """The state of the stack, for `llvm.intr.stackrestore`."""

    opcode, signatures = "stacksave", ":p"
    result = Result()


class ExpectOp(Intrinsic, Pure, name="llvm.intr.expect"):
    """Its first operand, which is likely to equal the second."""

    opcode, signatures = "expect", "II:I"
    result = Result()


class MatrixTransposeOp(Intrinsic, Pure, name="llvm.intr.matrix.transpose"):
    """The transpose of a matrix that lies in a vector."""

    opcode, signatures, immediates = "matrix.transpose", "V:V", ("rows", "columns")
    rows = Attr(I32_ATTR)
    columns = Attr(I32_ATTR)
    result = Result()

    def verify_signature(self) -> None:
        _check_matrix(self, self.result, self.rows, self.columns)


class MatrixMultiplyOp(Intrinsic, Pure, name="llvm.intr.matrix.multiply"):
    """The product of two matrices that lie in vectors."""

    opcode, signatures = "matrix.multiply", "vv:v"
    immediates = ("lhs_rows", "lhs_columns", "rhs_columns")
    lhs_rows = Attr(I32_ATTR)
    lhs_columns = Attr(I32_ATTR)
    rhs_columns = Attr(I32_ATTR)
    result = Result()

    def verify_signature(self) -> None:
        _check_matrix(self, self.inputs[0], self.lhs_rows, self.lhs_columns)
        _check_matrix(self, self.inputs[1], self.lhs_columns, self.rhs_columns)
        _check_matrix(self, self.result, self.lhs_rows, self.rhs_columns)


def _check_matrix(op: Operation, matrix: Value, rows: int, columns: int) -> None:
    element = element_type(op.result.type)
    if min(rows, columns) < 1 or matrix.type is not VectorType((rows * columns,), element):
        raise op.error(f"expects a {rows} by {columns} matrix of {element}, not '{matrix.type}'")


class Remark(Operation):
    """Tells an optimizer or a debugger something, and may be left out."""


class AssumeOp(Remark, name="llvm.intr.assume"):
    """Promises that a condition holds, and what its bundles say."""

    condition = Operand(I1)
    bundle_operands = Operands(VALUE)
    op_bundle_sizes = Attr(I32_ARRAY, default=())
    op_bundle_tags = OptionalAttr(array_of(STRING_ATTR))

    @property
    def bundles(self) -> list[tuple[str, list[Value]]]:
        values = iter(self.bundle_operands)
        sizes = zip(self.op_bundle_tags or (), self.op_bundle_sizes, strict=True)
        return [(tag, list(islice(values, size))) for tag, size in sizes]

    def verify_signature(self) -> None:
        sizes, tags = self.op_bundle_sizes, self.op_bundle_tags or ()
        is_divided = min(sizes, default=0) >= 0 and sum(sizes) == len(self.bundle_operands)
        if not is_divided or len(sizes) != len(tags):
            raise self.error("needs a tag and a size for each of its bundles")


class ScopeDeclarationOp(Remark, name="llvm.intr.experimental.noalias.scope.decl"):
    """Marks where a `restrict` pointer starts to hold."""

    scope = Attr(ANY_ATTR)


class LabelOp(Remark, name="llvm.intr.dbg.label"):
    """Marks the place of a label of the source."""

    label = Attr(ANY_ATTR)


class VariableRemark(Remark):
    value = Operand(VALUE)
    variable = Attr(ANY_ATTR, "varInfo")
    expression = OptionalAttr(ANY_ATTR, "locationExpr")


declare("dbg.declare dbg.value", VariableRemark, prefix=PREFIX)
