"""Which values have a derivative: those that depend on an active input and affect an active output.

Both properties are reachability in the flow graph.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.flow_graph import FlowGraph, Node, inputs_of, touched
from pyopt.autodiff.analysis.raw_memory import RAW_MEMORY
from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import func
from pyopt.dialects.enzyme import CONSTANT, Request, holds_floats
from pyopt.ir import FREE, WRITE, CompileError, Operation, Value
from pyopt.ir.nesting import nested_ops


def is_meeting(op: Operation) -> bool:
    """Threads of a kernel must meet at it in the reverse too, whatever passes through it."""
    return op.name in ("gpu.barrier", "gpu.all_reduce")


class Activity:
    """The active values of a function, given which of its arguments and results are.

    A memref is active if it needs a shadow, as a constant argument does that serves as a work
    array. With `is_callee`, the caller sees the mutable globals.
    """

    def __init__(
        self, function: func.FuncOp, request: Request, callees: Callees, is_callee: bool
    ) -> None:
        self._callees = callees
        self.graph = graph = FlowGraph(function, callees)
        inputs = _chosen(function.arguments, request.activity)
        outputs = _chosen(function.body.entry.terminator.operands, request.ret_activity)
        # A callee's derivative takes all globals for active.
        calls = function.find(func.CallOp)
        sharers = [c for c in calls if is_callee or callees.is_differentiated(c, request.mode)]
        shared = [name for call in sharers for name in callees.float_globals(call)]
        shared += [*graph.mutable_globals, RAW_MEMORY] if is_callee else []
        memory: list[Node] = [*shared, *filter(is_memref, (*inputs, *outputs))]
        self._visible = set(map(graph.find, memory))
        arguments = filter(is_memref, function.arguments)
        self._shadowless = graph.classes_of_only(graph.inactive_memrefs, [*memory, *arguments])
        forward = ((source, target) for source, target, _ in graph.edges)
        backward = ((target, source) for source, target, _ in graph.edges)
        self._varied = graph.reach([*inputs, *memory], forward, self._shadowless)
        self._useful = graph.reach([*outputs, *memory], backward)
        needed = (self._varied & self._useful & graph.float_nodes()) | self._visible
        names = dict.fromkeys([*callees.float_globals(function), *graph.mutable_globals])
        needed |= self._varied & self._useful & set(map(graph.find, names))
        for value in graph.inactive_memrefs:
            if graph.find(value) in needed:
                raise CompileError(
                    value.loc,
                    "this memref comes from an inactive op and has no shadow, but is mixed with "
                    "active memory; copy it to a buffer that active code allocates",
                )
        self.written_globals = [name for name in names if graph.find(name) in needed]
        candidates = (v for v in graph.values if is_memref(v) or holds_floats(v.type))
        nodes: list[Node] = [*candidates, *names]
        self._values = {v for v in nodes if graph.find(v) in needed}

    def __contains__(self, node: Node) -> bool:
        return node in self._values

    def is_varied(self, node: Node) -> bool:
        """Whether it depends on an active input."""
        return self.graph.find(node) in self._varied

    def is_useful(self, node: Node) -> bool:
        """Whether it affects an active output."""
        return self.graph.find(node) in self._useful

    def is_visible(self, memory: Node) -> bool:
        """Whether other functions see its shadow."""
        return self.graph.find(memory) in self._visible

    def writers(self, memory: Node) -> list[Operation]:
        """The ops that may store a varied value in it."""
        return [e.op for e in self.graph.edges_into(memory) if self.is_varied(e.source)]

    def readers(self, memory: Node) -> list[Operation]:
        """The ops that may load a useful value from it."""
        return [e.op for e in self.graph.edges_from(memory) if self.is_useful(e.target)]

    def is_active(self, op: Operation) -> bool:
        """Whether `op`, or an op in it, makes an active value or changes active memory."""
        if is_inactive(op):
            return False
        if is_meeting(op) or any(value in self._values for value in op.results):
            return True
        if any(value in self._values for value in touched(op, WRITE, FREE)):
            return True
        if isinstance(op, func.CallOp):
            return any(g.sym_name in self._values for g in self._callees.mutable_globals(op))
        return any(self.is_active(nested) for nested in nested_ops(op))

    def reaches_memory(self, op: Operation) -> bool:
        """Whether an op with unknown effects is given active memory, or names it."""
        names = (definition.sym_name for definition in self._callees.mutable_globals(op))
        given = (value for value in inputs_of(op) if is_memref(value))
        return not self._values.isdisjoint(given) or not self._values.isdisjoint(names)

    def extend(self, mapping: Mapping[Value, Value]) -> None:
        """Makes the copies of active values active."""
        self._values.update(new for old, new in mapping.items() if old in self._values)


def _chosen(values: Sequence[Value], kinds: Sequence[str]) -> list[Value]:
    active = (value for value, kind in zip(values, kinds, strict=True) if kind not in CONSTANT)
    return [value for value in active if is_memref(value) or holds_floats(value.type)]
