"""What people see: colour and layout through rich in a terminal, and plain text elsewhere."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from pyopt.ir import Diagnostic

if TYPE_CHECKING:
    from rich.console import Console

_SEVERITY_STYLES = {"error": "red", "warning": "magenta", "note": "cyan", "remark": "blue"}
_IR_STYLES = {
    r"\b[a-z_]+\.[a-z_][\w.]*|^ *(module|return)\b": "bold",
    r"(?<![\w%#.])-?(0x[0-9A-F]+|\d+(\.\d*([eE][-+]?\d+)?)?)\b": "magenta",
    r"\b(memref|tensor|vector)<[^<>]*>|\b(index|bf16|f\d+|[su]?i\d+)\b": "green",
    r"[%^][\w$.#-]+": "cyan",
    r"[@#!][A-Za-z_][\w$.]*": "yellow",
    r'"(?:[^"\\]|\\.)*"': "bright_red",
    r"//.*": "dim",
}
_DIFF_STYLES = {r"^\+.*": "green", r"^-.*": "red", r"^@@.*": "cyan"}
_CONTROL = r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_EXCERPT_WIDTH = 200
_MOST_HIGHLIGHTED_CHARACTERS = 500_000


def is_fancy(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def console(stream: TextIO) -> Console:
    from rich.console import Console

    return Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)


def inert(text: str) -> str:
    """One line of text from the input, with nothing in it that a terminal would act on."""
    return re.sub(_CONTROL, "\ufffd", text)


def _show(stream: TextIO, parts: Iterable[tuple[str, str]]) -> None:
    """Writes pieces of text, each with its style."""
    if is_fancy(stream):
        from rich.text import Text

        console(stream).print(Text.assemble(*parts), end="")
    else:
        stream.write("".join(text for text, _ in parts))
        stream.flush()


def show_problem(message: str, label: str = "error") -> None:
    """A problem that has no place in the input."""
    lines = "\n".join(map(inert, message.split("\n")))
    _show(sys.stderr, [("pyopt: ", "bold"), (f"{label}: ", "bold red"), (f"{lines}\n", "")])


def show_diagnostic(diagnostic: Diagnostic) -> None:
    """`file:line:col: error: ...`, the source line and a caret; then the notes."""
    severity, loc, message, notes = diagnostic
    parts = [
        (f"{inert(str(loc))}: ", "bold"),
        (f"{severity}: ", f"bold {_SEVERITY_STYLES[severity]}"),
        (f"{inert(message)}\n", "bold"),
    ]
    if loc.source is not None and loc.source.text:
        line, column = loc.source.line_and_column(loc.offset)
        start = max(column - _EXCERPT_WIDTH + 20, 0)
        excerpt = inert(loc.source.line_text(line)[start : start + _EXCERPT_WIDTH])
        indent = re.sub(r"[^\t]", " ", excerpt[: column - 1 - start])
        parts += [(f"{excerpt}\n", ""), (f"{indent}^\n", "bold green")]
    _show(sys.stderr, parts)
    for note in notes:
        show_diagnostic(note)


def _show_styled(stream: TextIO, text: str, styles: dict[str, str]) -> None:
    if not is_fancy(stream) or len(text) > _MOST_HIGHLIGHTED_CHARACTERS:
        stream.write(text)
        stream.flush()
        return
    from rich.text import Text

    styled = Text("\n".join(map(inert, text.split("\n"))))
    for pattern, style in styles.items():
        styled.highlight_regex(f"(?m){pattern}", style)
    console(stream).print(styled, end="")


def show_ir(stream: TextIO, text: str) -> None:
    _show_styled(stream, text, _IR_STYLES)


def show_diff(stream: TextIO, before: str, after: str) -> None:
    from difflib import unified_diff

    lines = list(unified_diff(before.splitlines(keepends=True), after.splitlines(keepends=True)))
    _show_styled(stream, "".join(lines[2:]), _DIFF_STYLES)


def show_table(stream: TextIO, title: str, rows: Sequence[Sequence[str]]) -> None:
    """The first row holds the headings."""
    rows = [[inert(cell) for cell in row] for row in rows]
    if is_fancy(stream):
        from rich import box
        from rich.table import Table

        table = Table(*rows[0], title=inert(title), title_justify="left", box=box.SIMPLE_HEAD)
        for row in rows[1:]:
            table.add_row(*row)
        console(stream).print(table, soft_wrap=False)
        return
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    _show(stream, [(f"{inert(title)}\n", ""), *((f"  {line}\n", "") for line in lines)])
