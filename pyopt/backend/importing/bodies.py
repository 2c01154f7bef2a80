"""Reads the blocks of a function. A phi becomes an argument, which the branches to it pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from pyopt.backend.importing.constants import ConstantPool
from pyopt.backend.importing.instructions import Referents, read_instruction
from pyopt.backend.importing.tokens import FLAGS, TextValue, Tokens
from pyopt.dialects import cf, llvm
from pyopt.ir import Block, Builder, Location, Operation, Value

_ATTACHMENT = re.compile(r", !([\w.]+) (!\d+)")
_TERMINATORS = ("ret", "br", "switch", "unreachable")


class BodyReader:
    def __init__(
        self,
        function: llvm.FuncOp,
        functions: Mapping[str, llvm.FuncOp],
        structs: Mapping[str, str],
        rename: Callable[[str], str],
    ) -> None:
        self._function = function
        self._structs = structs
        self._prologue = Block()  # the constants, which end up at the start of the entry
        self._constant = ConstantPool(Builder(self._prologue, None, function.loc), rename)
        self._scope = Referents(self._value_of, rename, functions)
        self._values: dict[str, Value] = {}
        self._blocks: dict[str, Block] = {}
        self._passed: dict[tuple[Block, Block], dict[int, TextValue]] = {}

    def read(
        self, parameters: Iterable[str], lines: Iterable[str], places: Mapping[str, Location]
    ) -> None:
        """`places` has the location for each node of debug information."""
        body = self._function.body
        block = entry = body.add(Block(self._function.prototype.inputs))
        self._values.update(zip(parameters, entry.arguments, strict=True))
        phis: list[tuple[Block, int, TextValue, str]] = []
        ends: list[tuple[Block, Tokens, Location]] = []
        for number, text in enumerate(lines):
            if not text.startswith(" "):
                block = body.add(Block()) if number else entry
                self._blocks["%" + text.partition(";")[0].rstrip().removesuffix(":")] = block
                continue
            loc = self._function.loc
            if "!" in text:
                loc = places.get(dict(_ATTACHMENT.findall(text)).get("dbg", ""), loc)
                text = _ATTACHMENT.sub("", text)
            line = Tokens(text, self._structs)
            name = line.take() if line.peek(1) == "=" else ""
            line.accept("=")
            if line.peek() in _TERMINATORS:
                ends.append((block, line, loc))
            elif line.accept("phi"):
                line.words(FLAGS)
                argument = block.add_argument(type_ := line.type(), loc)
                self._define(name, argument)
                while line.accept("["):
                    term, _, source, _ = line.term(type_), line.take(), line.take(), line.take()
                    phis.append((block, argument.index, term, source))
                    line.accept(",")
            elif op := read_instruction(self._scope, line):
                block.insert(op).loc = loc
                if name:
                    self._define(name, op.result)
        for block, position, term, source in phis:
            self._passed.setdefault((self._blocks.get(source, entry), block), {})[position] = term
        for block, line, loc in ends:
            block.insert(self._terminator(block, line)).loc = loc
        first = entry.first
        for op in self._prologue.ops:
            entry.insert(op.detach(), first)

    def _value_of(self, term: TextValue) -> Value:
        if term.kind != "%":
            return self._constant(term)
        if term.text not in self._values:  # of a block further down
            self._values[term.text] = Value(term.type)
        return self._values[term.text]

    def _define(self, name: str, value: Value) -> None:
        if name in self._values:
            self._values[name].replace_uses_with(value)
        self._values[name] = value

    def _edge(self, source: Block, line: Tokens) -> tuple[Block, list[Value]]:
        line.accept(",")
        line.expect("label")
        target = self._blocks[line.take()]
        passed = self._passed.get((source, target), {})
        return target, [self._value_of(term) for term in passed.values()]

    def _terminator(self, block: Block, line: Tokens) -> Operation:
        opcode = line.take()
        if opcode == "unreachable":
            return llvm.UnreachableOp()
        if opcode == "ret":
            return llvm.ReturnOp(
                value=None if line.accept("void") else self._value_of(line.typed())
            )
        if line.peek() == "label":
            return llvm.BranchOp(*self._edge(block, line))
        selector, first = self._value_of(line.typed()), self._edge(block, line)
        if opcode == "br":
            return llvm.CondBranchOp(selector, *first, *self._edge(block, line))
        cases = line.bracketed(lambda: cf.Case(line.typed().number, *self._edge(block, line)))
        return llvm.SwitchOp(selector, *first, cases)
