"""What the unit tests share: running pyopt, and MLIR's own tools where they are installed."""

import shutil
import subprocess
import sys

import pytest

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
