"""Which values have a derivative: those that depend on an active input and affect an active output.

Both properties are reachability in one graph, whose nodes are the values and the classes of memrefs
that may share memory. PrimalMemory is one node for all its elements at all times.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from pyopt.analysis.aliasing import is_memref
from pyopt.autodiff.analysis.callees import Callees, is_hint
from pyopt.autodiff.building import is_table
from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import affine, arith, func, linalg, memref, tensor
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import (
    ALLOCATE,
    FREE,
    I1,
    INDEX,
    READ,
    WRITE,
    CallLike,
    CompileError,
    Effect,
    EffectKind,
    ForwardsValues,
    IntegerType,
    Operation,
    Terminator,
    Value,
    ViewLike,
    element_type,
)
from pyopt.ir.nesting import captured_values, nested_ops

# A value, or the name of a global.
Node = Value | str

_ROUNDING_CASTS = (arith.FPToSIOp, arith.FPToUIOp, arith.SIToFPOp, arith.UIToFPOp)


class Activity:
    """The active values of a function, given which of its arguments and results are.

    A memref is active if it needs a shadow. With `is_callee`, the caller sees the mutable globals.
    """

    def __init__(
        self,
        function: func.FuncOp,
        arguments: Sequence[bool],
        results: Sequence[bool],
        callees: Callees,
        is_callee: bool = False,
    ) -> None:
        self._callees = callees
        graph = _Graph(callees)
        graph.add_regions(function)
        inputs = _chosen(function.arguments, arguments)
        outputs = _chosen(function.body.entry.terminator.operands, results)
        shared = [g.sym_name for g in callees.mutable_globals(function) if holds_floats(g.type)]
        if is_callee:
            shared += graph.mutable_globals
        memory: list[Node] = [*shared, *filter(is_memref, (*inputs, *outputs))]
        unchosen = (a for a in function.arguments if is_memref(a) and a not in inputs)
        constant = graph.classes_of_only([*unchosen, *graph.inactive_memrefs], memory)
        varied = graph.reach([*inputs, *memory], graph.forward, constant)
        useful = graph.reach([*outputs, *memory], graph.backward, set())
        needed = (varied & useful & graph.float_nodes()) | set(map(graph.find, memory))
        for value in graph.inactive_memrefs:
            if graph.find(value) in needed:
                raise CompileError(
                    value.loc,
                    "this memref comes from an inactive op and has no shadow, but is mixed with "
                    "active memory; copy it to a buffer that active code allocates",
                )
        names = dict.fromkeys([*shared, *graph.mutable_globals])
        self.written_globals = [name for name in names if graph.find(name) in needed]
        candidates = (v for v in graph.values if is_memref(v) or holds_floats(v.type))
        nodes: list[Node] = [*candidates, *names]
        self._values = {v for v in nodes if graph.find(v) in needed}
        self.lost_stores = [
            (writer, target)
            for source, target, writer in graph.edges
            if graph.find(target) in constant
            and graph.find(target) in useful
            and graph.find(source) in varied
        ]

    def __contains__(self, value: Value) -> bool:
        return value in self._values

    def is_active(self, op: Operation) -> bool:
        """Whether `op`, or an op in it, makes an active value or changes active memory."""
        if is_inactive(op):
            return False
        if any(value in self._values for value in op.results):
            return True
        if any(value in self._values for value in touched(op, WRITE, FREE)):
            return True
        if isinstance(op, func.CallOp):
            return any(g.sym_name in self._values for g in self._callees.mutable_globals(op))
        return any(self.is_active(nested) for nested in nested_ops(op))

    def reaches_memory(self, op: Operation) -> bool:
        """Whether an op with unknown effects is given active memory, or names it."""
        names = (definition.sym_name for definition in self._callees.mutable_globals(op))
        given = (value for value in _inputs(op) if is_memref(value))
        return not self._values.isdisjoint(given) or not self._values.isdisjoint(names)

    def extend(self, mapping: Mapping[Value, Value]) -> None:
        """Makes the copies of active values active."""
        self._values.update(new for old, new in mapping.items() if old in self._values)


def touched(op: Operation, *kinds: EffectKind) -> list[Value]:
    """The memrefs on which `op` itself may have such an effect."""
    found: list[Value] = []
    for kind, value in op.effects():
        if kind in kinds and not is_hint(op):
            found += [value] if value else filter(is_memref, _inputs(op))
    return list(dict.fromkeys(found))


def _inputs(op: Operation) -> list[Value]:
    return [*op.operands, *captured_values(op)] if op.regions else list(op.operands)


def _chosen(values: Sequence[Value], flags: Sequence[bool]) -> list[Value]:
    pairs = zip(values, flags, strict=True)
    return [
        value for value, flag in pairs if flag and (is_memref(value) or holds_floats(value.type))
    ]


class _Graph:
    """Integers are nodes too, so that floats which travel as bits are noticed."""

    def __init__(self, callees: Callees) -> None:
        self._callees = callees
        self._leaders: dict[Node, Node] = {}
        self.values: list[Value] = []
        self.edges: list[tuple[Node, Node, Operation]] = []
        self.mutable_globals: list[str] = []
        self.inactive_memrefs: list[Value] = []
        self._origins: list[Node] = []  # of memory other than the arguments'

    def find(self, node: Node) -> Node:
        leader = node
        while leader in self._leaders:
            leader = self._leaders[leader]
        if leader is not node and leader != node:
            self._leaders[node] = leader
        return leader

    def _unite(self, nodes: Iterable[Node]) -> None:
        leaders = list(dict.fromkeys(map(self.find, nodes)))
        self._leaders.update(dict.fromkeys(leaders[1:], leaders[0]) if leaders else {})

    def _connect(self, sources: Iterable[Node], targets: Sequence[Node], op: Operation) -> None:
        for source in filter(_can_carry, sources):
            self.edges += [(source, target, op) for target in targets if _can_carry(target)]

    def add_regions(self, op: Operation) -> None:
        for region in op.regions:
            for block in region.blocks:
                self.values += block.arguments
                for nested in block.ops:
                    if is_inactive(nested):
                        self.inactive_memrefs += filter(is_memref, nested.results)
                    else:
                        self._add(nested)

    def _add(self, op: Operation) -> None:
        self.values += op.results
        self.add_regions(op)
        if isinstance(op, affine.ParallelOp):
            self._add_flows(zip(op.body.terminator.operands, op.results, strict=True), op)
        elif isinstance(op, ForwardsValues):
            self._add_flows(op.flows(), op)
        elif isinstance(op, tensor.ParallelInsertSliceOp):
            self._connect([op.source], [op.dest], op)
        elif isinstance(op, linalg.StructuredOp):
            self._add_structured(op)
        elif not isinstance(op, (Terminator, *_ROUNDING_CASTS)):
            self._add_aliases(op)
            self._add_dependences(op)

    def _add_flows(self, flows: Iterable[tuple[Value, Value]], op: Operation) -> None:
        for source, target in flows:
            if is_memref(source):
                self._unite((source, target))
            else:
                self._connect([source], [target], op)

    def _add_structured(self, op: linalg.StructuredOp) -> None:
        for operand, argument in zip(op.operands, op.body.arguments, strict=False):
            self._connect([operand], [argument], op)
        rows = zip(op.destination_indices, op.body.terminator.operands, strict=True)
        for (index, yielded), target in zip(rows, op.results or op.outputs, strict=True):
            self._connect([yielded], [target], op)
            if not op.overwrites(index):
                self._connect([op.operands[index]], [target], op)
            if len(op.indexing_maps[index].dim_positions or ()) != op.num_loops:
                self._connect([yielded], [op.body.arguments[index]], op)

    def _add_aliases(self, op: Operation) -> None:
        operands = list(filter(is_memref, op.operands))
        results = list(filter(is_memref, op.results))
        if isinstance(op, memref.GetGlobalOp):
            self._unite((op.global_name, op.result))
            definition = self._callees.global_named(op.global_name)
            if not definition.constant and holds_floats(definition.type):
                self.mutable_globals.append(op.global_name)
        if isinstance(op, ViewLike):
            self._unite((op.view_source, op.result))
            return
        is_fresh = all(Effect(ALLOCATE, result) in op.effects() for result in results)
        if any(map(is_table, operands)) or not is_fresh:
            self._unite((*operands, *results, *self._globals_of(op)))
        self._origins += results

    def _add_dependences(self, op: Operation) -> None:
        shared = self._globals_of(op)
        values = [value for value in _inputs(op) if not is_memref(value)]
        results = [value for value in op.results if not is_memref(value)]
        read, written = touched(op, READ), touched(op, WRITE)
        if not isinstance(op, ViewLike):
            written += [v for v in op.results if is_memref(v) and (values or read)]
        if op.name == "bufferization.to_buffer":
            self._connect([op.result], values, op)
        self._connect([*values, *read, *shared], [*results, *written, *shared], op)

    def _globals_of(self, op: Operation) -> list[str]:
        used = self._callees.mutable_globals(op) if isinstance(op, CallLike) else []
        return [definition.sym_name for definition in used if holds_floats(definition.type)]

    def classes_of_only(self, arguments: Iterable[Value], others: Iterable[Node]) -> set[Node]:
        """The classes of `arguments` that hold no other memory."""
        return set(map(self.find, arguments)) - set(map(self.find, (*others, *self._origins)))

    def float_nodes(self) -> set[Node]:
        """Those that may hold floats, as a buffer of bytes does if some callee views it so."""
        holders = (v for v in self.values if holds_floats(v.type) or _is_bytes(v))
        return set(map(self.find, holders))

    def forward(self) -> Iterator[tuple[Node, Node]]:
        return ((source, target) for source, target, _ in self.edges)

    def backward(self) -> Iterator[tuple[Node, Node]]:
        return ((target, source) for source, target, _ in self.edges)

    def reach(
        self,
        starts: Iterable[Node],
        edges: Callable[[], Iterable[tuple[Node, Node]]],
        barred: set[Node],
    ) -> set[Node]:
        successors = defaultdict(list)
        for source, target in edges():
            successors[self.find(source)].append(self.find(target))
        seen: set[Node] = set()
        pending = list(map(self.find, starts))
        while pending:
            if (node := pending.pop()) not in seen and node not in barred:
                seen.add(node)
                pending += successors[node]
        return seen


def _is_bytes(value: Value) -> bool:
    return is_memref(value) and element_type(value.type) is IntegerType(8)


def _can_carry(node: Node) -> bool:
    return isinstance(node, str) or is_memref(node) or element_type(node.type) not in (I1, INDEX)
