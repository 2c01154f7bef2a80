"""The worklist driver: folds, erases dead ops and applies patterns until nothing changes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.ir import (
    Block,
    Commutative,
    ConstantLike,
    IsolatedFromAbove,
    Listener,
    Operation,
    OpTable,
    Pattern,
    Rewriter,
    UnregisteredOp,
    fold,
    is_trivially_dead,
)

# A bound on rewrites per op, against patterns that undo each other.
_REWRITES_PER_OP = 100
_FEW_USERS = 8


def apply_patterns(root: Operation, *tables: OpTable[Pattern]) -> bool:
    """One sweep over the ops inside `root`, and over those that changes touch.

    True if another sweep may find more: the worklist follows all that folds and erasures make
    possible, but a pattern may change what a distant op matches.
    """
    return _Driver(root, tables).run()


class _Driver(Listener):
    def __init__(self, root: Operation, tables: Sequence[OpTable[Pattern]]) -> None:
        self._root = root
        self._tables = tables
        self._worklist = dict.fromkeys(reversed(root.walk()[1:]))
        # Ops whose regions changed. They wait, since looking at one costs as much as it holds.
        self._owners: dict[Operation, None] = {}
        self._constants: dict[tuple[object, ...], Operation] = {}
        self._has_applied_pattern = False

    def inserted(self, op: Operation) -> None:
        self._worklist.update(dict.fromkeys(reversed(op.walk())))

    def modified(self, op: Operation) -> None:
        self._worklist[op] = None
        for result in op.results:  # their patterns may look through `op`
            if len(result.users) <= _FEW_USERS:
                self._revisit(result.users)
        if op.next is None and (owner := op.parent_op) is not None:  # a terminator feeds its owner
            self._owners[owner] = None

    def erasing(self, op: Operation) -> None:
        for erased in op.walk() if op.regions else (op,):
            self._revisit(value.defining_op for value in erased.operands if len(value.users) <= 2)
        if (owner := op.parent_op) is not None:
            self._owners[owner] = None

    def _revisit(self, ops: Iterable[Operation | None]) -> None:
        self._worklist.update((op, None) for op in ops if op is not None)

    def run(self) -> bool:
        budget = _REWRITES_PER_OP * (len(self._worklist) + 10)
        inside: Block | None = None  # known to be in the root, until something changes
        while (pending := self._worklist or self._owners) and budget:
            op, _ = pending.popitem()
            if (block := op.parent) is None:
                continue
            if block is inside or (op is not self._root and self._root.contains(op)):
                inside = block
                if self._simplify(op, Rewriter(block, op, op.loc, self)):
                    budget, inside = budget - 1, None
        return self._has_applied_pattern or not budget

    def _simplify(self, op: Operation, rewriter: Rewriter) -> bool:
        if is_trivially_dead(op):
            rewriter.erase(op)
            return True
        if isinstance(op, ConstantLike):
            return self._pool_constant(op, rewriter)
        if self._fold(op, rewriter):
            return True
        for table in self._tables:
            for pattern in table.all(op):
                if pattern(op, rewriter):
                    self._has_applied_pattern = True
                    return True
        return False

    def _fold(self, op: Operation, rewriter: Rewriter) -> bool:
        if isinstance(op, Commutative) and _has_constant_on_the_left(op):
            op.set_operands(reversed(op.operands))
        former = op.operands
        outcome = fold(op)
        if outcome is None:
            return False
        if not outcome:
            self._revisit(value.defining_op for value in former)
            self._revisit([*(user for result in op.results for user in result.users), op])
        elif (values := rewriter.materialize(op, outcome)) is None:
            return False
        else:
            rewriter.replace(op, values)
        return True

    def _pool_constant(self, op: Operation, rewriter: Rewriter) -> bool:
        """Keeps one op for each constant, at the start of the function."""
        home = self._constant_home(op)
        key = (home, op.name, op.result.type, *op.attributes.items())
        pooled = self._constants.get(key)
        if pooled is not None and pooled is not op and pooled.parent is home:
            rewriter.replace(op, pooled)
            return True
        self._constants[key] = op
        leads = op.prev is None or self._is_pooled(op.prev, home)
        if pooled is not op and not (op.parent is home and leads):
            home.insert(op.detach(), home.first)
        return False

    def _is_pooled(self, op: Operation, home: Block) -> bool:
        if not isinstance(op, ConstantLike):
            return False
        return self._constants.get((home, op.name, op.result.type, *op.attributes.items())) is op

    def _constant_home(self, op: Operation) -> Block:
        while True:
            owner, region = op.parent_op, op.block.parent
            assert owner is not None and region is not None
            if owner is self._root or isinstance(owner, IsolatedFromAbove | UnregisteredOp):
                return region.entry
            op = owner


def _has_constant_on_the_left(op: Operation) -> bool:
    lhs, rhs = op.operands[0].defining_op, op.operands[1].defining_op
    return isinstance(lhs, ConstantLike) and not isinstance(rhs, ConstantLike)
