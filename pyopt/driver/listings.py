"""The answers to `--list-passes` and `--show-dialects`."""

from __future__ import annotations

import click

from pyopt.ir import BUILTIN_DIALECTS, OP_CLASSES
from pyopt.passes.registry import find_pass, pass_names


def list_passes() -> str:
    rows = []
    for pass_ in map(find_pass, pass_names()):
        rows.append((f"--{pass_.name}", pass_.summary))
        rows += [(f"    {name}={o.spelled_default}", o.help) for name, o in pass_.options.items()]
    formatter = click.HelpFormatter(width=120)
    formatter.write_dl(rows, col_max=40)
    return formatter.getvalue()


def list_dialects() -> str:
    dialects = {*BUILTIN_DIALECTS, *(name.partition(".")[0] for name in OP_CLASSES)}
    return f"Available Dialects: {','.join(sorted(dialects))}\n"
