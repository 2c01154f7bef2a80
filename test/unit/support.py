"""What the unit tests share: running pyopt, and MLIR's own tools where they are installed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HEAP = Path(__file__).parent.parent / "bufferization/Inputs/checked_heap.c"
WRAPPED = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free"
MLIR_OPT = shutil.which("mlir-opt-22")
needs_mlir = pytest.mark.skipif(MLIR_OPT is None, reason="mlir-opt 22 is not installed")


def _output(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pyopt(text, *flags):
    """What the command prints for `text`. It must succeed."""
    return _output([sys.executable, "-m", "pyopt", *flags], text)


def mlir_opt(text, *flags):
    return _output([MLIR_OPT, *flags], text)


def run_on_checked_heap(text, flags, folder):
    pyopt(text, *flags, "--emit=obj", "-o", folder / "program.o")
    command = ["cc", HEAP, folder / "program.o", WRAPPED, "-lm", "-o", folder / "program"]
    subprocess.run(command, check=True)
    return subprocess.run([folder / "program"], capture_output=True, text=True)
