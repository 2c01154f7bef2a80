"""The program behind one call, for reading and for a Makefile."""

from __future__ import annotations

import io
import os
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

from pyopt.backend.emission import emit
from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.python.compilation import defined_functions, lower
from pyopt.driver.python.derivatives import map_leaves
from pyopt.driver.python.templates import Template
from pyopt.driver.steps import prepare
from pyopt.frontend.interface import CallType, NDArrayType, NumberType
from pyopt.ir import Diagnostic, SymbolRefAttr, handling_diagnostics
from pyopt.passes.options import CompileOptions
from pyopt.syntax import PrintOptions, print_op

_KINDS = {".o": "obj", ".h": "header", ".so": "shared", ".ll": "llvm", ".s": "asm"}


class Lowered:
    """`str` gives its MLIR, as it is before any pass."""

    def __init__(self, template: Template, call: CallType) -> None:
        self._template, self._call = template, call

    def __str__(self) -> str:
        return print_op(
            self._template.translate(self._call).module, PrintOptions(source_names=True)
        )

    def schedule(self) -> str:
        """That of each loop nest, as `--print-schedule` shows it."""
        with redirect_stderr(io.StringIO()) as printed:
            self._compile_with(self._template.options._replace(print_schedule=True))
        return printed.getvalue()

    def remarks(self) -> str:
        """What a derivative keeps on its tape and why, as `--remarks` shows it."""
        remarks: list[Diagnostic] = []
        with handling_diagnostics(remarks.append):
            self._compile_with(self._template.options._replace(remarks=True))
        return "".join(f"{remark}\n" for remark in remarks)

    def _compile_with(self, options: CompileOptions) -> None:
        _compile(self._template.translate(self._call).module.clone(), options)

    def write(self, *paths: str | os.PathLike[str], name: str | None = None) -> None:
        """Writes files for C, of the kind that each suffix says: .o, .h, .so, .ll or .s.

        `name` is that of the function in them. A failed test there ends the process.
        """
        if unknown := [os.fspath(path) for path in paths if Path(path).suffix not in _KINDS]:
            raise ValueError(f"'{unknown[0]}' ends in none of {', '.join(_KINDS)}")
        arguments = tuple(map_leaves(type_, _unassuming) for type_ in self._call.arguments)
        translation = self._template.translate(CallType(arguments))
        module = translation.module.clone()
        _export(module, translation.entry, name or self._template.name)
        options = self._template.options._replace(recovers=False)
        _compile(module, options)
        for path in map(Path, paths):
            path.write_bytes(emit(module, _KINDS[path.suffix], options))


def _unassuming(leaf: NDArrayType | NumberType) -> NDArrayType | NumberType:
    """No other code is there for a caller in C whose arrays are short or numbers negative."""
    if isinstance(leaf, NDArrayType):
        return replace(leaf, least_size=0)
    return replace(leaf, is_natural=False)


def _compile(module: ModuleOp, options: CompileOptions) -> None:
    prepare(module, options)
    lower(module, options)


def _export(module: ModuleOp, entry: str, name: str) -> None:
    """Renames the entry. A function that has the name gets that of the entry."""
    swapped = {SymbolRefAttr(entry): SymbolRefAttr(name), SymbolRefAttr(name): SymbolRefAttr(entry)}
    for op in module.walk():
        op.attributes |= {key: swapped[v] for key, v in op.attributes.items() if v in swapped}
    for old, function in defined_functions(module).items():
        function.sym_name = {entry: name, name: entry}.get(old, old)
