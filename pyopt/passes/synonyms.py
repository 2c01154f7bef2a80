"""Names of mlir-opt's passes whose work pyopt does under another name, or has done already."""

from __future__ import annotations

from pyopt.ir import Operation
from pyopt.passes.catalog import ALREADY_DONE, SYNONYMS
from pyopt.passes.options import CompileOptions
from pyopt.passes.pipeline import run_pipeline
from pyopt.passes.registry import register_pass


def _register(name: str, pipeline: str, summary: str) -> None:
    def run(root: Operation, options: CompileOptions) -> None:
        run_pipeline(root, pipeline, options)

    run.__doc__ = summary
    register_pass(name)(run)


for _name, _pipeline in SYNONYMS.items():
    _register(_name, _pipeline, f"Run {' '.join(f'--{n}' for n in _pipeline.split(','))}.")
for _name, _why in ALREADY_DONE.items():
    _register(_name, "", f"Do nothing, since {_why}.")
