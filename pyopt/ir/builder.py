"""Inserts new ops, and rewrites existing ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from pyopt.ir.folding import Folded, fold, materialize
from pyopt.ir.graph import Block, Operation, OpT, Value
from pyopt.ir.location import UNKNOWN_LOCATION, Location
from pyopt.ir.registry import OpTable


class Listener:
    """Hears of the changes that a builder makes, as the greedy driver must."""

    def inserted(self, op: Operation) -> None:
        """`op`, and whatever is nested in it, is new in its block."""

    def modified(self, op: Operation) -> None:
        """The operands or attributes of `op` have changed."""

    def erasing(self, op: Operation) -> None:
        """`op`, and whatever is nested in it, is about to go."""


_DEAF = Listener()


class Builder:
    """An insertion point: before `anchor`, or at the end of `block` if that is None.

    New ops without a location get `loc`.
    """

    def __init__(
        self,
        block: Block,
        anchor: Operation | None = None,
        loc: Location = UNKNOWN_LOCATION,
        listener: Listener = _DEAF,
    ) -> None:
        self.block = block
        self.anchor = anchor
        self.loc = loc
        self.listener = listener

    @classmethod
    def before(cls, op: Operation) -> Self:
        return cls(op.block, op, op.loc)

    @classmethod
    def after(cls, op: Operation) -> Self:
        return cls(op.block, op.next, op.loc)

    @classmethod
    def before_end(cls, block: Block) -> Self:
        """Before its terminator."""
        assert block.parent_op is not None
        return cls(block, block.terminator, block.parent_op.loc)

    @classmethod
    def after_definition(cls, value: Value) -> Self:
        if value.defining_op is None:
            return cls(value.block, value.block.first, value.loc)
        return cls.after(value.defining_op)

    def at(self, block: Block, anchor: Operation | None = None) -> Self:
        """A builder like this one at another point."""
        return type(self)(block, anchor, self.loc, self.listener)

    def at_start(self, block: Block) -> Self:
        return self.at(block, block.first)

    def at_op(self, op: Operation) -> Self:
        return self.at(op.block, op)

    def after_op(self, op: Operation) -> Self:
        return self.at(op.block, op.next)

    def insert(self, op: OpT) -> OpT:
        if op.loc is UNKNOWN_LOCATION:
            for new in op.walk() if op.regions else (op,):
                if new.loc is UNKNOWN_LOCATION:
                    new.loc = self.loc
        self.block.insert(op, self.anchor)
        self.listener.inserted(op)
        return op

    def value(self, op: Operation) -> Value:
        """Inserts `op` and gives its one result."""
        return self.insert(op).result

    def folded(self, op: Operation) -> Value:
        """The one result of the new op `op`, which stays only if it does not fold away."""
        self.insert(op)
        while (outcome := fold(op)) is not None:
            if outcome:
                if (values := self.at_op(op).materialize(op, outcome)) is None:
                    break
                self.listener.erasing(op)
                op.erase()
                return values[0]
        return op.result

    def materialize(self, op: Operation, folded: Sequence[Folded]) -> list[Value] | None:
        """Values for the outcome of folding `op`, or None if a constant has no op."""
        made: list[Value | Operation] = []
        for item, result in zip(folded, op.results, strict=True):
            new = item if isinstance(item, Value) else materialize(op, item, result.type)
            if new is None:
                return None
            made.append(new)
        return [new if isinstance(new, Value) else self.value(new) for new in made]

    def clone(self, op: OpT, mapping: dict[Value, Value] | None = None) -> OpT:
        return self.insert(op.clone(mapping))

    def clone_body(self, block: Block, mapping: dict[Value, Value]) -> list[Value]:
        """Copies `block` without its terminator, and gives the copies of what that yields."""
        for op in block.ops[:-1]:
            self.clone(op, mapping)
        return [mapping.get(value, value) for value in block.terminator.operands]


class Rewriter(Builder):
    """A builder that also changes and removes ops. A pattern makes every change through it."""

    def replace_uses(
        self, old: Value, new: Value, where: Callable[[Operation], bool] | None = None
    ) -> None:
        for user in list(old.users):
            if where is None or where(user):
                user.replace_operand(old, new)
                self.listener.modified(user)

    def replace(self, op: Operation, replacement: Operation | Value | Iterable[Value]) -> None:
        """Replaces the results of `op` and erases it. A detached op is put in its place."""
        if isinstance(replacement, Operation):
            if replacement.parent is None:
                type(self)(op.block, op, op.loc, self.listener).insert(replacement)
            replacement = replacement.results
        values = [replacement] if isinstance(replacement, Value) else list(replacement)
        for result, value in zip(op.results, values, strict=True):
            self.replace_uses(result, value)
        self.erase(op)

    def erase(self, op: Operation) -> None:
        self._step_over(op)
        self.listener.erasing(op)
        op.erase()

    def move(self, op: Operation, block: Block, anchor: Operation | None = None) -> None:
        """Moves `op` before `anchor`, or to the end of `block`."""
        self._step_over(op)
        block.insert(op.detach(), anchor)
        self.listener.modified(op)

    def _step_over(self, op: Operation) -> None:
        if self.anchor is op:
            self.anchor = op.next

    @contextmanager
    def modifying(self, op: Operation) -> Iterator[None]:
        """Wraps a change to the operands or attributes of `op`."""
        former = [value.defining_op for value in op.operands]
        yield
        for changed in (op, *former):
            if changed is not None:
                self.listener.modified(changed)

    def splice(self, source: Block, arguments: Sequence[Value]) -> None:
        """Moves all ops of `source` here, with `arguments` in place of its own."""
        for argument, value in zip(source.arguments, arguments, strict=True):
            self.replace_uses(argument, value)
        for op in source.ops:
            self.move(op, self.block, self.anchor)

    def inline_body(self, source: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """Splices `source` here without its terminator, and gives what that yielded."""
        terminator = source.terminator
        self.splice(source, arguments)
        yielded = list(terminator.operands)
        self.erase(terminator)
        return yielded

    def split_block(self, op: Operation) -> Block:
        """Moves `op` and all after it to a new block, placed next in the region."""
        block = op.block
        assert block.parent is not None
        tail = block.parent.add(Block(), block.parent.blocks.index(block) + 1)
        moved: Operation | None = op
        while moved is not None:
            following = moved.next
            self.move(moved, tail)
            moved = following
        return tail


# A pattern gets an op and a rewriter placed before it, and says whether it changed anything.
Pattern = Callable[[Any, Rewriter], bool]

canonicalizes: OpTable[Pattern] = OpTable("pyopt.dialects.{}.patterns", "pyopt.passes.{}_patterns")
