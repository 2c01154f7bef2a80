"""Builds the parser's table beside the grammar, so that an installed copy never has to."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ParserTableHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        table = runpy.run_path(str(Path(self.root, "pyopt/syntax/parsing/table.py")))
        text = table["grammar_text"]()
        path = Path(self.root, "grammar", table["PREBUILT_NAME"])
        path.write_bytes(table["serialize"](text, table["build_table"](text)))
