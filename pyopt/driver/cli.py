"""The pyopt command."""

from __future__ import annotations

import re
import sys

import click

from pyopt.ir import CompileError, Source, handling_diagnostics, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.pipeline import Nested, Step, make_step, parse_pipeline
from pyopt.syntax import PrintOptions, parse_source, print_op


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1)
@click.option("--allow-unregistered-dialect", is_flag=True)
@click.option("--split-input-file", is_flag=True)
@click.option("--mlir-print-op-generic", "generic", is_flag=True)
def main(
    words: list[str], allow_unregistered_dialect: bool, split_input_file: bool, generic: bool
) -> None:
    sys.setrecursionlimit(20000)
    files = [word for word in words if not word.startswith("--")]
    steps: list[Step | Nested] = []
    for name, _, written in (word[2:].partition("=") for word in words if word not in files):
        steps += parse_pipeline(written) if name == "pass-pipeline" else [make_step(name, written)]
    with click.open_file(files[0] if files else "-") as file:
        source = Source(file.name, file.read())
    marks = list(re.finditer("// -----", source.text)) if split_input_file else []
    starts, ends = [0, *(m.end() for m in marks)], [*(m.start() for m in marks), None]
    outputs, status = [], 0
    for start, end in zip(starts, ends, strict=True):
        try:
            with handling_diagnostics(lambda d: print(d, file=sys.stderr)):
                module = parse_source(
                    source, start, end, allow_unregistered=allow_unregistered_dialect
                )
                run_pipeline(module, steps, CompileOptions())
                verify(module)
            outputs.append(print_op(module, PrintOptions(generic)) + "\n")
        except CompileError as error:
            print(error, file=sys.stderr)
            outputs.append("")
            status = 1
    sys.stdout.write("// -----\n".join(outputs))
    sys.exit(status)
