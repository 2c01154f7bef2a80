"""The manual: its commands run, its links lead somewhere, and its generated tables are current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import generate_docs
import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERPRETERS = {"sh": ["bash", "-e", "-o", "pipefail"], "python": [sys.executable]}


def script(page, language):
    return "".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text()))


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, language) for page in PAGES for language in INTERPRETERS if script(page, language)],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_page_s_commands_run(page, language, tmp_path):
    for folder in ("examples", "test", "tools"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (tmp_path / "page").write_text(script(page, language))  # pyopt.jit reads a function's file
    done = subprocess.run(
        [*INTERPRETERS[language], "page"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_links_lead_to_files():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", generate_docs.PAGES)
def test_generated_tables_are_current(page):
    assert (ROOT / "docs" / page).read_text() == generate_docs.current_text(page), "run make docs"
