"""`--load-plugin`: imports a module, which registers its passes and dialects as it runs."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback

import click

loaded: list[str] = []


def load_plugin(name: str) -> None:
    """`name` is a Python file, or a module that can be imported."""
    loaded.append(name)
    try:
        if name.endswith(".py") or os.sep in name:
            _load_file(name)
        else:
            importlib.import_module(name)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == os.path.abspath(name)]
        where = f" at line {own[-1].lineno}" if own else ""
        problem = f"{type(error).__name__}: {error}"
        raise click.UsageError(f"cannot load the plug-in '{name}'{where}: {problem}") from None


def _load_file(path: str) -> None:
    module_name = f"pyopt_plugin_{os.path.abspath(path)}"
    if module_name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(module_name, os.path.abspath(path))
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
