"""Bufferizes whole functions: their bodies, their signatures and the calls between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import underlying
from pyopt.dialects import func, memref
from pyopt.ir import ANY_TENSOR, Builder, FunctionType, Operation, Type, Value
from pyopt.ir.carried import without
from pyopt.ir.declarations.structured import yields_of
from pyopt.ir.nesting import defined_values
from pyopt.memory.buffer_types import buffer_type, common_type, with_any_strides
from pyopt.memory.bufferize.calls import CallGraph
from pyopt.memory.bufferize.conversion import Converter, fit_operands
from pyopt.memory.bufferize.empties import eliminate_empty_tensors
from pyopt.memory.bufferize.planning import BufferPlan, plan_buffers
from pyopt.memory.bufferize.preparation import prepare
from pyopt.memory.bufferize.rules import is_tensor
from pyopt.memory.bufferize.settings import Layouts, Settings
from pyopt.passes import CompileOptions, run_pipeline


class Handovers(NamedTuple):
    """Where a buffer that stands for a tensor passes from a function to its caller."""

    received: Sequence[Value]  # results of calls
    returned: dict[func.FuncOp, list[int]]  # result numbers


def insert_copies(root: Operation, settings: Settings) -> BufferPlan:
    """Leaves a program on tensors in which every write can be in place."""
    run_pipeline(root, "convert-elementwise-to-linalg", CompileOptions())
    for call in root.find(func.CallOp):
        has_tensors = any(map(is_tensor, (*call.operands, *call.results)))
        if has_tensors and call.enclosing(func.FuncOp) is None:
            raise call.error("passes tensors outside any function, so it cannot be bufferized")
    for function in root.find(func.FuncOp):
        if any(is_tensor(value) for op in function.walk() for value in (*op.operands, *op.results)):
            prepare(function)
            eliminate_empty_tensors(function)
    return plan_buffers(root, settings)


def bufferize(root: Operation, settings: Settings) -> Handovers:
    plan = insert_copies(root, settings)
    graph, converter = plan.calls, Converter(plan, settings)
    if not settings.crosses_functions:
        for function in graph.callees_first:
            converter.convert_behind_signature(function)
        return Handovers((), {})
    _convert_function_values(root)
    returned = {}
    # Callers come first, so that a function can take the layouts that they have to offer.
    for function in reversed(graph.callees_first):
        calls = converter.calls.get(function, []) if graph.is_internal(function) else []
        is_free = function not in graph.referenced
        layouts = settings.argument_layouts if is_free else "identity-layout-map"
        inputs = _input_types(function, calls, layouts)
        returned[function] = _convert_function(function, inputs, graph, converter)
    for function, calls in converter.calls.items():
        for call in calls:
            _pass_arguments(call, function, graph)
    return Handovers(converter.received, returned)


def _convert_function_values(root: Operation) -> None:
    for op in root.walk():
        for value in defined_values(op):
            if isinstance(value.type, FunctionType):
                value.type = buffer_type(value.type)


def _input_types(function: func.FuncOp, calls: Sequence[Operation], layouts: Layouts) -> list[Type]:
    types = []
    for index, old in enumerate(function.function_type.inputs):
        new = buffer_type(old)
        if isinstance(old, ANY_TENSOR) and layouts == "fully-dynamic-layout-map":
            new = with_any_strides(new)
        elif calls and layouts == "infer-layout-map":
            new = common_type([call.operands[index].type for call in calls])
        types.append(new)
    return types


def _convert_function(
    function: func.FuncOp, inputs: Sequence[Type], graph: CallGraph, converter: Converter
) -> list[int]:
    """Gives the numbers of the results that are new buffers."""
    dropped = graph.contracts[function].returned_in
    old_results = without(function.function_type.results, dropped)
    function.function_type = FunctionType(tuple(inputs), tuple(map(buffer_type, old_results)))
    if function.res_attrs:
        function.res_attrs = tuple(without(function.res_attrs, dropped)) or None
    if not function.is_declaration:
        converter.convert_body(function, inputs)
    for end in yields_of(function):
        end.set_operands(without(end.operands, dropped))
        fit_operands(end, function.function_type.results)
    return [index for index, type_ in enumerate(old_results) if isinstance(type_, ANY_TENSOR)]


def _pass_arguments(call: Operation, callee: func.FuncOp, graph: CallGraph) -> None:
    given, contract = call.operands, graph.contracts[callee]
    fit_operands(call, callee.function_type.inputs)
    for index in contract.written:
        passed = call.operands[index]
        is_copy = underlying(passed) is not underlying(given[index])
        if is_copy and index in contract.returned_in.values():
            Builder.after(call).insert(memref.CopyOp(passed, given[index]))
