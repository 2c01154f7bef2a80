"""Prints numbers and vectors as mlir-runner does, with nothing but printf."""

from __future__ import annotations

import math

from pyopt.backend.llvm.code import Code, Parts, Range
from pyopt.backend.llvm.conversions import widen
from pyopt.backend.llvm.types import row_length
from pyopt.backend.llvm.values import NULL, Val, index
from pyopt.ir import ComplexType, FloatType, IntegerType, Type, VectorType

_DIGITS_PER_WORD = 18


def printf(code: Code, format_: str, *arguments: Val) -> None:
    if code.unit.target.is_device:
        packed = code.spill(arguments) if arguments else NULL
        code.library_call("vprintf", "i32", code.unit.string(format_), packed)
        return
    callee = code.unit.library_function("printf", "i32", "ptr, ...", "nounwind")
    code.call("i32 (ptr, ...)", callee, code.unit.string(format_), *arguments)


def print_text(code: Code, text: str) -> None:
    if text:
        printf(code, text.replace("%", "%%"))


def print_value(code: Code, type_: Type, parts: Parts) -> None:
    if isinstance(type_, ComplexType):
        for before, part in zip("(,", parts, strict=True):
            print_text(code, before)
            _print_number(code, type_.element, part)
        print_text(code, ")")
    elif not isinstance(type_, VectorType):
        _print_number(code, type_, parts[0])
    elif type_.rank > 1:
        rows, inner = len(parts) // type_.shape[0], VectorType(type_.shape[1:], type_.element)
        for start in range(0, len(parts), rows):
            print_text(code, ", " if start else "( ")
            print_value(code, inner, parts[start : start + rows])
        print_text(code, " )")
    else:

        def print_lane(lane: Val) -> None:
            separators = code.unit.string("( "), code.unit.string(", ")
            printf(code, "%s", code.select(code.compare("eq", lane, 0), *separators))
            _print_number(code, type_.element, code.extract(parts[0], lane))

        code.repeat(Range(index(0), index(row_length(type_))), print_lane)
        print_text(code, " )")


def _print_number(code: Code, type_: Type, number: Val) -> None:
    if isinstance(type_, FloatType):
        printf(code, "%g", code.cast("fpext", widen(code, type_, number), "double"))
        return
    signed = isinstance(type_, IntegerType) and type_.sign != "u" and type_.width > 1
    if number.width <= 64:
        printf(code, "%lld" if signed else "%llu", code.resize(number, "i64", signed))
        return
    if signed:
        with code.when(code.compare("slt", number, 0)):
            print_text(code, "-")
        number = code.intrinsic("abs", number, "i1 0")
    _print_wide(code, number)


def _print_wide(code: Code, magnitude: Val) -> None:
    """Splits a number into words of decimal digits, and prints those that follow any zeros."""
    count = math.ceil(magnitude.width * math.log10(2) / _DIGITS_PER_WORD)
    words = code.stack_slot(f"[{count} x i64]")

    def split(position: Val, carried: Parts) -> Parts:
        rest, first = carried
        word = code.resize(code.binary("urem", rest, 10**_DIGITS_PER_WORD), "i64")
        slot = code.subtract(index(count - 1), position)
        code.store(word, code.advance(words, "i64", slot))
        first = code.select(code.compare("ne", word, 0), slot, first)
        return code.binary("udiv", rest, 10**_DIGITS_PER_WORD), first

    def print_word(slot: Val) -> None:
        is_first = code.compare("eq", slot, first)
        digits = code.select(is_first, Val("i32", "1"), _DIGITS_PER_WORD)
        printf(code, "%0*llu", digits, code.load("i64", code.advance(words, "i64", slot)))

    _, first = code.loop(Range(index(0), index(count)), [magnitude, index(count - 1)], split)
    code.repeat(Range(first, index(count)), print_word)
