"""What one run of the command is asked to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.passes import CompileOptions
from pyopt.passes.pipeline import Pipeline
from pyopt.syntax import PrintOptions

SPLIT_MARKER = "// -----"


class Job(NamedTuple):
    pipeline: Pipeline
    options: CompileOptions
    printing: PrintOptions
    action: str = "mlir"  # a kind of output, "run", "check-gradients" or "check-passes"
    output: str = "-"
    allow_unregistered: bool = False
    no_implicit_module: bool = False
    split_marker: str | None = None
    output_split_marker: str = SPLIT_MARKER
    verify_diagnostics: str | None = None
    verify_each: bool | None = None  # None for the end, and after a plug-in's passes
    verify_roundtrip: bool = False
    entry_point: str = "main"
    rename_main: str | None = None
    shared_libs: Sequence[str] = ()
    check_inputs: Sequence[str] = ()
    check_sizes: Sequence[str] = ()
    check_seed: int = 0
    check_timeout: float = 60
