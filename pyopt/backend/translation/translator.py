"""Translates the ops of one function, by the rules that each dialect registers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pyopt.backend.llvm.code import Code, Label, Parts, align
from pyopt.backend.llvm.debug_info import Subprogram
from pyopt.backend.llvm.types import UntranslatableError, part_types
from pyopt.backend.llvm.values import Val, index
from pyopt.backend.translation.program import Program
from pyopt.backend.translation.views import View
from pyopt.ir import (
    Block,
    BranchLike,
    MemRefType,
    Mixed,
    Operation,
    OpTable,
    Region,
    Value,
    VectorType,
    reverse_postorder,
)
from pyopt.target.selection import target_of

_STACK_ALIGNMENT = 16

# A rule returns the parts of all the op's results, or the one part or view that it has.
Translated = Val | View | Parts | None
Rule = Callable[["Translator", Any], Translated]
translates: OpTable[Rule] = OpTable("pyopt.backend.rules.{}")


class StackScope:
    """A stretch of code at whose end the stack may be reset, if anything in it grew the stack."""

    def __init__(self, start: Label) -> None:
        self.start = start
        self.has_grown = False
        self.is_outlived = False  # by memory that was allocated in it


class Translator(Code):
    """The code of a function, and what each MLIR value has become in it."""

    def __init__(self, program: Program, origin: Operation, name: str) -> None:
        super().__init__(program.unit)
        self.program = program
        self.options = program.unit.options
        self.name = name
        self.values: dict[Value, Parts] = {}
        self.labels: dict[Block, Label] = {}
        self.special_rules: dict[Operation, Rule] = {}  # which take the place of the usual ones
        self.stack_scopes: list[StackScope] = []
        self.frame_bytes = 0  # of the buffers that are reserved when the function starts
        self.may_use_threads = self.options.threads != 1
        # What decides whether LLVM may unroll and vectorize a loop.
        self.holds_vector_code = False  # the current op, at any depth
        self.is_in_remainder = False
        self.blocks_after_wide_loop: set[Block] = set()
        self.subprogram = Subprogram(self.unit, origin.loc, name)
        self.debug_location = self.subprogram.location(origin.loc)

    def finish(
        self, symbol: Val, result: str, parameters: Iterable[object], tail: str = ""
    ) -> None:
        self.define(symbol, result, parameters, f"{tail} {self.subprogram.attachment}")

    def __getitem__(self, value: Mixed) -> Val:
        """A scalar, a 1-D vector or a static index."""
        if isinstance(value, int):
            return index(value)
        parts = self.values[value]
        if len(parts) != 1:
            raise UntranslatableError(f"has no native form for type '{value.type}'")
        return parts[0]

    def each(self, values: Iterable[Mixed]) -> list[Val]:
        return [self[value] for value in values]

    def parts(self, values: Iterable[Value]) -> list[Val]:
        return [part for value in values for part in self.values[value]]

    def view(self, value: Value) -> View:
        return View.of(value.type_as(MemRefType), self.values[value])

    def bind(self, values: Iterable[Value], parts: Parts) -> None:
        start = 0
        for value in values:
            end = start + len(part_types(value.type))
            self.values[value] = parts[start:end]
            start = end
        assert start == len(parts), "the parts do not match the values"

    def label_for(self, values: Iterable[Value]) -> Label:
        return self.label(type_ for value in values for type_ in part_types(value.type))

    def translate(self, op: Operation) -> None:
        rule = self.special_rules.get(op) or translates.get(op)
        if rule is None:
            raise op.error("cannot be compiled to native code")
        outer_location, outer_holds_vectors = self.debug_location, self.holds_vector_code
        self.debug_location = self.subprogram.location(op.loc)
        self.holds_vector_code = False
        try:
            for result in op.results:
                part_types(result.type)
            results = rule(self, op)
        except UntranslatableError as error:
            raise op.error(str(error)) from None
        if isinstance(results, Val):
            results = [results]
        self.bind(op.results, results.parts if isinstance(results, View) else results or ())
        takes_vectors = any(isinstance(operand.type, VectorType) for operand in op.operands)
        self.holds_vector_code |= outer_holds_vectors or takes_vectors
        self.debug_location = outer_location

    def inline(self, block: Block, arguments: Parts = ()) -> list[Val]:
        """Translates a block but for its terminator, and returns the parts of what that yields."""
        self.bind(block.arguments, arguments)
        for op in block.ops[:-1]:
            self.translate(op)
        return self.parts(block.terminator.operands)

    def inline_region(
        self, region: Region, arguments: Parts, leave: Callable[[Operation], None]
    ) -> None:
        """Translates the reachable blocks. `leave` translates each terminator that exits."""
        blocks = reverse_postorder(region)
        for block in blocks[1:]:
            self.labels[block] = self.label_for(block.arguments)
        for block in blocks:
            self.inline(
                block, arguments if block is region.entry else self.start(self.labels[block])
            )
            if isinstance(block.terminator, BranchLike):
                self.translate(block.terminator)
            else:
                leave(block.terminator)

    @contextmanager
    def stack_scope(self, always_ends: bool = False) -> Iterator[None]:
        """Frees at its end the stack memory that the code in it allocates."""
        scope = StackScope(self.current)
        position = len(scope.start.lines)
        self.stack_scopes.append(scope)
        yield
        self.stack_scopes.pop()
        if scope.is_outlived and not always_ends:
            self.note_stack_growth(escapes=True)
        elif scope.has_grown:
            saved = self.intrinsic("stacksave", result="ptr")
            scope.start.lines.insert(position, self.current.lines.pop())
            self.intrinsic("stackrestore", saved, result="void")

    def note_stack_growth(self, escapes: bool) -> None:
        if self.stack_scopes:
            self.stack_scopes[-1].has_grown = True
            self.stack_scopes[-1].is_outlived |= escapes

    def grow_stack(
        self, type_: str, count: Val, alignment: int | None = None, escapes: bool = False
    ) -> Val:
        """Fresh stack memory each time control passes here."""
        self.note_stack_growth(escapes)
        return self.sized_alloca(type_, count, alignment)

    def sized_alloca(self, type_: str, count: Val, alignment: int | None) -> Val:
        # LLVM stores a call's vector arguments as if this had left the stack aligned for them.
        if (widest := target_of(self.options).vector_bytes) > _STACK_ALIGNMENT:
            alignment = max(alignment or widest, widest)
        return self.value("ptr", f"alloca {type_}, {count}{align(alignment)}")
