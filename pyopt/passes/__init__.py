"""The pass registry, pipelines, and the passes that know no dialect."""

from pyopt.ir.diagnostics import PipelineError
from pyopt.passes.options import CompileOptions
from pyopt.passes.pipeline import run_pipeline
from pyopt.passes.registry import register_pass

__all__ = ["CompileOptions", "PipelineError", "register_pass", "run_pipeline"]
