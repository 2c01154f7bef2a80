"""Runs the steps of a script, and keeps track of which ops each handle stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyopt.dialects import transform
from pyopt.ir import Block, CompileError, Location, Operation, OpTable, Symbols, Value
from pyopt.passes import CompileOptions
from pyopt.tiling.interface import Refusal

Ops = list[Operation]

# Gets the op, the interpreter and the ops of each operand, and gives the ops of each result.
steps: OpTable[Callable[[Any, Interpreter, Sequence[Ops]], Sequence[Ops]]]
steps = OpTable(
    *(
        f"pyopt.tiling.scripts.{m}"
        for m in ("navigation", "transformations", "patterns", "lowering")
    )
)


class Failure(CompileError):
    """A step does not apply to its payload. `failures(suppress)` goes on after one."""

    @classmethod
    def of(cls, step: Operation, message: str, payload: Operation | None = None) -> Failure:
        failure = cls(step.loc, f"'{step.name}' op {message}")
        return failure if payload is None else failure.with_note(payload.loc, "payload op")


class Interpreter:
    def __init__(self, root: Operation, options: CompileOptions) -> None:
        self.root, self.options, self.symbols = root, options, Symbols()
        self._ops: dict[Value, Ops] = {}
        self._consumers: dict[Value, Operation] = {}
        self._running: list[transform.NamedSequenceOp] = []

    def call(
        self, sequence: transform.NamedSequenceOp, arguments: Sequence[Ops], suppress: bool = False
    ) -> list[Ops]:
        if sequence.is_declaration:
            raise sequence.error("is run, but has no body")
        if sequence in self._running:
            raise sequence.error("includes itself, and recursion is not allowed in sequences")
        self._running.append(sequence)
        try:
            return self.run(sequence.body.entry, arguments, suppress)
        finally:
            self._running.pop()

    def run(self, block: Block, arguments: Sequence[Ops], suppress: bool = False) -> list[Ops]:
        """Gives the ops of the handles that the block yields."""
        self._bind(block.arguments, arguments)
        for step in block.ops[:-1]:
            try:
                self._run_step(step)
            except Failure:
                if not suppress:
                    raise
                self._bind(step.results, [[] for _ in step.results])
        return [self._read(handle, block.terminator) for handle in block.terminator.operands]

    def _run_step(self, step: Operation) -> None:
        if (rule := steps.get(step)) is None or not isinstance(step, transform.TransformOp):
            raise step.error("is not a step that the interpreter can run")
        operands = [self._read(handle, step) for handle in step.operands]
        for handle in step.consumed:
            self._consume(handle, step)
        self._bind(step.results, rule(step, self, operands))

    def _bind(self, handles: Sequence[Value], lists: Sequence[Ops]) -> None:
        for handle, ops in zip(handles, lists, strict=True):
            type_ = handle.type
            for op in ops:
                if isinstance(type_, transform.OperationType) and op.name != type_.op_name:
                    message = f"a handle of type '{type_}' cannot stand for '{op.name}'"
                    raise CompileError(handle.loc, message).with_note(op.loc, "payload op")
            self._ops[handle] = list(ops)
            self._consumers.pop(handle, None)

    def _read(self, handle: Value, step: Operation) -> Ops:
        if (consumer := self._consumers.get(handle)) is not None:
            error = step.error("uses a handle invalidated by a previously executed transform op")
            error.with_note(handle.loc, "handle to invalidated ops")
            raise error.with_note(consumer.loc, "invalidated by this op, which consumes them")
        return [op for op in self._ops[handle] if self.root.contains(op)]

    def _consume(self, handle: Value, step: Operation) -> None:
        """Invalidates every handle to one of its ops, or to an op inside one."""
        ops = self._ops[handle]
        if len(gone := set(ops)) < len(ops):
            raise step.error("consumes a handle that stands for the same op more than once")
        for other, held in self._ops.items():
            if other is handle or any(not gone.isdisjoint((op, *op.ancestors())) for op in held):
                self._consumers.setdefault(other, step)

    @contextmanager
    def following_replacements(self, target: Operation) -> Iterator[None]:
        """Points handles at the ops that are rebuilt inside `target`, by name and location."""
        before = dict.fromkeys(target.walk())
        yield
        after = dict.fromkeys(target.walk())
        old = _by_name_and_location([op for op in before if op not in after])
        new = _by_name_and_location([op for op in after if op not in before])
        rebuilt: dict[Operation, Operation] = {}
        for key, ops in old.items():
            if len(new.get(key, ())) == len(ops):
                rebuilt.update(zip(ops, new[key], strict=True))
        for handle, ops in self._ops.items():
            self._ops[handle] = [rebuilt.get(op, op) for op in ops]


def _by_name_and_location(ops: Ops) -> dict[tuple[str, Location], Ops]:
    groups: dict[tuple[str, Location], Ops] = {}
    for op in ops:
        groups.setdefault((op.name, op.loc), []).append(op)
    return groups


@contextmanager
def attempt(step: Operation, verb: str, op: Operation) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Failure.of(step, f"cannot {verb} '{op.name}': {refusal}", op) from None


def only(step: Operation, ops: Ops, what: str) -> Operation:
    if len(ops) != 1:
        raise Failure.of(step, f"expects its {what} to be one op, not {len(ops)}")
    return ops[0]
