"""What all parts of one function's differentiation share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.bits import BITS_ADVICE
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.finiteness import Finiteness
from pyopt.autodiff.marks import derivative_flags
from pyopt.autodiff.prepare.borrowing import Borrowers
from pyopt.autodiff.prepare.halves import WideVersions
from pyopt.autodiff.tape.stacks import STACK_TYPES, Stack
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import Mode, Request, holds_floats
from pyopt.ir import Attribute, CompileError, Operation, Type, Value
from pyopt.passes import CompileOptions
from pyopt.passes.marks.inactivity import INACTIVE


class SplitDerivative(NamedTuple):
    """The two halves of a callee's reverse-mode derivative.

    The reverse takes the seeds, then some operands of the forward half, then all that is `kept`.
    """

    forward: str
    reverse: str
    repeated: Sequence[int]  # the positions of those operands
    kept: Sequence[Type]  # the last results of the forward half
    takes_stack: bool  # whether the forward half does, as its last operands


class Derivatives(Protocol):
    """The module's other derivatives, each made when it is first asked for."""

    borrowers: Borrowers
    callees: Callees
    options: CompileOptions
    wide_versions: WideVersions

    def derivative(self, primal: func.FuncOp, request: Request, user: Operation) -> func.FuncOp: ...
    def tangent_of(self, callee: func.FuncOp, request: Request) -> str: ...
    def split(
        self, callee: func.FuncOp, request: Request, lasting: frozenset[int]
    ) -> SplitDerivative: ...
    def shadow_global(self, primal: memref.GlobalOp, lane: int, mode: Mode) -> str: ...
    def helper(self, source: str) -> str: ...


class AugmentedCall(NamedTuple):
    """A call of a forward half, with the call that it was."""

    call: func.CallOp
    reverse: str
    handed_over: Sequence[Value]  # to the reverse half
    own_stack: Stack | None  # to be freed after that
    attributes: Mapping[str, Attribute]
    arguments: Sequence[Value]
    results: Sequence[Value]

    @contextmanager
    def as_it_was(self) -> Iterator[None]:
        """For an analysis of the primal code."""
        call = self.call
        arguments, attributes, results = call.arguments, call.attributes, call.results
        call.arguments, call.attributes = self.arguments, dict(self.attributes)
        call.results = results[: len(self.results)]
        try:
            yield
        finally:
            call.arguments, call.attributes, call.results = arguments, attributes, results

    def take_back(self) -> None:
        call = self.call
        call.arguments, call.attributes = self.arguments, dict(self.attributes)
        call.erase_results(range(len(self.results), len(call.results)))


# For each result of a loop, its derivative by each input.
Slopes = dict[Value, dict[Value, Value]]


class Context:
    """`tangents` has one dictionary for each lane. In reverse mode they hold only shadows."""

    def __init__(
        self,
        function: func.FuncOp,
        request: Request,
        activity: Activity,
        library: Derivatives,
        is_callee: bool,
    ) -> None:
        self.function = function
        self.request = request
        self.activity = activity
        self.finiteness = Finiteness(function, activity, is_callee)
        self.library = library
        self.callees = library.callees
        self.tangents: list[dict[Value, Value]] = [{} for _ in range(request.width)]
        self.augmented: dict[Operation, AugmentedCall] = {}
        self.slopes: Slopes = {}
        self.has_run: dict[Value, Value] = {}  # for each such input that its loop may not load
        self.is_callee = is_callee
        self.is_recursive = False
        self.stack: Stack | None = None  # that which a callee is given
        self.lasting: list[Value] = []  # the arguments that stay as they are until the reverse
        self.tape_cost = 0.0
        # The arguments whose final contents the caller does not need.
        pairs = zip(function.arguments, request.activity, strict=True)
        self.expendable = [argument for argument, kind in pairs if kind == "enzyme_dupnoneed"]
        flagged = [
            derivative_flags(op)
            for op in function.walk()
            if "fastmath" in op.schema.inherent and any(map(holds_floats, op.result_types))
        ]
        self._common_flags = frozenset.intersection(*flagged) if flagged else frozenset()

    def given_stack(self) -> Stack:
        """Has the callee take one from its caller."""
        entry = self.function.body.entry
        self.stack = self.stack or Stack(*map(entry.add_argument, STACK_TYPES))
        return self.stack

    def flags(self, op: Operation) -> frozenset[str]:
        """For the derivative of `op`: its own fast-math flags, or those that all ops have."""
        return derivative_flags(op) | self._common_flags

    def adopt(self, mapping: Mapping[Value, Value]) -> None:
        """Treats copies of primal values as their originals."""
        self.activity.extend(mapping)
        self.finiteness.extend(mapping)
        for old, new in mapping.items():
            if old in self.slopes:
                slopes = self.slopes[old].items()
                self.slopes[new] = {mapping.get(x, x): mapping[slope] for x, slope in slopes}
        for known in (*self.tangents, self.has_run):
            for old, new in mapping.items():
                if old in known:
                    known[new] = mapping.get(known[old], known[old])


def no_derivative(op: Operation) -> CompileError:
    advice = BITS_ADVICE if "bitcast" in op.name else "there is no rule for it"
    return op.error(
        f"cannot be differentiated: {advice}. Move it to a function with a derivative of its own, "
        f"or mark it '{INACTIVE}' if its derivative is zero"
    )
