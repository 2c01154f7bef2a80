"""The enzyme dialect: requests for derivatives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from pyopt.dialects.enzyme.signature import (
    ACTIVE,
    CONSTANT,
    DUPLICATED,
    ActivityAttr,
    Mode,
    Request,
    holds_floats,
    is_returned,
    widened,
)
from pyopt.dialects.func import FuncOp, find_function
from pyopt.ir import (
    BOOL_ATTR,
    I64_ATTR,
    SYMBOL_NAME,
    Attr,
    Flow,
    ForwardsValues,
    Operand,
    Operands,
    Pure,
    Result,
    Results,
    SameOperandsAndResultType,
    Symbols,
    SymbolUser,
    Value,
    array_of,
    enum_of,
)

__all__ = [
    "ACTIVE",
    "CONSTANT",
    "DUPLICATED",
    "ActivityAttr",
    "AutoDiffOp",
    "DifferentiateOp",
    "ForwardDiffOp",
    "IgnoreDerivativesOp",
    "Mode",
    "Request",
    "call_derivative",
    "holds_floats",
    "is_returned",
    "widened",
]

_ACTIVITIES = array_of(enum_of(ActivityAttr))


class DifferentiateOp(SymbolUser):
    """Calls a derivative of the function `fn`."""

    mode: ClassVar[Mode]
    fn = Attr(SYMBOL_NAME)
    inputs = Operands()
    activity = Attr(_ACTIVITIES)
    ret_activity = Attr(_ACTIVITIES)
    width = Attr(I64_ATTR, default=1, stored=False)
    strong_zero = Attr(BOOL_ATTR, default=False, stored=False)
    outputs = Results()

    @property
    def request(self) -> Request:
        return Request(self.mode, self.activity, self.ret_activity, self.width, self.strong_zero)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        function = find_function(self, self.fn, symbols)
        try:
            expected = self.request.derivative_type(function.function_type)
        except ValueError as why:
            raise self.error(str(why)).with_note(function.loc, "function defined here") from None
        if (self.operand_types, self.result_types) != (expected.inputs, expected.results):
            error = self.error(f"must have the type '{expected}' for these activities")
            raise error.with_note(self.loc, _LAYOUTS[self.mode])


_LAYOUTS = {
    "reverse": "it takes each argument with its shadow after it, then the seeds; "
    "it gives the primal results, then the gradients",
    "forward": "it takes each argument with its tangent after it, and gives each result likewise",
}


class AutoDiffOp(DifferentiateOp, name="enzyme.autodiff"):
    """Calls the reverse-mode derivative of a function."""

    mode = "reverse"
    atomic_add = Attr(BOOL_ATTR, default=False, stored=False)

    @property
    def request(self) -> Request:
        return super().request._replace(atomic_add=self.atomic_add)


class ForwardDiffOp(DifferentiateOp, name="enzyme.fwddiff"):
    """Calls the forward-mode derivative of a function."""

    mode = "forward"


def call_derivative(function: FuncOp, request: Request, inputs: Sequence[Value]) -> DifferentiateOp:
    cls = AutoDiffOp if request.mode == "reverse" else ForwardDiffOp
    return cls.build(
        fn=function.sym_name,
        inputs=inputs,
        outputs=request.derivative_type(function.function_type).results,
        activity=request.activity,
        ret_activity=request.ret_activity,
        width=request.width,
        strong_zero=request.strong_zero,
    )


class IgnoreDerivativesOp(
    ForwardsValues, SameOperandsAndResultType, Pure, name="enzyme.ignore_derivatives"
):
    """Its operand, with a derivative of zero."""

    input = Operand()
    output = Result()

    def __init__(self, value: Value) -> None:
        super().__init__(input=value, output=value.type)

    def flows(self) -> Iterable[Flow]:
        return [(self.input, self.output)]
