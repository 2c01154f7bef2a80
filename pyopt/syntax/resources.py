"""The `{-# ... #-}` section at the end of a file, which holds blobs and reproducer settings."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pyopt.ir import CompileError, Location, Source, bare_or_quoted, unquote

# By section, group and key.
Resources = dict[str, dict[str, dict[str, str | bool]]]

REPRODUCER_GROUPS = ("mlir_reproducer", "pyopt")

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'


def read_resources(source: Source, start: int, end: int) -> Resources:
    import json

    def as_json(match: re.Match[str]) -> str:
        text = match[0]
        if text.startswith("//") or text in ("true", "false"):
            return "" if text.startswith("//") else text
        return json.dumps(unquote(text) if text.startswith('"') else text)

    resources: Resources = {}
    sections = re.compile(rf"{_STRING}|//.*|\{{-#((?:{_STRING}|[^\"])*?)#-\}}")
    for match in sections.finditer(source.text, start, end):
        if match[1] is None:
            continue
        try:
            read = json.loads("{" + re.sub(rf"{_STRING}|//.*|[\w$.]+", as_json, match[1]) + "}")
            for section, groups in read.items():
                for group, entries in groups.items():
                    resources.setdefault(section, {}).setdefault(group, {}).update(entries.items())
        except (ValueError, AttributeError, RecursionError):
            message = "expected file metadata of the form `section: {group: {key: value}}`"
            raise CompileError(Location(source, match.start()), message) from None
    return resources


def find_blob(resources: Resources, key: str) -> bytes | None:
    """A blob's bytes, of which the first four give its alignment."""
    text = resources.get("dialect_resources", {}).get("builtin", {}).get(key)
    if text is None:
        return None
    if not isinstance(text, str) or not re.fullmatch(r"0x(?:[0-9A-Fa-f]{2}){4,}+", text):
        raise ValueError(f"expected hex string blob for key '{key}'")
    return bytes.fromhex(text[2:])


def print_blobs(blobs: Mapping[str, bytes]) -> str:
    if not blobs:
        return ""
    entries = ",\n".join(
        f'      {bare_or_quoted(key)}: "0x{blob.hex().upper()}"' for key, blob in blobs.items()
    )
    return f"\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n"
