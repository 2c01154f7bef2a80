"""`--verify-diagnostics`: compares diagnostics with the `expected-...` comments of the input."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pyopt.ir import CompileError, Diagnostic, Location, Source

_EXPECTATION = re.compile(
    r"expected-(error|note|remark|warning)(-re)? *"
    r"(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$"
)


class _Expectation(NamedTuple):
    severity: str
    line: int | None
    pattern: re.Pattern[str]
    text: str
    loc: Location


def _pattern(text: str, has_regexes: bool, loc: Location) -> re.Pattern[str]:
    """In the `-re` form, the parts between double braces are regular expressions."""
    parts = re.split(r"\{\{(.*?)\}\}", text) if has_regexes else [text]
    try:
        return re.compile(
            "".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts))
        )
    except re.error as error:
        raise CompileError(loc, f"invalid regex: {error}") from None


def _read_expectations(source: Source, start: int, end: int) -> Iterator[_Expectation]:
    first = source.line_and_column(start)[0]
    lines = source.text[start:end].split("\n")
    matches = [_EXPECTATION.search(line) for line in lines]
    offset = start
    for index, match in enumerate(matches):
        if match is not None:
            severity, is_regex, where, text = match.groups()
            target = index
            if where in ("above", "below"):  # the nearest line that is not an expectation itself
                while 0 <= target < len(lines) and matches[target]:
                    target += 1 if where == "below" else -1
            elif where != "unknown":
                target += int(where or 0)
            loc = Location(source, offset + match.start())
            line = None if where == "unknown" else first + target
            yield _Expectation(severity, line, _pattern(text, bool(is_regex), loc), text, loc)
        offset += len(lines[index]) + 1


def compare_with_expected(
    source: Source, start: int, end: int, diagnostics: Iterable[Diagnostic], only_expected: bool
) -> list[Diagnostic]:
    """An error for each diagnostic that was not expected, and for each one that did not come."""
    expectations = list(_read_expectations(source, start, end))
    unmet = dict.fromkeys(expectations)
    problems = []
    for severity, loc, message, _ in (d for top in diagnostics for d in (top, *top.notes)):
        line = loc.position.line if loc.position else None
        met = [
            expected
            for expected in expectations
            if (expected.severity, expected.line) == (severity, line)
            if expected.pattern.search(message)
        ]
        for expected in met:
            unmet.pop(expected, None)
        # A note that a test does not mention is no failure: pyopt adds some that mlir-opt lacks.
        if not met and not only_expected and severity != "note":
            problems.append(Diagnostic("error", loc, f"unexpected {severity}: {message}"))
    for expected in unmet:
        message = f'expected {expected.severity} "{expected.text}" was not produced'
        problems.append(Diagnostic("error", expected.loc, message))
    return problems
