"""Compiled code on disk: found again, but only for the same program."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyopt
from pyopt.driver.python import cache

SCRIPT = """
import sys
import pyopt

cube = pyopt.jit(lambda x: x * x * x)
print(cube(2.0), cube.grad()(2.0), "pyopt.driver.pipelines" in sys.modules)
"""
FACTOR = 2.0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "pyopt" / "code"


def test_a_second_run_compiles_nothing(folder, tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    runs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert runs == ["8.0 12.0 True\n", "8.0 12.0 False\n"]


def scaled(x):
    return FACTOR * x


def test_whatever_changes_the_code_changes_the_key(folder, monkeypatch):
    def check(files, x=1.5, **options):
        assert pyopt.jit(scaled, **{"opt_level": 0, **options})(x) == FACTOR * x
        assert len(list(folder.iterdir())) == files

    check(1)
    check(1)
    check(2, 3)
    check(3, fast_math=True)
    check(3, opt_level=1, cache=False)
    monkeypatch.setitem(globals(), "FACTOR", 2.0000000000000004)
    check(4)
    monkeypatch.setattr(cache, "_compiler", lambda: ["another LLVM"])
    check(5)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:40] + b"!" + b[41:]]
)
def test_a_damaged_file_is_made_again(folder, damage):
    assert cache.recall(b"key", lambda: "first") == cache.recall(b"key", lambda: "second")
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [cache.recall(b"key", lambda word=word: word) for word in "ab"] == ["a", "a"]


def test_the_files_used_longest_ago_go(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 3500)
    for age, key in enumerate([b"a", b"b", b"c"]):
        cache.recall(key, lambda: bytes(1000))
        os.utime(folder / key.hex(), (age, age))
    for key in (b"a", b"d"):
        cache.recall(key, lambda: bytes(1000))
    assert sorted(bytes.fromhex(path.name) for path in folder.iterdir()) == [b"a", b"c", b"d"]


@pytest.mark.filterwarnings("error")
def test_writers_and_evictions_at_once(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_FILES", 3)
    keys = [bytes([number % 7]) for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda key: cache.recall(key, lambda: key * 9999), keys))
    assert found == [key * 9999 for key in keys]


def test_a_cache_that_cannot_be_written_costs_only_time(folder):
    folder.parent.write_text("a file is in the way")
    with pytest.warns(UserWarning, match="cannot cache code"):
        assert pyopt.jit(scaled, opt_level=0)(2.0) == 4
