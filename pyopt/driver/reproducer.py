"""Reproducers: an input with the pipeline and settings that it was run with.

They are upstream's format, plus a `pyopt` group for the settings that mlir-opt lacks.
"""

from __future__ import annotations

import json
import os
import re
import tempfile

from pyopt.driver.files import write_output
from pyopt.driver.job import Job
from pyopt.ir import CompileError, Location, Source, quote
from pyopt.passes import CompileOptions, PipelineError
from pyopt.passes.pipeline import parse_module_pipeline
from pyopt.syntax.resources import read_resources

FORMAT_VERSION = "1"
_JOB_SETTINGS = ("action", "allow_unregistered", "split_marker")
_REPLAYED_ACTIONS = ("mlir", "llvm", "asm", "obj", "shared", "header", "ptx")


def save_reproducer(job: Job, source: Source, path: str | None) -> str:
    """Writes to `path`, or else to a new temporary file, and gives the path."""
    if job.action not in _REPLAYED_ACTIONS:  # a replay compiles the program but never runs it
        job = job._replace(action="asm")
    settings = {name: getattr(job, name) for name in _JOB_SETTINGS} | job.options._asdict()
    pipeline = f"builtin.module({','.join(map(str, job.pipeline))})"
    text = f"""{source.text}
{{-#
  external_resources: {{
    mlir_reproducer: {{
      pipeline: {quote(pipeline)},
      verify_each: true
    }},
    pyopt: {{
      version: "{FORMAT_VERSION}",
      settings: {quote(json.dumps(settings))}
    }}
  }}
#-}}
"""
    if path is None:
        descriptor, path = tempfile.mkstemp(".mlir", "pyopt-reproducer-")
        os.close(descriptor)
    write_output(path, text)
    return path


def replayed_job(job: Job, source: Source) -> Job:
    """`job` with the pipeline and settings that `source` records."""
    marks = list(re.finditer(r"\{-#", source.text))
    where = Location(source, marks[-1].start() if marks else 0)
    groups = read_resources(source, 0, len(source.text)).get("external_resources", {})
    pipeline = groups.get("mlir_reproducer", {}).get("pipeline")
    if not isinstance(pipeline, str):
        raise CompileError(where, "this is not a reproducer: it records no pipeline")
    own = groups.get("pyopt", {})
    if own.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise CompileError(where, f"reproducer format {own['version']} needs a newer pyopt")
    try:
        settings = dict(json.loads(str(own.get("settings", "{}"))))
        steps = parse_module_pipeline(pipeline)
    except (ValueError, TypeError, PipelineError) as error:
        raise CompileError(where, f"invalid reproducer: {error}") from None
    if settings.get("action", "mlir") not in _REPLAYED_ACTIONS:
        raise CompileError(where, f"invalid reproducer: it cannot ask for '{settings['action']}'")
    options = {name: settings[name] for name in CompileOptions._fields if name in settings}
    changes = {name: settings[name] for name in _JOB_SETTINGS if name in settings}
    return job._replace(
        pipeline=steps, options=job.options._replace(**options), verify_each=True, **changes
    )
