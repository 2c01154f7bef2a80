"""Translates a Python function, at the types of one call, into a module."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from pyopt.frontend.calls import FunctionTranslator
from pyopt.frontend.finishing import finish
from pyopt.frontend.functions import Findings, StartOverError
from pyopt.frontend.interface import CallType, Translation
from pyopt.ir import CompileError, allow_deep_recursion


def translate(function: Callable[..., Any], call: CallType) -> Translation:
    """Raises CompileError, at the Python line, for what is not supported."""
    allow_deep_recursion()
    findings, names = Findings(), inspect.signature(function, follow_wrapped=False)
    while True:
        translator = FunctionTranslator(findings, call.may_overlap)
        try:
            translation = translator.entry(function, names, call.arguments)
        except StartOverError:
            continue
        broken = [
            remedy
            for memories, since, remedy in translator.immutable
            if any(memory.is_mutated(since) for memory in memories)
        ]
        joins = [remedy for remedy in broken if not isinstance(remedy, CompileError)]
        findings.sharing_joins.update(joins)
        if not joins and not translator.is_provisional:
            for error in broken:
                assert isinstance(error, CompileError)
                raise error
            finish(translator, translator.defined)
            return translation
