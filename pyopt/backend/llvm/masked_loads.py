"""Finds where LLVM 22 may have moved a masked load past a store.

Its instruction combiner folds `select(mask, masked.load(mask), other)` into one load, which it puts
where the select was. The backend freezes its own masked loads, so that the fold misses them. Those
of LLVM's loop vectorizer can only be looked for afterwards.
"""

from __future__ import annotations

import re
from typing import Any

# The backend's values are %v1, %v2 and so on. Before the fold, inactive lanes are poison.
_FOLDED = re.compile(r"^  %(?!v\d)\S+ = .*@llvm\.masked\.load(?!.* poison\))", re.MULTILINE)
_START_OF_LOOP = re.compile(r"^(?:define |(?:vec\.epilog\.)?vector\.body\S*:)", re.MULTILINE)
_WRITE = re.compile(r"^  store |@llvm\.masked\.(?:store|scatter)", re.MULTILINE)


def may_have_moved_a_load(module: Any) -> bool:
    """For an optimized module of llvmlite."""
    if not any(function.name.startswith("llvm.masked.load") for function in module.functions):
        return False
    writes = ((_WRITE.search(loop), loop) for loop in _START_OF_LOOP.split(str(module)))
    return any(write and _FOLDED.search(loop, write.end()) for write, loop in writes)
