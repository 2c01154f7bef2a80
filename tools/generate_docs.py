"""Writes the manual's tables of passes, ops and flags from the code: `make docs`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from pyopt.driver.flags import FLAGS
from pyopt.ir import OP_CLASSES, Operation, all_op_classes
from pyopt.passes.catalog import PASS_MODULES
from pyopt.passes.registry import find_pass

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARKER = "<!-- `make docs` writes the rest of this page. -->\n"
_ARITY_MARKS = {"one": "", "optional": "?", "many": "..."}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    escaped = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


def passes() -> str:
    def options(name: str) -> str:
        items = find_pass(name).options.items()
        return "<br>".join(f"`{key}={o.spelled_default}` {o.help}".strip() for key, o in items)

    rows = ((f"`--{n}`", find_pass(n).summary, options(n)) for n in sorted(PASS_MODULES))
    return "\n" + table(["Pass", "What it does", "Options, with their defaults"], rows)


def ops() -> str:
    def row(cls: type[Operation]) -> list[str]:
        schema = cls.schema
        groups = (schema.operands, schema.results)
        values = [", ".join(g.name + _ARITY_MARKS[g.arity] for g in group) for group in groups]
        summary = " ".join((cls.__doc__ or "").partition("\n\n")[0].split())
        return [f"`{cls.name}`", summary, *values, ", ".join(a.key for a in schema.attributes)]

    all_op_classes()
    builtin = sorted(n for n, cls in OP_CLASSES.items() if cls.__module__.startswith("pyopt."))
    headings = ["Op", "Meaning", "Operands", "Results", "Attributes"]
    return "".join(
        f"\n## {dialect}\n\n{table(headings, (row(OP_CLASSES[name]) for name in names))}"
        for dialect, names in groupby(builtin, lambda name: name.partition(".")[0])
    )


def flags() -> str:
    def spelling(flag) -> str:
        value = f" {flag.metavar}" if flag.metavar else ""
        return ", ".join(f"`{name}{value}`" for name in flag.opts + flag.secondary_opts)

    shown = (flag for flag in FLAGS if not flag.hidden)
    return "".join(
        f"\n### {section}\n\n" + table(["Flag", "Meaning"], ((spelling(f), f.help) for f in group))
        for section, group in groupby(shown, lambda flag: flag.section)
    )


PAGES: dict[str, Callable[[], str]] = {"passes.md": passes, "ops.md": ops, "command-line.md": flags}


def current_text(page: str) -> str:
    return (DOCS / page).read_text().partition(MARKER)[0] + MARKER + PAGES[page]()


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current_text(page))
