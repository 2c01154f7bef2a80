"""The enzyme dialect: requests for derivatives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, ClassVar

from pyopt.dialects.enzyme import atomics, batches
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
    ANY_MEMREF,
    BOOL_ATTR,
    I64_ATTR,
    SYMBOL_NAME,
    Attr,
    FloatType,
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
    TensorType,
    Value,
    array_of,
    element_type,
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
    "JacobianOp",
    "Mode",
    "Request",
    "atomics",
    "batches",
    "call_derivative",
    "holds_floats",
    "is_returned",
    "widened",
]

_ACTIVITIES = array_of(enum_of(ActivityAttr))


class _AsksForDerivative(SymbolUser):
    fn = Attr(SYMBOL_NAME)
    inputs = Operands()
    activity = Attr(_ACTIVITIES)
    ret_activity = Attr(_ACTIVITIES)
    width = Attr(I64_ATTR, default=1, stored=False)
    strong_zero = Attr(BOOL_ATTR, default=False, stored=False)
    outputs = Results()


class DifferentiateOp(_AsksForDerivative):
    """Calls a derivative of the function `fn`."""

    mode: ClassVar[Mode]

    @property
    def request(self) -> Request:
        return Request(self.mode, self.activity, self.ret_activity, self.width, self.strong_zero)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        function: Any = symbols.lookup(self, self.fn)
        if function is None or function.name != "llvm.func":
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


class JacobianOp(_AsksForDerivative, name="enzyme.jacobian"):
    """For each active result and each active argument, all their slopes."""

    @property
    def rows(self) -> list[int]:
        return [at for at, kind in enumerate(self.ret_activity) if kind not in CONSTANT]

    @property
    def columns(self) -> list[int]:
        return [at for at, kind in enumerate(self.activity) if kind not in CONSTANT]

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        signature = find_function(self, self.fn, symbols).function_type
        inputs, results = signature.inputs, signature.results
        counts = len(self.activity), len(self.ret_activity), self.width
        if self.operand_types != inputs or counts != (len(inputs), len(results), 1):
            raise self.error("expects the function's arguments, an activity for each, and no width")
        active = [*(results[at] for at in self.rows), *(inputs[at] for at in self.columns)]
        if any(isinstance(type_, ANY_MEMREF) for type_ in (*inputs, *results)):
            raise self.error("takes tensors and no memrefs, since it runs the function many times")
        if not all(isinstance(element_type(type_), FloatType) for type_ in active):
            raise self.error("expects each active argument and result to be real")
        expected = []
        for row, column in product(active[: len(self.rows)], active[len(self.rows) :]):
            if element_type(row) is not element_type(column):
                raise self.error("expects all active arguments and results to have one float type")
            is_array = isinstance(row, TensorType) or isinstance(column, TensorType)
            block = batches.batched(self, batches.item_shape(row), column)
            expected.append(block if is_array else column)
        if self.result_types != tuple(expected):
            raise self.error(f"expects results of the types ({', '.join(map(str, expected))})")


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
