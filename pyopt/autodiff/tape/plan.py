"""Chooses what to tape, and rewrites the reverse sweep to use it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence

from pyopt.analysis.index import apply_map
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.tape.costs import Costs, nominal_bytes, op_cost, size_in_bytes
from pyopt.autodiff.tape.cut import Network
from pyopt.autodiff.tape.recipes import Mirror, Node, Recipe, Snapshot, recipe_for
from pyopt.autodiff.tape.remarks import report_tape
from pyopt.autodiff.tape.storage import Tape, record
from pyopt.build.accesses import load
from pyopt.build.control import for_each
from pyopt.build.values import typed_sizes
from pyopt.dialects import affine, func, memref
from pyopt.ir import (
    Block,
    Builder,
    CompileError,
    IndexedAccess,
    MemRefType,
    NoEffect,
    Operation,
    StoreLike,
    UnrankedType,
    Value,
)
from pyopt.ir.carried import append_operands, carry
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import ops_between


class TapePlan:
    """For `ops`, the reverse of one op in the root, whose blocks are mirrored as `mirrors` says."""

    def __init__(
        self,
        ops: Sequence[Operation],
        mirrors: Mapping[Block, Mirror],
        memory: PrimalMemory,
        function: func.FuncOp,
    ) -> None:
        self._mirrors = mirrors
        self._memory = memory
        self.costs = Costs(memory.root, function)
        self._recipes: dict[Node, Recipe | None] = {}
        self._is_taped: dict[Node, bool] = {}
        self._snapshots: dict[Snapshot, tuple[Tape, list[Value]]] = {}
        self._pending = deque(op for top in ops for op in top.walk())
        self._unfreed: deque[tuple[Node, Tape]] = deque()
        self._choose(value for op in self._pending for value in op.operands)

    @property
    def tape_cost(self) -> float:
        return sum(self._taping(node) for node, is_taped in self._is_taped.items() if is_taped)

    @property
    def cost(self) -> float:
        """Of all that is taped, reloaded and recomputed."""
        redone = (node for node, is_taped in self._is_taped.items() if not is_taped)
        return self.tape_cost + sum(map(self._recomputing, redone))

    def _is_open(self, node: Node) -> bool:
        """Whether it is out of scope in the reverse, and nothing has been chosen for it."""
        if node in self._is_taped or isinstance(node, Snapshot):
            return node not in self._is_taped
        return node.block in self._mirrors and node not in self._mirrors[node.block].values

    def _choose(self, wanted: Iterable[Node]) -> None:
        """By a minimum cut in which each value is two nodes: "is needed" and "is recomputed"."""
        network, seen = Network(), dict[Node, None]()
        pending = list(filter(self._is_open, wanted))
        for node in pending:
            network.connect("source", ("needed", node), math.inf)
        while pending:
            if (node := pending.pop()) in seen:
                continue
            seen[node] = None
            if isinstance(node, Value) and node not in self._recipes:
                self._recipes[node] = recipe_for(node, self._mirrors, self._memory)
            network.connect(("needed", node), ("redone", node), self._taping(node))
            network.connect(("redone", node), "sink", self._recomputing(node))
            recipe = self._recipes.get(node)
            for source in filter(self._is_open, recipe.inputs if recipe else ()):
                network.connect(("redone", node), ("needed", source), math.inf)
                pending.append(source)
        side = network.source_side("source", "sink")
        for node in seen:
            if ("needed", node) in side:
                self._is_taped[node] = ("redone", node) not in side

    def _taping(self, node: Node) -> float:
        if isinstance(node, Snapshot):
            return self.costs.tape(node.block, nominal_bytes(node.buffer.type_as(MemRefType)))
        if (recipe := self._recipes[node]) and recipe.is_forced:
            return math.inf
        return self.costs.tape(node.block, size_in_bytes(node.type))

    def _recomputing(self, node: Node) -> float:
        if isinstance(node, Snapshot) or (recipe := self._recipes[node]) is None:
            return math.inf
        return 0 if recipe.is_forced else op_cost(recipe.op) * self._runs(node)

    def _runs(self, value: Value, depth: int = 4) -> int:
        """How often it is computed once loop invariants are hoisted."""
        op = value.defining_op
        if depth and isinstance(op, NoEffect) and value.block in self._mirrors:
            return max((self._runs(operand, depth - 1) for operand in op.operands), default=1)
        return self.costs.runs(value.block)

    def apply(self, end: Builder, with_remarks: bool) -> None:
        """`end` is after the reverse, where the outermost tapes are freed."""
        while self._pending or self._unfreed:
            if self._pending:
                self._resolve(self._pending.popleft())
                continue
            node, tape = self._unfreed.popleft()
            mirror = self._mirrors.get(tape.buffer.block)
            b = end if mirror is None else Builder.before_end(mirror.block)
            self._resolve(b.insert(memref.DeallocOp(tape.buffer)))
            if with_remarks:
                report_tape(node, tape, self._recipes.get(node), self._memory)

    def _resolve(self, op: Operation) -> None:
        """Replaces the primal operands of `op`. Each is made just before its first use."""
        stack = [op]
        while stack:
            user = stack[-1]
            value = next((v for v in user.operands if v.block in self._mirrors), None)
            if value is None:
                stack.pop()
            elif value in (mirror := self._mirrors[value.block]).values:
                user.replace_operand(value, mirror.values[value])
            else:
                anchor = mirror.block.ancestor_of(user)
                assert anchor is not None, f"{user} is outside the mirror of {value}"
                stack += reversed(self._provide(value, mirror, anchor))

    def _provide(self, value: Value, mirror: Mirror, anchor: Operation) -> list[Operation]:
        """Gives the ops that now use primal values."""
        self._choose([value])
        b, previous, recipe = (
            Builder(mirror.block, anchor, value.loc),
            anchor.prev,
            self._recipes[value],
        )
        if recipe is None or self._is_taped[value]:
            mirror.values[value] = self._record(value, value).read(b, {})
        elif value.defining_op is None:
            return [self._recur(value, mirror, recipe)]
        elif isinstance(recipe.op, StoreLike):
            cls = affine.LoadOp if isinstance(recipe.op, affine.StoreOp) else memref.LoadOp
            load = cls.create(recipe.op.operands[1:], [value.type], recipe.op.attributes)
            mirror.values[value] = b.value(load)
        elif recipe.inputs and isinstance(snapshot := recipe.inputs[0], Snapshot):
            assert isinstance(recipe.op, IndexedAccess)
            tape, counters = self._snapshot(snapshot)
            position = dict(zip(counters, apply_map(*recipe.op.access), strict=True))
            mirror.values[value] = tape.read(b, position)
        else:
            twin = b.insert(recipe.op.recreate(recipe.op.operands))
            for old, new in zip(recipe.op.results, twin.results, strict=True):
                mirror.values.setdefault(old, new)
        return [op for top in ops_between(mirror.block, previous, anchor) for op in top.walk()]

    def _recur(self, value: Value, mirror: Mirror, recipe: Recipe) -> Operation:
        """Has the mirror's loop carry `value` as the primal loop does."""
        loop, end = mirror.block.parent_op, mirror.block.terminator
        assert is_sequential(loop)
        init, following = (source for source in recipe.inputs if isinstance(source, Value))
        mirror.values[value], _ = carry(loop, init)
        append_operands(end, [following])
        self._pending.append(end)
        return loop

    def _record(self, node: Node, value: Value) -> Tape:
        if isinstance(value.type, UnrankedType):
            raise CompileError(value.loc, f"cannot tape a '{value.type}'; cast it to a ranked type")
        self._unfreed.append((node, tape := record(value, self._memory.root)))
        return tape

    def _snapshot(self, snapshot: Snapshot) -> tuple[Tape, list[Value]]:
        """A snapshot is the tape of a loop nest that loads every element. Gives its counters."""
        if snapshot not in self._snapshots:
            sizes = typed_sizes(snapshot.buffer)
            nest = for_each(Builder.before(snapshot.before), sizes)
            element = load(nest.b, snapshot.buffer, *nest.counters)
            self._snapshots[snapshot] = self._record(snapshot, element), nest.counters
        return self._snapshots[snapshot]
