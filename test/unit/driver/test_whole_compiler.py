"""The main job from end to end, and a slice of the program fuzzer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import fuzz
import pytest

ROOT = Path(__file__).parents[3]
HEAT = ROOT / "examples/heat"


def test_the_demo_recovers_the_conductivity(tmp_path):
    shutil.copytree(HEAT, tmp_path, dirs_exist_ok=True)
    make = ["make", "--silent", "clean", "run", f"PYOPT={sys.executable} -m pyopt"]
    printed = subprocess.run(make, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in printed.splitlines() if line.strip()[:1].isdigit()]
    (_, first_loss, first_error), *_, (_, loss, error) = ([*map(float, row)] for row in rows)
    assert loss < 1e-3 * first_loss
    assert error < 0.2 * first_error


@pytest.mark.parametrize("kind", ["mlir", "obj"])
def test_output_does_not_depend_on_the_hash_seed_or_directory(tmp_path, kind):
    def output(seed):
        (folder := tmp_path / seed).mkdir()
        source = shutil.copy(HEAT / "heat.mlir", folder)
        flags = ["--enzyme", "-O3", "--fast-math", "--threads=2", f"--emit={kind}"]
        command = [sys.executable, "-m", "pyopt", source, *flags]
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        return subprocess.check_output(command, cwd=folder, env=environment)

    assert output("1") == output("22")


def test_random_programs_agree_across_pipelines(tmp_path):
    command = [sys.executable, ROOT / "tools/fuzz.py", "--count=18", "--no-shrink"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "18 programs, 0 failed" in done.stdout, done.stdout + done.stderr


def test_shrinking_keeps_the_store_that_a_load_needs(monkeypatch):
    text = """func.func @main() {
      %m = memref.alloc() : memref<i32>
      %seven = arith.constant 7 : i32
      memref.store %seven, %m[] : memref<i32>
      %x = memref.load %m[] : memref<i32>
      %unused = arith.addi %x, %x : i32
      vector.print %x : i32
      return
    }"""
    monkeypatch.setattr(fuzz, "printed_by_upstream", lambda m: "-1" * ("print" in fuzz.print_op(m)))
    small, _ = fuzz.shrunk(text, fuzz.Failure(None, "wrong result"))
    assert "memref.store" in small and "addi" not in small
