"""The manual: its commands run, its links lead somewhere, and its generated tables are current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import generate_docs
import pytest

ROOT = Path(__file__).parents[3]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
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


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, file, anchor):
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_lead_to_files_and_headings():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert [link for link in links if not leads_somewhere(*link)] == []


@pytest.mark.parametrize("page", generate_docs.PAGES)
def test_generated_tables_are_current(page):
    assert (ROOT / "docs" / page).read_text() == generate_docs.current_text(page), "run make docs"
