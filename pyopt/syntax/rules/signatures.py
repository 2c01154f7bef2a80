"""Reads and prints the signature of a function-like op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.ir import Attribute, DictAttr, FunctionLike, FunctionType, LocationAttr, Region, Type
from pyopt.syntax.parsing.reader import Argument, Reader
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.printing.printer import Printer
from pyopt.syntax.registry import rule
from pyopt.syntax.rules.core import Attrs

SIGNATURE_ATTRS = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")
Dictionaries = Sequence[DictAttr] | None


class ParsedParameter(NamedTuple):
    argument: Argument | None
    type: Type
    attrs: Attrs


class Signature(NamedTuple):
    """`arguments` is empty if the parameters have no names."""

    arguments: list[Argument]
    function_type: FunctionType
    arg_attrs: tuple[DictAttr, ...] | None
    res_attrs: tuple[DictAttr, ...] | None

    @property
    def fields(self) -> dict[str, object]:
        """For `FunctionLike.build`."""
        return {name: getattr(self, name) for name in self._fields[1:]}


@rule
def named_parameter(
    r: Reader, name: Token, type_: Type, attrs: Attrs | None, loc: LocationAttr | None
) -> ParsedParameter:
    return ParsedParameter(Argument(name, type_, loc), type_, attrs or {})


@rule
def unnamed_parameter(
    r: Reader, type_: Type, attrs: Attrs, _: LocationAttr | None
) -> ParsedParameter:
    return ParsedParameter(None, type_, attrs)


@rule
def one_signature_result(r: Reader, type_: Type) -> list[tuple[Type, Attrs]]:
    return [(type_, {})]


def dictionaries(all_attrs: Sequence[Attrs]) -> tuple[DictAttr, ...] | None:
    return tuple(map(DictAttr.of, all_attrs)) if any(all_attrs) else None


@rule
def signature(
    r: Reader, inputs: list[ParsedParameter], results: list[tuple[Type, Attrs]]
) -> Signature:
    arguments = [parameter.argument for parameter in inputs if parameter.argument]
    if 0 < len(arguments) < len(inputs):
        raise ValueError("expected all parameters or none to have SSA names")
    return Signature(
        arguments,
        FunctionType(tuple(p.type for p in inputs), tuple(type_ for type_, _ in results)),
        dictionaries([parameter.attrs for parameter in inputs]),
        dictionaries([attrs for _, attrs in results]),
    )


def print_signature(op: FunctionLike, p: Printer) -> str:
    """The parameters and results, which follow the function's name."""
    type_ = op.function_type
    parameters = ", ".join(spell_parameters(op.body, type_.inputs, op.arg_attrs, p))
    return f"({parameters}){spell_results(type_.results, op.res_attrs, p)}"


def _entries(all_attrs: Dictionaries, index: int) -> Sequence[tuple[str, Attribute]]:
    return all_attrs[index].entries if all_attrs else ()


def spell_parameters(
    body: Region, types: Sequence[Type], all_attrs: Dictionaries, p: Printer
) -> list[str]:
    if not body.blocks:
        return spell_types(types, all_attrs, p)
    return [p.argument(a, _entries(all_attrs, a.index)) for a in body.entry.arguments[: len(types)]]


def spell_types(types: Sequence[Type], all_attrs: Dictionaries, p: Printer) -> list[str]:
    return [p.type(t) + p.dictionary(_entries(all_attrs, i)) for i, t in enumerate(types)]


def spell_results(types: Sequence[Type], all_attrs: Dictionaries, p: Printer) -> str:
    if any(attrs.entries for attrs in all_attrs or ()):
        return f" -> ({', '.join(spell_types(types, all_attrs, p))})"
    return p.arrow_types(types)
