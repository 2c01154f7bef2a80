"""One module of LLVM IR, while it is being written."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pyopt.backend.llvm.machine import Effort, TargetMachine
from pyopt.backend.llvm.values import Val, spell_bytes
from pyopt.ir import Operation, to_bytes
from pyopt.passes.options import CompileOptions

_NODE = re.compile(r"!\d+")
_LOOP_ID = re.compile(r"(?<=!llvm\.loop )!\d+")


def global_ref(name: str) -> Val:
    return Val("ptr", "@" + spell_bytes(to_bytes(name)))


class Unit:
    """Collects definitions, declarations and metadata, each once."""

    def __init__(self, target: TargetMachine, options: CompileOptions) -> None:
        self.target = target
        self.options = options
        self.definitions: dict[Val, str] = {}
        self.declarations: dict[Val, str] = {}
        self.named_metadata: dict[str, list[str]] = {}
        self.retained: list[Val] = []  # kept even while nothing refers to them
        self.device_images: dict[Operation, str] = {}  # the PTX of each gpu.module
        self.apart: dict[Val, Effort] = {}  # functions to compile alone
        self.unique: set[Val] = set()  # local functions of which those must not get copies
        self._hooks: dict[str, list[str]] = {}
        self._struct_names: dict[str, str] = {}
        self._nodes: dict[str, str] = {}
        self._node_numbers: dict[str, str] = {}
        self._strings: dict[str, Val] = {}
        self._functions: dict[str, Val] = {}
        self._taken: dict[str, int] = {}

    def local_symbol(self, stem: str) -> Val:
        """A fresh name that no symbol of C or of LLVM has."""
        count = self._taken[stem] = self._taken.get(stem, 0) + 1
        return global_ref(f"local.{stem}" if count == 1 else f"local{count}.{stem}")

    def shared(self, symbol: Val) -> Val:
        """The local function `symbol`, or in its place an earlier one with the same code."""
        code = self.definitions[symbol].replace(symbol.ref, "", 1)
        # Each loop has a node of its own, whose hints follow its number.
        code = _LOOP_ID.sub(lambda loop: self._nodes[loop[0]].partition(",")[2], code)
        if (first := self._functions.setdefault(code, symbol)) != symbol:
            del self.definitions[symbol]
        return first

    def library_function(self, name: str, result: str, parameters: str, traits: str = "") -> Val:
        """Declares a function of the C, math or OpenMP library."""
        symbol = global_ref(name)
        self.declarations.setdefault(
            symbol, f"declare {result} {symbol.ref}({parameters}) {traits}"
        )
        return symbol

    def add_hook(self, kind: str, function: Val, priority: int = 2**16 - 1) -> None:
        """Has the loader call `function`: first if `kind` is `ctors`, and last if `dtors`."""
        table, row = global_ref(f"llvm.global_{kind}"), "{ i32, ptr, ptr }"
        rows = self._hooks.setdefault(kind, [])
        rows.append(f"{row} {{ i32 {priority}, {function}, ptr null }}")
        self.definitions[table] = (
            f"{table.ref} = appending global [{len(rows)} x {row}] [{', '.join(rows)}]"
        )

    def calls(self, name: str) -> bool:
        return global_ref(name) in self.declarations

    def string(self, text: str) -> Val:
        """The address of a constant C string."""
        if text not in self._strings:
            symbol = self._strings[text] = self.local_symbol("string")
            data = to_bytes(text) + b"\0"
            self.definitions[symbol] = (
                f"{symbol.ref} = private unnamed_addr constant "
                f"[{len(data)} x i8] c{spell_bytes(data)}"
            )
        return self._strings[text]

    def node(self, text: str) -> str:
        """The number of a metadata node. In a distinct one, `!self` stands for that number."""
        if text in self._node_numbers:
            return self._node_numbers[text]
        number = f"!{len(self._nodes)}"
        if not text.startswith("distinct"):
            self._node_numbers[text] = number
        elif text.startswith("distinct !{!self"):
            text = text.replace("!self", number, 1)
        self._nodes[number] = text
        return number

    def named_struct(self, spelled: str) -> str:
        """A short name for a struct type."""
        return self._struct_names.setdefault(spelled, f"%struct{len(self._struct_names)}")

    def text(self) -> str:
        declared = {s: text for s, text in self.declarations.items() if s not in self.definitions}
        return self.text_of(self.definitions | declared)

    def text_of(self, symbols: dict[Val, str]) -> str:
        """A module of these definitions and declarations, with what they need."""
        functions = "\n".join(text for text in symbols.values() if text.startswith("define"))
        named = [f"!{name} = !{{{', '.join(n)}}}" for name, n in self.named_metadata.items()]
        lines = [
            f'target datalayout = "{self.target.data_layout}"',
            f'target triple = "{self.target.triple}"',
            *(f"{name} = type {t}" for t, name in self._struct_names.items() if name in functions),
            *symbols.values(),
            *named,
            *(f"{number} = {self._nodes[number]}" for number in self._nodes_in(functions, *named)),
        ]
        if retained := [str(symbol) for symbol in self.retained if symbol in symbols]:
            lines.append(
                f"@llvm.compiler.used = appending global [{len(retained)} x ptr] "
                f'[{", ".join(retained)}], section "llvm.metadata"'
            )
        return "\n".join(lines) + "\n"

    def _nodes_in(self, *texts: str) -> Iterable[str]:
        found: dict[str, None] = {}
        pending = list(texts)
        while pending:
            for number in _NODE.findall(pending.pop()):
                if number in self._nodes and number not in found:
                    found[number] = None
                    pending.append(self._nodes[number])
        return found
