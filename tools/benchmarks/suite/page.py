"""Writes figures into the manual."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from .chart import draw
from .commands import BENCHMARKS
from .tables import Run, headline, markdown

_DOCS = BENCHMARKS.parents[1] / "docs"
_RECORD = _DOCS / "benchmarks.json"


def publish(run: Run) -> None:
    """Records `run` in the place of any with as many threads, and redoes all that shows it."""
    recorded = json.loads(_RECORD.read_text()) if _RECORD.exists() else []
    by_threads = {each["threads"]: each for each in [*recorded, run]}
    runs = [by_threads[threads] for threads in sorted(by_threads)]
    _RECORD.write_text(json.dumps(runs, indent=1) + "\n")
    draw(runs[0], _DOCS / "gradients.svg")
    picture = "![The speedup of each gradient over JAX and over Enzyme](gradients.svg)"
    _fill("kernels", "\n\n".join([picture, *map(markdown, runs)]))
    _fill("headline", textwrap.fill(headline(runs[0]), 100), _DOCS.parent / "README.md")


def publish_script(name: str, *flags: str) -> None:
    """Runs another benchmark, and shows what it prints even if it misses its own target."""
    command = [sys.executable, BENCHMARKS / f"{name}.py", *flags]
    if not (text := subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.rstrip()):
        sys.exit(f"{name}.py gave no figures")
    _fill(name, text if text.startswith("|") else f"```text\n{text}\n```")


def _fill(section: str, text: str, page: Path = _DOCS / "benchmarks.md") -> None:
    start, end = f"<!-- {section} -->\n", f"<!-- end of {section} -->"
    filled = re.sub(f"(?s){start}.*?{end}", lambda _: f"{start}\n{text}\n\n{end}", page.read_text())
    page.write_text(filled)
