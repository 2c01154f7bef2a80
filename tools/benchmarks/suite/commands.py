"""Runs other programs."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

BENCHMARKS = Path(__file__).resolve().parents[1]
_TIMEOUT_SECONDS = 120


class FailedError(Exception):
    pass


def run(*command: object, text: str = "", **options: Any) -> str:
    """What a command prints. A failure raises FailedError with its most telling line."""
    words = list(map(str, command))
    options = {"timeout": _TIMEOUT_SECONDS, "errors": "replace"} | options
    try:
        done = subprocess.run(words, input=text, capture_output=True, text=True, **options)
    except subprocess.TimeoutExpired:
        raise FailedError(f"took over {_TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise FailedError(str(error)) from None
    if done.returncode < 0:
        raise FailedError(signal.strsignal(-done.returncode))
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise FailedError(next((line for line in lines if "error: " in line), lines[-1])[:200])
    return done.stdout


def llvm(tool: str) -> str:
    """A tool of LLVM 22: in $LLVM_BIN, or beside mlir-opt-22, or else on PATH."""
    if "LLVM_BIN" in os.environ:
        return str(Path(os.environ["LLVM_BIN"], tool))
    found = shutil.which("mlir-opt-22")
    return str(Path(found).resolve().with_name(tool)) if found else tool
