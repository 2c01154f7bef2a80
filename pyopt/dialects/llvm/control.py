"""Branches and calls."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import cf
from pyopt.dialects.llvm.attributes import (
    CALLING_CONVENTION,
    HasAliasHints,
    HasFastMath,
    HasParameterAttributes,
    Keywords,
    TailCallAttr,
)
from pyopt.dialects.llvm.symbols import FuncOp, LinkedSymbol
from pyopt.dialects.llvm.types import POINTER, VALUE, PrototypeType
from pyopt.ir import (
    ANY_ATTR,
    I32_ARRAY,
    STRING_ATTR,
    SYMBOL_NAME,
    Attr,
    Flag,
    Operands,
    Operation,
    OptionalAttr,
    OptionalResult,
    Symbols,
    SymbolUser,
    Terminator,
    Value,
    instance_of,
)


class BranchOp(cf.Jump, name="llvm.br"):
    """Jumps to a block."""

    loop_annotation = OptionalAttr(ANY_ATTR)


class CondBranchOp(cf.ConditionalJump, name="llvm.cond_br"):
    """Jumps to one of two blocks."""

    loop_annotation = OptionalAttr(ANY_ATTR)


class SwitchOp(cf.MultiwayJump, name="llvm.switch"):
    """Jumps to the block of the case that equals an integer, or else to a default."""


class UnreachableOp(Terminator, name="llvm.unreachable"):
    """Marks a place that control never reaches."""


class Invocation(HasParameterAttributes, HasFastMath):
    inputs = Operands(VALUE)
    bundle_operands = Operands(VALUE)
    op_bundle_sizes = Attr(I32_ARRAY, default=())
    output = OptionalResult(VALUE)

    @property
    def arguments(self) -> Sequence[Value]:
        return self.inputs

    def verify(self) -> None:
        for attrs, values in ((self.arg_attrs, self.arguments), (self.res_attrs, self.results)):
            if attrs is not None and len(attrs) != len(values):
                raise self.error("needs one dictionary of attributes for each argument or result")


class CallOp(Invocation, HasAliasHints, SymbolUser, name="llvm.call"):
    """Calls `callee`, or else the address that is its first operand."""

    callee = OptionalAttr(SYMBOL_NAME)
    var_callee_type = OptionalAttr(instance_of(PrototypeType))
    convention = Attr(CALLING_CONVENTION, "CConv", default="ccc")
    tail = Attr(Keywords.of(TailCallAttr), "TailCallKind", default="none")
    no_inline = Flag()

    @property
    def arguments(self) -> Sequence[Value]:
        return self.inputs[self.callee is None :]

    @property
    def prototype(self) -> PrototypeType:
        types = tuple(value.type for value in self.arguments)
        return self.var_callee_type or PrototypeType(types, self.result_types)

    def verify_signature(self) -> None:
        if self.callee is None and not (self.inputs and POINTER.accepts(self.inputs[0].type)):
            raise self.error("must have either a `callee` attribute or a pointer to call")
        prototype, types = self.prototype, tuple(value.type for value in self.arguments)
        fixed = types[: len(prototype.inputs)] if prototype.is_variadic else types
        if (fixed, self.result_types) != (prototype.inputs, prototype.results):
            raise self.error(f"has operands or results that do not fit '{prototype}'")

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        if self.callee is None:
            return
        callee = symbols.lookup(self, self.callee)
        if not isinstance(callee, LinkedSymbol) or callee.name == "llvm.mlir.global":
            raise self.error(f"'{self.callee}' does not reference a valid LLVM function")
        if not isinstance(callee, FuncOp) or callee.prototype is self.prototype:
            return
        if callee.prototype.is_variadic and self.var_callee_type is None:
            raise self.error(f"calls a variadic function, and needs 'vararg({callee.prototype})'")
        raise self.error(f"calls @{self.callee} as '{self.prototype}', not '{callee.prototype}'")


class CallIntrinsicOp(Invocation, name="llvm.call_intrinsic"):
    """Calls any intrinsic of LLVM by its name."""

    intrin = Attr(STRING_ATTR)

    def verify_signature(self) -> None:
        if not self.intrin.startswith("llvm."):
            raise self.error("intrinsic name must start with 'llvm.'")


class InlineAsmOp(Operation, name="llvm.inline_asm"):
    """Assembly text, with the constraints on its operands."""

    inputs = Operands(VALUE)
    asm_string = Attr(STRING_ATTR)
    constraints = Attr(STRING_ATTR)
    has_side_effects = Flag()
    is_align_stack = Flag()
    asm_dialect = Attr(Keywords.numbered("att intel"), default="att", stored=False)
    operand_attrs = OptionalAttr(ANY_ATTR)
    output = OptionalResult()
