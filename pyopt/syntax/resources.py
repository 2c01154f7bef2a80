"""The `{-# ... #-}` section at the end of a file, which holds blobs and reproducer settings."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pyopt.ir import CompileError, Location, Source, bare_or_quoted, quote, unquote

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
    if not isinstance(text, str) or len(text) % 2 or not re.fullmatch(r"0x[0-9A-Fa-f]{8,}+", text):
        raise ValueError(f"expected hex string blob for key '{key}'")
    return bytes.fromhex(text[2:])


def print_resources(blobs: Mapping[str, bytes], external: Mapping[str, object]) -> str:
    spelled = {key: f"0x{blob.hex().upper()}" for key, blob in blobs.items()}
    own = {"builtin": spelled} if blobs else {}
    sections = {"dialect_resources": own, "external_resources": external}
    used = {name: groups for name, groups in sections.items() if groups}
    return f"\n{{-#\n{_entries(used, '  ')}\n#-}}\n" if used else ""


def _entries(entries: Mapping[str, object], indent: str) -> str:
    def spell(value: object) -> str:
        if isinstance(value, Mapping):
            return "{\n" + _entries(value, indent + "  ") + f"\n{indent}}}"
        return str(value).lower() if isinstance(value, bool) else quote(str(value))

    return ",\n".join(f"{indent}{bare_or_quoted(k)}: {spell(v)}" for k, v in entries.items())
