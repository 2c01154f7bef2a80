"""The tool that times the search's candidates gets other schedules, which are all right."""

import importlib
from pathlib import Path

import benchmarks


def test_each_candidate_differs_and_is_timed(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(*benchmarks.__path__))
    importlib.import_module("schedules").main(["sgemm_tn", "--loops=1", "--ranks=2"])
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split(" | ") for line in lines if line.startswith("| | S")]
    assert len({rows[0][2], *(row[3] for row in rows)}) == 3
    assert float(lines[-1].split()[-3].rstrip("x")) >= 1
