"""Chooses what to tape, and rewrites the reverse sweep to use it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap

from pyopt.analysis.index import Index, apply_map
from pyopt.autodiff.analysis.primal_memory import PrimalMemory, earlier_load, summed_load
from pyopt.autodiff.tape.costs import Costs, nominal_bytes, op_cost, size_in_bytes
from pyopt.autodiff.tape.cut import Network
from pyopt.autodiff.tape.mirrors import Mirror, next_to_be_reversed
from pyopt.autodiff.tape.recipes import Node, Recipe, copy_recipes, recipe_for
from pyopt.autodiff.tape.remarks import report_tape
from pyopt.autodiff.tape.storage import Tape, is_outside_loops, record, yielded_to
from pyopt.autodiff.tape.versions import Load, Snapshot, Store, Versions
from pyopt.dialects import affine, func, memref
from pyopt.ir import (
    Block,
    Builder,
    CompileError,
    IndexedAccess,
    LoadLike,
    NoEffect,
    Operation,
    StoreLike,
    UnrankedType,
    Value,
)
from pyopt.ir.carried import append_operands, carry
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import ops_between

# Undoing stores ties the reverse to their order, so it has to keep this many times less.
_LEAST_GAIN_OF_REWINDING = 1.5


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
        self._versions = Versions(memory, mirrors)
        stores = (op for block in mirrors for op in block.ops if isinstance(op, StoreLike))
        new = (store for store in stores if summed_load(store, memory.aliases) is None)
        self.costs = Costs(memory.root, function, new)
        self._recipes: dict[Node, Recipe | None] = {}
        self._is_taped: dict[Node, bool] = {}
        self._snapshots: dict[Snapshot, tuple[Tape, dict[int, Value]]] = {}
        self._has_frames = False
        self._in_frames: dict[Value, Value] = {}
        self._ops, self._pending = ops, deque[Operation]()
        self._unfreed: deque[tuple[Node, Tape]] = deque()
        used = (value for top in ops for op in top.walk() for value in op.operands)
        needed = list(filter(self._is_open, used))
        self._prefer_rewinding(self._with_inputs(needed))
        self._choose(needed)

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
        if not (needed := list(filter(self._is_open, wanted))):
            return
        network, nodes = Network(), self._with_inputs(needed)
        for node in needed:
            network.connect("source", ("needed", node), math.inf)
        for node in nodes:
            network.connect(("needed", node), ("redone", node), self._taping(node))
            network.connect(("redone", node), "sink", self._recomputing(node))
            for source in self._inputs(node):
                network.connect(("redone", node), ("needed", source), math.inf)
        side = network.source_side("source", "sink")
        chosen = {node: ("redone", node) not in side for node in nodes if ("needed", node) in side}
        self._is_taped |= chosen
        self._spare_twins([node for node, is_taped in chosen.items() if is_taped])

    def _inputs(self, node: Node) -> list[Node]:
        if isinstance(node, Value) and node not in self._recipes:
            self._recipes[node] = recipe_for(node, self._mirrors, self._memory, self._versions)
        recipe = self._recipes.get(node)
        return list(filter(self._is_open, recipe.inputs if recipe else ()))

    def _with_inputs(self, needed: Sequence[Node]) -> list[Node]:
        seen, pending = dict[Node, None](), list(needed)
        while pending:
            if (node := pending.pop()) not in seen:
                seen[node] = None
                pending += self._inputs(node)
        return list(seen)

    def _prefer_rewinding(self, nodes: Sequence[Node]) -> None:
        """For the loads that would keep clearly more than their loop writes to their buffer."""
        readers: dict[Snapshot, dict[Load, Node]] = {}
        for node in nodes:
            load, recipe = isinstance(node, Value) and node.defining_op, self._recipes.get(node)
            is_kept = isinstance(load, Load) and (recipe is None or recipe.snapshot)
            if is_kept and isinstance(load, Load) and (copy := self._versions.rewound(load)):
                ways = filter(None, (recipe and recipe.snapshot, node))
                readers.setdefault(copy, {})[load] = min(ways, key=self._taping)
        for copy, kept in readers.items():
            otherwise = sum(map(self._taping, set(kept.values())))
            if self._taping(copy) * _LEAST_GAIN_OF_REWINDING < otherwise:
                self._recipes |= {op.result: Recipe(op, [copy, *op.indices]) for op in kept}

    def _spare_twins(self, taped: Sequence[Node]) -> None:
        """A value needs no tape of its own if a snapshot that is taken anyway holds it."""
        has_snapshots = any(isinstance(node, Snapshot) for node in taped)
        for value in (node for node in taped if has_snapshots and isinstance(node, Value)):
            for recipe in copy_recipes(value, self._versions):
                if self._is_taped.get(recipe.inputs[0]):
                    self._recipes[value], self._is_taped[value] = recipe, False
                    break

    def _taping(self, node: Node) -> float:
        if isinstance(node, Snapshot):
            copy = self.costs.tape(node.block, nominal_bytes(node.part.type))
            sizes = ((store.block, size_in_bytes(store.value.type)) for store in node.undone)
            return copy + sum(starmap(self.costs.tape, sizes))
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

    def apply(self, end: Builder, with_remarks: bool, has_frames: bool) -> None:
        """`end` is after the reverse, where the outermost tapes are freed.

        With `has_frames`, the values of branches outside all loops are left for a frame to keep.
        """
        self._has_frames = has_frames
        for node in self._is_taped:  # first, as each value is made before its first use
            if isinstance(node, Snapshot):
                for store in reversed(node.undone):
                    self._undo(store, node)
        self._pending += (op for top in self._ops for op in top.walk())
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
        for value, stand_in in self._in_frames.items():
            stand_in.replace_uses_with(value)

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
            mirror.values[value] = self._kept(value, b)
        elif value.defining_op is None:
            return [self._recur(value, mirror, recipe)]
        elif recipe.snapshot is not None:
            assert isinstance(recipe.op, IndexedAccess)
            tape, counters = self._snapshot(recipe.snapshot)
            mirror.values[value] = tape.read(b, _position(recipe.op, counters))
        elif isinstance(recipe.op, StoreLike):
            mirror.values[value] = b.value(_load_like(recipe.op))
        else:
            twin = b.insert(recipe.op.recreate(recipe.op.operands))
            for old, new in zip(recipe.op.results, twin.results, strict=True):
                mirror.values.setdefault(old, new)
        return [op for top in ops_between(mirror.block, previous, anchor) for op in top.walk()]

    def _kept(self, value: Value, b: Builder) -> Value:
        if not is_outside_loops(value, self._memory.root):
            return self._record(value, value).read(b, {})
        if not self._has_frames:
            return yielded_to(value, self._memory.root)
        (self._in_frames[value],) = Block([value.type]).arguments
        return self._in_frames[value]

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
        self._unfreed.append((node, tape := record(value, self._memory.root, self._has_frames)))
        return tape

    def _snapshot(self, snapshot: Snapshot) -> tuple[Tape, dict[int, Value]]:
        """A snapshot is the tape of a loop nest that loads every element. Gives its counters."""
        if snapshot not in self._snapshots:
            b = (Builder.after if snapshot.is_after else Builder.before)(snapshot.op)
            element, counters = snapshot.part.load_all(b)
            self._snapshots[snapshot] = self._record(snapshot, element), counters
        return self._snapshots[snapshot]

    def _undo(self, store: Store, snapshot: Snapshot) -> None:
        copy, counters = self._snapshot(snapshot)
        old = earlier_load(store, self._memory.aliases)
        old = old or Builder.before(store).insert(_load_like(store))
        b = Builder.before(next_to_be_reversed(store, self._mirrors))
        copy.write(b, old.result, _position(store, counters))


def _position(op: IndexedAccess, counters: Mapping[int, Value]) -> dict[Value, Index]:
    subscripts = apply_map(*op.access)
    return {counter: subscripts[dim] for dim, counter in counters.items()}


def _load_like(store: StoreLike) -> LoadLike:
    cls = affine.LoadOp if isinstance(store, affine.StoreOp) else memref.LoadOp
    return cls.create(store.operands[1:], [store.stored_value.type], store.attributes)
