"""Builds the parser's table into the wheel, so that an installed copy never has to."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ParserTableHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        table = runpy.run_path(str(Path(self.root, "pyopt/syntax/parsing/table.py")))
        text = table["grammar_text"]()
        path = Path(self.scratch.name, table["PREBUILT_NAME"])
        path.write_bytes(table["serialize"](text, table["build_table"](text)))
        build_data["force_include"][str(path)] = f"pyopt/grammar/{path.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
