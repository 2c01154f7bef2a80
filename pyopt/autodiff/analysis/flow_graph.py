"""The graph along which a function's numbers flow.

Its nodes are the values and the classes of memrefs that may share memory. A class is one node for
all its elements at all times.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.callees import Callees, is_hint
from pyopt.autodiff.analysis.changes import Changes
from pyopt.autodiff.analysis.raw_memory import RAW_MEMORY, is_raw_access
from pyopt.autodiff.marks import is_inactive
from pyopt.autodiff.shadows import is_table
from pyopt.dialects import affine, arith, func, linalg, memref, tensor
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import (
    ALLOCATE,
    I1,
    INDEX,
    READ,
    WRITE,
    CallLike,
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
from pyopt.ir.nesting import captured_values

# A value, or the name of a global.
Node = Value | str

_ROUNDING_CASTS = (arith.FPToSIOp, arith.FPToUIOp, arith.SIToFPOp, arith.UIToFPOp)


class Edge(NamedTuple):
    source: Node
    target: Node
    op: Operation


def touched(op: Operation, *kinds: EffectKind) -> list[Value]:
    """The memrefs on which `op` itself may have such an effect."""
    found: list[Value] = []
    for kind, value in op.effects():
        if kind in kinds and not is_hint(op):
            found += [value] if value else filter(is_memref, inputs_of(op))
    return list(dict.fromkeys(found))


def inputs_of(op: Operation) -> list[Value]:
    return [*op.operands, *captured_values(op)] if op.regions else list(op.operands)


class FlowGraph:
    """Integers are nodes too, since floats may travel as bits; indices only `with_indices`."""

    def __init__(self, function: func.FuncOp, callees: Callees, with_indices: bool = False) -> None:
        self._callees = callees
        self.changes = Changes(callees)
        self._inert = (I1,) if with_indices else (I1, INDEX)
        self._leaders: dict[Node, Node] = {}
        self.values: list[Value] = []
        self.edges: list[Edge] = []
        self.mutable_globals: list[str] = []
        self.inactive_memrefs: list[Value] = []
        self._origins: list[Node] = []  # of memory other than the arguments'
        self.raw_accesses: list[Operation] = []
        self._add_regions(function)
        for op in function.find(memref.ExtractAlignedPointerAsIndexOp) if self.raw_accesses else ():
            self.edges += Edge(op.source, RAW_MEMORY, op), Edge(RAW_MEMORY, op.source, op)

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
        for source in filter(self._can_carry, sources):
            self.edges += [Edge(source, target, op) for target in filter(self._can_carry, targets)]

    def _can_carry(self, node: Node) -> bool:
        if isinstance(node, str) or is_memref(node):
            return True
        return element_type(node.type) not in self._inert

    def _add_regions(self, op: Operation) -> None:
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
        self._add_regions(op)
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
            if not definition.constant and self._callees.may_hold_floats(definition):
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
        values = [value for value in inputs_of(op) if not is_memref(value)]
        results = [value for value in op.results if not is_memref(value)]
        read, written = touched(op, READ), list[Node](touched(op, WRITE))
        if isinstance(op, func.CallOp):
            written = [*self.changes.by(op), *self.changes.globals_of(op).written]
        if not isinstance(op, ViewLike):
            written += [v for v in op.results if is_memref(v) and (values or read)]
        if op.name == "bufferization.to_buffer":
            self._connect([op.result], values, op)
        self._connect([*values, *read, *shared], [*results, *written], op)
        if is_raw_access(op) or (
            isinstance(op, func.CallOp) and self._callees.runs(op, is_raw_access)
        ):
            self.raw_accesses.append(op)
            self._connect([*values, *read], [RAW_MEMORY], op)
            self._connect([RAW_MEMORY], [*results, *written], op)

    def _globals_of(self, op: Operation) -> list[str]:
        return self._callees.float_globals(op) if isinstance(op, CallLike) else []

    def classes_of_only(self, memrefs: Iterable[Value], others: Iterable[Node]) -> set[Node]:
        """The classes of `memrefs` that hold no other memory."""
        return set(map(self.find, memrefs)) - set(map(self.find, (*others, *self._origins)))

    def float_nodes(self) -> set[Node]:
        """Those that may hold floats, as a buffer of bytes does if some callee views it so."""
        holders = (v for v in self.values if holds_floats(v.type) or is_bytes(v))
        return set(map(self.find, holders))

    def edges_from(self, node: Node) -> Sequence[Edge]:
        return self._incident[0][self.find(node)]

    def edges_into(self, node: Node) -> Sequence[Edge]:
        return self._incident[1][self.find(node)]

    @cached_property
    def _incident(self) -> tuple[dict[Node, list[Edge]], dict[Node, list[Edge]]]:
        leaving, entering = defaultdict(list), defaultdict(list)
        for edge in self.edges:
            leaving[self.find(edge.source)].append(edge)
            entering[self.find(edge.target)].append(edge)
        return leaving, entering

    def reach(
        self,
        starts: Iterable[Node],
        edges: Iterable[tuple[Node, Node]],
        barred: Container[Node] = (),
    ) -> set[Node]:
        """The leaders of the nodes to which `edges` lead."""
        successors = defaultdict(list)
        for source, target in edges:
            successors[self.find(source)].append(self.find(target))
        seen: set[Node] = set()
        pending = list(map(self.find, starts))
        while pending:
            if (node := pending.pop()) not in seen and node not in barred:
                seen.add(node)
                pending += successors[node]
        return seen


def is_bytes(value: Value) -> bool:
    return is_memref(value) and element_type(value.type) is IntegerType(8)
