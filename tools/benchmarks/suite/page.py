"""Writes figures into the manual."""

from __future__ import annotations

import json
import re
import subprocess
import sys

from .chart import draw
from .commands import BENCHMARKS
from .tables import Run, markdown

_DOCS = BENCHMARKS.parents[1] / "docs"
_RECORD = _DOCS / "benchmarks.json"


def publish(run: Run) -> None:
    """Records `run` in the place of any with as many threads, and redoes the tables and chart."""
    recorded = json.loads(_RECORD.read_text()) if _RECORD.exists() else []
    by_threads = {each["threads"]: each for each in [*recorded, run]}
    runs = [by_threads[threads] for threads in sorted(by_threads)]
    _RECORD.write_text(json.dumps(runs, indent=1) + "\n")
    draw(runs[0], _DOCS / "gradients.svg")
    picture = "![The speedup of each gradient over JAX and over Enzyme](gradients.svg)"
    _fill("kernels", "\n\n".join([picture, *map(markdown, runs)]))


def publish_script(name: str, *flags: str) -> None:
    """Runs another benchmark, and shows what it prints even if it misses its own target."""
    command = [sys.executable, BENCHMARKS / f"{name}.py", *flags]
    if not (text := subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.rstrip()):
        sys.exit(f"{name}.py gave no figures")
    _fill(name, text if text.startswith("|") else f"```text\n{text}\n```")


def _fill(section: str, text: str) -> None:
    page = _DOCS / "benchmarks.md"
    start, end = f"<!-- {section} -->\n", f"<!-- end of {section} -->"
    filled = re.sub(f"(?s){start}.*?{end}", lambda _: f"{start}\n{text}\n\n{end}", page.read_text())
    page.write_text(filled)
