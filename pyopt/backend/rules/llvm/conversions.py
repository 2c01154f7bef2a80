"""The casts between builtin and LLVM types that a partial conversion by mlir-opt leaves behind."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.types import UntranslatableError, part_types, register_type
from pyopt.backend.llvm.values import Val, poison
from pyopt.backend.translation.translator import Translator
from pyopt.backend.translation.views import View
from pyopt.dialects import llvm
from pyopt.ir import MemRefType, Operation, Type, Value


def regrouped(t: Translator, op: Operation) -> Parts:
    """The results have the same fields as the operands: a memref those of its descriptor."""
    fields = [field for value in op.operands for field in _fields_of(t, value)]
    wanted = [type_ for result in op.result_types for _, type_ in _leaves(result)]
    if [field.type for field in fields] != wanted:
        raise UntranslatableError("casts between types whose fields differ")
    remaining = iter(fields)
    return [part for type_ in op.result_types for part in _assembled(t, type_, remaining)]


def _leaves(type_: Type, path: str = "") -> Iterator[tuple[str, str]]:
    """The position and the type of each field."""
    if isinstance(type_, llvm.StructType | llvm.ArrayType):
        count = type_.length if isinstance(type_, llvm.ArrayType) else len(type_.fields or ())
        for index in range(count):
            yield from _leaves(llvm.member_type(type_, [index]), f"{path}, {index}")
    else:
        yield from ((path, part) for part in part_types(type_))


def _fields_of(t: Translator, value: Value) -> Parts:
    if isinstance(value.type, MemRefType):
        return t.view(value).descriptor(t)
    if not isinstance(value.type, llvm.StructType | llvm.ArrayType):
        return t.values[value]
    return [t.value(type_, f"extractvalue {t[value]}{at}") for at, type_ in _leaves(value.type)]


def _assembled(code: Code, type_: Type, fields: Iterator[Val]) -> Parts:
    placed = [(path, next(fields)) for path, _ in _leaves(type_)]
    if not isinstance(type_, llvm.StructType | llvm.ArrayType):
        own = [field for _, field in placed]
        return (
            View.from_descriptor(code, type_, own).parts if isinstance(type_, MemRefType) else own
        )
    whole = poison(register_type(type_))
    for path, field in placed:
        whole = code.value(whole.type, f"insertvalue {whole}, {field}{path}")
    return [whole]
