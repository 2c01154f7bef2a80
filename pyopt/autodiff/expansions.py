"""Rewrites of active ops into simpler ones, in place of derivative rules of their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt.dialects.enzyme import Request
from pyopt.ir import OpTable, Rewriter

# A rule gets the op, a rewriter before it and the request, and says whether it changed anything.
expands: OpTable[Callable[[Any, Rewriter, Request], bool]] = OpTable("pyopt.autodiff.rules.{}")
