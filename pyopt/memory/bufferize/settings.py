"""The choices that the options of `one-shot-bufferize` make."""

from __future__ import annotations

from typing import Literal, NamedTuple

Layouts = Literal["infer-layout-map", "identity-layout-map", "fully-dynamic-layout-map"]


class Settings(NamedTuple):
    crosses_functions: bool = True
    argument_layouts: Layouts = "infer-layout-map"
    allows_unknown_ops: bool = False
    unknown_layouts: Layouts = "fully-dynamic-layout-map"
    copy_before_write: bool = False
    remarks: bool = False
    copying_functions: tuple[str, ...] = ()  # by name: `copy_before_write` for these alone
