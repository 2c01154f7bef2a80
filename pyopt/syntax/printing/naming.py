"""Gives values and blocks the names that mlir-opt would."""

from __future__ import annotations

import re
from operator import attrgetter

from pyopt.ir import Block, FunctionLike, Operation, Region, Value
from pyopt.ir.declarations.loops import PINNED
from pyopt.syntax.registry import argument_names, result_names

_ATTRIBUTES = attrgetter("attributes")


class _ValueNames(dict[Value, str]):
    def __missing__(self, value: Value) -> str:
        return "%<<UNKNOWN SSA VALUE>>"


class Names:
    """Sibling regions reuse names unless they are `unique`. The generic form has numbers only."""

    def __init__(self, root: Operation, generic: bool, unique: bool, given: bool = False) -> None:
        self.values = _ValueNames()
        self.blocks: dict[Block, str] = {}
        # What stands before the name of an op, up to the `=`.
        self.result_lists: dict[Operation, str] = {}
        self._generic = generic
        self._unique = unique
        self._keeps_names = given  # those of the source, to which a pinned schedule refers
        self._next_value = self._next_argument = self._next_suffix = 0
        self._taken: dict[str, None] = {}
        self._name_results(root)
        for region in reversed(root.regions):
            self._name_region(region)

    def _name_region(self, region: Region) -> None:
        kept_names = self._keeps_names
        if not (self._generic or kept_names) and isinstance(region.parent, FunctionLike):
            self._keeps_names = PINNED in set[str]().union(*map(_ATTRIBUTES, region.walk()))
        counters = self._next_value, self._next_argument, self._next_suffix
        taken_outside = len(self._taken)
        nested: list[Region] = []
        for number, block in enumerate(region.blocks):
            self.blocks[block] = f"^bb{number}"
            if block.arguments:
                self._name_arguments(block, is_entry=number == 0)
            op = block.first
            while op is not None:
                if op.results:
                    self._name_results(op)
                nested += op.regions
                op = op.next
        for inner in reversed(nested):
            self._name_region(inner)
        self._keeps_names = kept_names
        if not self._unique:
            self._next_value, self._next_argument, self._next_suffix = counters
            while len(self._taken) > taken_outside:
                self._taken.popitem()

    def _name_arguments(self, block: Block, is_entry: bool) -> None:
        owner = block.parent_op
        suggest = None if self._generic or owner is None else argument_names.get(owner)
        suggested = suggest(owner, block) if suggest else ()
        for argument in block.arguments:
            if self._keeps_names and (name := _source_name(argument)):
                self.values[argument] = self._fresh(name)
            elif argument.index < len(suggested):
                self.values[argument] = self._fresh(suggested[argument.index])
            elif is_entry:
                self.values[argument] = self._fresh(f"arg{self._next_argument}")
                self._next_argument += 1
            else:
                self.values[argument] = self._fresh("")

    def _name_results(self, op: Operation) -> None:
        """A suggested name starts a group of results, and an empty one continues it."""
        suggest = None if self._generic else result_names.get(op)
        suggested = (suggest and suggest(op)[: len(op.results)]) or ("",)
        if len(op.results) == 1:
            if self._keeps_names and (name := _source_name(op.result)):
                suggested = (name,)
            self.values[op.results[0]] = name = self._fresh(suggested[0])
            self.result_lists[op] = f"{name} = "
            return
        starts = [index for index, name in enumerate(suggested) if name or not index]
        groups = []
        for start, end in zip(starts, [*starts[1:], len(op.results)], strict=True):
            if members := op.results[start:end]:
                name = self._fresh(suggested[start])
                groups.append(name if len(members) == 1 else f"{name}:{len(members)}")
                for number, result in enumerate(members):
                    self.values[result] = name if len(members) == 1 else f"{name}#{number}"
        self.result_lists[op] = f"{', '.join(groups)} = " if groups else ""

    def _fresh(self, suggestion: str) -> str:
        if not suggestion:
            self._next_value += 1
            return f"%{self._next_value - 1}"
        name = stem = suggestion if suggestion.isidentifier() else _sanitized(suggestion)
        while name in self._taken:
            name = f"{stem}_{self._next_suffix}"
            self._next_suffix += 1
        self._taken[name] = None
        return f"%{name}"


def _source_name(value: Value) -> str:
    """Empty for a number."""
    return value.name if value.name and value.name[0].isalpha() else ""


def _sanitized(name: str) -> str:
    name = re.sub(r"[^\w$.-]", lambda match: f"{ord(match[0]):X}", name.replace(" ", "_"))
    return f"_{name}" if name[0].isdigit() else name
