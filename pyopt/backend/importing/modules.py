"""Reads the functions and globals of a module."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from pyopt.backend.importing.bodies import BodyReader
from pyopt.backend.importing.constants import ConstantPool, as_attribute
from pyopt.backend.importing.instructions import convention_of, results_of, stated
from pyopt.backend.importing.tokens import TextValue, Tokens, name_of
from pyopt.dialects import llvm
from pyopt.dialects.llvm.attributes import LINKAGE, ZeroAttr
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    Block,
    Builder,
    DictAttr,
    FileLoc,
    Location,
    Operation,
    StringAttr,
    Type,
    unquote,
)

_STRUCT = re.compile(r"(?m)^(%\S+) = type (.*)")
_GROUP = re.compile(r"(?m)^attributes (#\d+) = \{ (.*) \}")
_TRAIT = re.compile(r'("[^"]*")=("[^"]*")|"[^"]*"|(\w+)(?:\([^)]*\))?')
_ENTITY = re.compile(r"(?m)^(@.*|declare .*|define .*)(?:(?<=\{)\n((?:(?!\}$).*\n)*))?")
_PLACE = re.compile(
    r"(?m)^(!\d+) = (?:distinct )?!DILocation\(line: ([1-9]\d*)(?:, column: (\d+))?"
)
_FLAGS = {
    "noinline": "no_inline",
    "alwaysinline": "always_inline",
    "nounwind": "no_unwind",
    "willreturn": "will_return",
}
_FIELDS_BY_WORD = {
    **dict.fromkeys(LINKAGE.words, "linkage"),
    **dict.fromkeys(("hidden", "protected"), "visibility"),
    **dict.fromkeys(("unnamed_addr", "local_unnamed_addr"), "unnamed_addr"),
    **{word: word for word in ("dso_local", "thread_local", "externally_initialized")},
}
_HOOKS = {"llvm.global_ctors": llvm.ConstructorsOp, "llvm.global_dtors": llvm.DestructorsOp}
_MACHINE = ("target-cpu", "target-features", "tune-cpu", "reciprocal-estimates")


class ModuleReader:
    """`rename` and `locate` take a symbol's name in the text."""

    def __init__(
        self,
        text: str,
        rename: Callable[[str], str],
        locate: Callable[[str], Location],
        names_machine: bool,
    ) -> None:
        # The cases of a switch have lines of their own.
        self._text = text.replace("\n    ", " ").replace("\n  ]", " ]")
        self._rename = rename
        self._locate = locate
        self._names_machine = names_machine
        self._structs: dict[str, str] = dict(_STRUCT.findall(text))
        self._groups: dict[str, str] = dict(_GROUP.findall(text))
        self._places = {node: (int(n), int(c or 0)) for node, n, c in _PLACE.findall(text)}

    def read(self) -> list[Operation]:
        ops: list[Operation] = []
        functions: dict[str, llvm.FuncOp] = {}
        bodies = []
        for head, body in _ENTITY.findall(self._text):
            line = Tokens(head, self._structs)
            if head[0] == "@":
                ops.append(self._global(line))
            elif not re.search(r" @llvm\.[\w.]+\(", head):
                name, function, parameters = self._function(line)
                ops.append(functions.setdefault(name, function))
                if body:
                    bodies.append((function, parameters, body))
        for function, parameters, body in bodies:
            reader = BodyReader(function, functions, self._structs, self._rename)
            reader.read(parameters, filter(None, body.split("\n")), self._places_in(function, body))
        return ops

    def _places_in(self, function: Operation, body: str) -> Mapping[str, Location]:
        file = function.loc.position
        if not self._places or file is None:
            return {}
        nodes = self._places.keys() & re.findall(r"!\d+", body)
        return {node: Location(stated=FileLoc(file.file, *self._places[node])) for node in nodes}

    def _global(self, line: Tokens) -> Operation:
        name = name_of(line.take())
        line.expect("=")
        fields = _fields(line)
        fields["sym_name"] = self._rename(name)
        space = line.address_space()
        fields |= _fields(line)
        kind, type_ = line.take(), line.type()
        symbol: llvm.LinkedSymbol
        value: TextValue | None
        if kind == "alias":
            line.expect(",")
            symbol = llvm.AliasOp(alias_type=type_, **fields)
            value = line.typed() if line.starts_type() else line.term(llvm.PTR)
        else:
            value = None if line.peek() in ("", ",") else line.term(type_)
            if value and name in _HOOKS:
                return self._hooks(name, value)
            fields |= _placement(line) | {"constant": kind == "constant", "addr_space": space}
            attribute = value and as_attribute(value)
            symbol = llvm.GlobalOp(global_type=type_, value=attribute, **fields)
            value = None if attribute else value
        symbol.loc = self._locate(name)
        if value is not None:
            builder = Builder(symbol.body.add(Block()), None, symbol.loc)
            builder.insert(llvm.ReturnOp(value=ConstantPool(builder, self._rename)(value)))
        return symbol

    def _hooks(self, name: str, table: TextValue) -> Operation:
        rows = [row.members for row in table.members]
        op = _HOOKS[name](
            functions=[self._rename(name_of(row[1].text)) for row in rows],
            priorities=[row[0].number for row in rows],
            data=[ZeroAttr()] * len(rows),
        )
        op.loc = self._locate(name)
        return op

    def _function(self, line: Tokens) -> tuple[str, llvm.FuncOp, list[str]]:
        def parameter() -> tuple[Type, DictAttr, str] | None:
            if line.accept("..."):
                return None
            type_, traits = line.type(), line.traits(line.ends_traits)
            return type_, traits, line.take() if line.peek()[0] == "%" else ""

        line.take()
        fields = _fields(line)
        fields["convention"] = convention_of(line)
        traits, result, name = line.traits(line.starts_type), line.type(), name_of(line.take())
        parameters = line.bracketed(parameter)
        fixed = [each for each in parameters if each]
        fields |= _fields(line)
        if line.peek().startswith("#"):
            fields |= self._traits(self._groups[line.take()])
        inputs = tuple(type_ for type_, _, _ in fixed)
        function = llvm.FuncOp(
            sym_name=self._rename(name),
            prototype=llvm.PrototypeType(inputs, results_of(result), None in parameters),
            arg_attrs=stated([each for _, each, _ in fixed]),
            res_attrs=stated([traits]),
            **fields,
            **_placement(line),
        )
        function.loc = self._locate(name)
        return name, function, [each for _, _, each in fixed]

    def _traits(self, group: str) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        passed: list[Attribute] = []
        for key, value, word in _TRAIT.findall(group):
            if word in _FLAGS:
                fields[_FLAGS[word]] = True
            elif word in llvm.FUNCTION_TRAITS:
                passed.append(StringAttr(word))
            elif key and (self._names_machine or unquote(key) not in _MACHINE):
                passed.append(ArrayAttr((StringAttr(unquote(key)), StringAttr(unquote(value)))))
        return fields | {"passthrough": ArrayAttr(tuple(passed)) if passed else None}


def _fields(line: Tokens) -> dict[str, Any]:
    """Those of the words that come next. A flag is set by any word."""
    return {_FIELDS_BY_WORD[word]: word for word in line.words(_FIELDS_BY_WORD)}


def _placement(line: Tokens) -> dict[str, Any]:
    section = line.after("section")
    return {"section": section and unquote(section), "alignment": line.alignment()}
