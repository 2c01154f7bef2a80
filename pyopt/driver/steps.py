"""What the command, the Python API and the checks all do around the passes that they run."""

from __future__ import annotations

from pyopt.ir import CompileError, Operation, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.pipeline import PassInvocation


class InvalidPassOutput(Exception):
    """A pass turned valid IR into invalid IR."""


def prepare(module: Operation, options: CompileOptions) -> None:
    """What comes before the first pass."""
    if options.fast_math:
        run_pipeline(module, "stamp-fast-math", options)


def verify_output_of(producer: PassInvocation | str, root: Operation) -> None:
    try:
        verify(root)
    except CompileError as error:
        what = producer if isinstance(producer, str) else f"pass '{producer.pass_.name}'"
        raise InvalidPassOutput(f"{what} left invalid IR: {error.diagnostic.headline}") from error


def run_and_verify(step: PassInvocation, root: Operation, options: CompileOptions) -> None:
    step.run(root, options)
    verify_output_of(step, root)
