"""The derivatives of one module. Each is made once, when it is first asked for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import is_memref, underlying
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.dropped import check_duplicated_values
from pyopt.autodiff.cleanup.finish import finish
from pyopt.autodiff.context import SplitDerivative
from pyopt.autodiff.marks import inherit_undone_request, lower_ignore_derivatives
from pyopt.autodiff.overlap_versions import can_be_tested, choose_between, with_noalias
from pyopt.autodiff.overlaps import Hazards, check_shadows_apart, guard_overlaps
from pyopt.autodiff.prepare.borrowing import Borrowers
from pyopt.autodiff.prepare.halves import WideVersions
from pyopt.autodiff.sweeps.frames import repeated_with_frame
from pyopt.autodiff.sweeps.functions import Derivative
from pyopt.autodiff.width.variance import NeedsCopies
from pyopt.autodiff.width.widening import MOST_COPIES, widen
from pyopt.dialects import enzyme, func, memref
from pyopt.dialects.enzyme import Request
from pyopt.ir import (
    ANY_MEMREF,
    INDEX,
    UNIT,
    Builder,
    Diagnostic,
    DictAttr,
    FunctionType,
    Operation,
    Rewriter,
    SymbolTable,
    TensorType,
    Value,
    VectorType,
    handling_diagnostics,
    number_attr,
    remark,
)
from pyopt.ir.diagnostics import report
from pyopt.lowering.producers import lower_producer_ops
from pyopt.passes import CompileOptions
from pyopt.passes.marks.inactivity import unfence
from pyopt.passes.marks.pins import unpin_requests
from pyopt.syntax import parse_module


class _Draft(NamedTuple):
    function: func.FuncOp
    hazards: Hazards
    tape_cost: float
    remarks: list[Diagnostic]


class ModuleLibrary:
    def __init__(self, module: SymbolTable, options: CompileOptions) -> None:
        unfence(module)
        unpin_requests(module, "before enzyme")
        lower_producer_ops(module, options)
        self.callees = Callees(module)
        self.borrowers = Borrowers(self.callees)
        self.wide_versions = WideVersions(self.callees)
        self.options = options
        self.created: list[func.FuncOp] = []
        self._module = module
        self._derivatives: dict[tuple[func.FuncOp, Request, bool], func.FuncOp] = {}
        self._tangents: dict[tuple[func.FuncOp, Request], func.FuncOp] = {}
        self._splits: dict[tuple[func.FuncOp, Request, frozenset[int]], SplitDerivative] = {}
        self._shadows: dict[tuple[memref.GlobalOp, int, enzyme.Mode | None], str] = {}
        self._drafts: dict[func.FuncOp, _Draft] = {}
        self._helpers: dict[str, str] = {}
        self._expanding: list[Operation] = []

    def expand(self, root: Operation) -> None:
        """Replaces the enzyme ops under `root`. Those in the function that one names go first."""
        for op in root.walk():
            if op.parent is None or op.enclosing(SymbolTable) is not self._module:
                continue
            if isinstance(op, enzyme.IgnoreDerivativesOp):
                lower_ignore_derivatives(op)
            elif isinstance(op, enzyme.DifferentiateOp):
                if op in self._expanding:
                    raise op.error("asks for the derivative of a function that leads back to it")
                self._expanding.append(op)
                primal = self.callees.function(op.fn, op)
                derivative = self.derivative(primal, op.request, op)
                if not _is_on_a_gpu(op):
                    self.guard(Builder.before(op), op.operands, primal, op.request, derivative)
                self._expanding.pop()
                call = func.CallOp(derivative.sym_name, op.operands, op.result_types)
                Rewriter.before(op).replace(op, call)

    def derivative(self, primal: func.FuncOp, request: Request, user: Operation) -> func.FuncOp:
        check_duplicated_values(primal, request, user)
        # Arguments that are only read may overlap though marked noalias, but their shadows change.
        overlaps = request.mode == "reverse" and _passes_a_buffer_twice(user)
        key = primal, request, overlaps and primal.arg_attrs is not None
        if key not in self._derivatives:
            draft = self._draft(primal, request, user, () if overlaps else primal.arg_attrs)
            function, remarks = draft.function, draft.remarks
            if draft.tape_cost and not _is_on_a_gpu(user) and can_be_tested(primal, self.callees):
                lean = self._draft(primal, request, user, with_noalias(primal))
                if lean.tape_cost < draft.tape_cost:
                    function, remarks = self._chooser(lean.function, draft.function), lean.remarks
                else:
                    self._remove(lean.function)
            for diagnostic in remarks:
                report(diagnostic)
            self._derivatives[key], self._drafts[function] = function, draft
        return self._derivatives[key]

    def _draft(
        self,
        primal: func.FuncOp,
        request: Request,
        user: Operation,
        argument_attributes: tuple[DictAttr, ...] | None,
    ) -> _Draft:
        if request.width > MOST_COPIES:
            draft = self._built(
                primal, request._replace(width=1), request.width, user, argument_attributes
            )
            try:
                type_ = request.derivative_type(primal.function_type)
                widen(draft.function, type_, request.width, self)
            except NeedsCopies:
                self._remove(draft.function)
            else:
                return draft
        return self._built(primal, request, request.width, user, argument_attributes)

    def _built(
        self,
        primal: func.FuncOp,
        request: Request,
        width: int,
        user: Operation,
        argument_attributes: tuple[DictAttr, ...] | None,
    ) -> _Draft:
        """`width` is for its name."""
        is_forward, remarks = request.mode == "forward", list[Diagnostic]()
        prefix = "fwddiffe" if is_forward else "diffe"
        function = self._copy(primal, request._replace(width=width), prefix, user)
        function.arg_attrs = argument_attributes or None
        self._retire_shadows_used_by(primal)
        with handling_diagnostics(remarks.append):
            derivative = Derivative(function, request, self, is_callee=False)
            (derivative.forward if is_forward else derivative.reverse)()
            finish(function, derivative.context)
        return _Draft(function, derivative.hazards, derivative.context.tape_cost, remarks)

    def _chooser(self, apart: func.FuncOp, overlapping: func.FuncOp) -> func.FuncOp:
        chooser = func.FuncOp(f"either_{overlapping.sym_name}", apart.function_type, private=True)
        chooser.arg_attrs = overlapping.arg_attrs
        self._add(chooser, apart)
        choose_between(chooser, apart, overlapping, self)
        if self.options.remarks:
            remark(chooser.loc, "arguments that overlap get a version with more tape")
        return chooser

    def guard(
        self,
        b: Builder,
        operands: Sequence[Value],
        primal: func.FuncOp,
        request: Request,
        derivative: func.FuncOp,
    ) -> None:
        """Refuses, now or at run time, the operands on which `derivative` would be wrong."""
        draft = self._drafts[derivative]
        check_shadows_apart(b.loc, operands, request, draft.function)
        guard_overlaps(b, operands, primal, request, draft.hazards, self)

    def _retire_shadows_used_by(self, primal: func.FuncOp) -> None:
        """To a higher derivative, the shadow globals of a lower one are primal memory."""
        functions = (primal, *self.callees.reachable(primal))
        used = {use.global_name for f in functions for use in f.find(memref.GetGlobalOp)}
        if not used.isdisjoint(self._shadows.values()):
            self._shadows, self._tangents, self._splits = {}, {}, {}

    def tangent_of(self, callee: func.FuncOp, request: Request) -> str:
        if (callee, request) not in self._tangents:
            function = self._copy(callee, request, "tangent_", callee)
            self._tangents[callee, request] = function
            derivative = Derivative(function, request, self, is_callee=True)
            derivative.forward()
            finish(function, derivative.context)
        return self._tangents[callee, request].sym_name

    def split(
        self, callee: func.FuncOp, request: Request, lasting: frozenset[int]
    ) -> SplitDerivative:
        """`lasting` are the positions of the memrefs that do not change until the reverse."""
        if (key := (callee, request, lasting)) not in self._splits:
            forward = self._copy(callee, request, "augmented_", callee)
            reverse = func.FuncOp(f"reverse_{callee.sym_name}", FunctionType((), ()), private=True)
            self._add(reverse, callee)
            names = forward.sym_name, reverse.sym_name
            if is_recursive := self.callees.is_recursive(self.borrowers.original(callee)):
                repeated = repeated_with_frame(request, lasting)
                self._splits[key] = SplitDerivative(*names, repeated, [INDEX], takes_stack=True)
            derivative = Derivative(forward, request, self, is_callee=True)
            repeated, kept = derivative.split(reverse, lasting, is_recursive)
            takes_stack = derivative.context.stack is not None
            self._splits[key] = SplitDerivative(*names, repeated, kept, takes_stack)
            for half in (forward, reverse):
                finish(half, derivative.context)
                self.callees.settle(half)
        return self._splits[key]

    def _copy(
        self, primal: func.FuncOp, request: Request, prefix: str, user: Operation
    ) -> func.FuncOp:
        for function in self.callees.unsettled(primal):
            self.expand(function)
        for function in self.callees.unsettled(primal):  # with the derivatives that it now calls
            self.expand(function)
            self.callees.settle(function)
        name = f"{prefix}{request.width if request.width > 1 else ''}{primal.sym_name}"
        function = func.FuncOp(name, primal.function_type, private=True)
        function.arg_attrs = primal.arg_attrs
        if self.callees.has_own_rule(primal, request.mode):
            b = Builder(function.body.entry, loc=user.loc)
            call = func.CallOp(primal.sym_name, function.arguments, primal.function_type.results)
            b.insert(func.ReturnOp(b.insert(call).results))
        else:
            inherit_undone_request(primal, function)
            function.body.blocks.clear()
            for block in primal.body.clone().blocks:
                function.body.add(block)
        self._add(function, primal)
        return function

    def _add(self, function: func.FuncOp, origin: Operation) -> None:
        function.loc = origin.loc
        self.callees.symbols.add(self._module, function)
        self.created.append(function)

    def _remove(self, function: func.FuncOp) -> None:
        del self.callees.symbols.table(self._module)[function.sym_name]
        self.created.remove(function)
        function.erase()

    def shadow_global(self, primal: memref.GlobalOp, lane: int, mode: enzyme.Mode) -> str:
        # Nothing clears that of a constant: reverse mode only adds to it, and forward mode reads 0.
        key = primal, lane, mode if primal.constant else None
        if key not in self._shadows:
            type_ = primal.type
            is_number = not isinstance(type_.element, (*ANY_MEMREF, VectorType))
            zeros = number_attr(TensorType(type_.shape, type_.element), 0) if is_number else UNIT
            shadow = memref.GlobalOp(
                f"d_{primal.sym_name}", type_, zeros, alignment=primal.alignment
            )
            shadow.loc = primal.loc
            self.callees.symbols.add(self._module, shadow, primal.next)
            self._shadows[key] = shadow.sym_name
        return self._shadows[key]

    def helper(self, source: str) -> str:
        """The name of the function that `source` defines."""
        if source not in self._helpers:
            (function,) = parse_module(source).find(func.FuncOp)
            self.callees.symbols.add(self._module, function.detach())
            self._helpers[source] = function.sym_name
        return self._helpers[source]


def _is_on_a_gpu(op: Operation) -> bool:
    """There no test for overlap is made."""
    return any(around.dialect == "gpu" for around in op.ancestors())


def _passes_a_buffer_twice(op: Operation) -> bool:
    buffers = [underlying(value) for value in op.operands if is_memref(value)]
    return len(set(buffers)) < len(buffers)
