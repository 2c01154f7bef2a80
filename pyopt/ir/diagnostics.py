"""Errors, warnings and remarks about the user's program."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Self

from pyopt.ir.location import Location

Severity = Literal["error", "warning", "note", "remark"]


class Diagnostic(NamedTuple):
    severity: Severity
    loc: Location
    message: str
    notes: tuple[Diagnostic, ...] = ()

    @property
    def headline(self) -> str:
        return f"{self.loc}: {self.severity}: {self.message}"

    def __str__(self) -> str:
        return "\n".join([self.headline, *map(str, self.notes)])


class CompileError(Exception):
    """A fault in the input. Any other exception is a fault in pyopt."""

    def __init__(self, loc: Location, message: str) -> None:
        super().__init__(loc, message)
        self.diagnostic = Diagnostic("error", loc, message)
        self.others: tuple[Diagnostic, ...] = ()  # later faults, which do not follow from this one

    def with_note(self, loc: Location, message: str) -> Self:
        notes = (*self.diagnostic.notes, Diagnostic("note", loc, message))
        self.diagnostic = self.diagnostic._replace(notes=notes)
        return self

    def __str__(self) -> str:
        return "\n".join(map(str, (self.diagnostic, *self.others)))


class PipelineError(Exception):
    """A pipeline names a pass or an option that does not exist, or gives a wrong value."""


def _as_python_warning(diagnostic: Diagnostic) -> None:
    if diagnostic.severity == "warning":
        warnings.warn(str(diagnostic), stacklevel=3)


Handler = Callable[[Diagnostic], None]
_handler: ContextVar[Handler] = ContextVar("diagnostic_handler", default=_as_python_warning)


@contextmanager
def handling_diagnostics(handler: Handler) -> Iterator[None]:
    """Sends warnings and remarks to `handler`. Errors are raised, not reported."""
    previous = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(previous)


def report(diagnostic: Diagnostic) -> None:
    _handler.get()(diagnostic)


def warn(loc: Location, message: str) -> None:
    report(Diagnostic("warning", loc, message))


def remark(loc: Location, message: str) -> None:
    report(Diagnostic("remark", loc, message))


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A suggestion to append to a message, or nothing if no known word is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, sorted(known), n=1, cutoff=0.7)
    return f"; did you mean '{prefix}{close[0]}'?" if close else ""


_IREE_TO_LOOPS = (
    "iree-opt --pass-pipeline='builtin.module(one-shot-bufferize{dialect-filter=iree_linalg_ext "
    "allow-unknown-ops},func.func(iree-linalg-ext-to-loops,canonicalize))'"
)
_FROM_STABLEHLO = "iree-opt --inline --iree-stablehlo-input-transformation-pipeline"
_FROM_TORCH = "torch-mlir-opt --torch-backend-to-linalg-on-tensors-backend-pipeline"
# The step of a producer's own tools that leaves only what pyopt reads.
_LOWERING_STEPS = {
    **dict.fromkeys(("stablehlo", "chlo", "mhlo"), _FROM_STABLEHLO),
    "vhlo": "stablehlo-translate --deserialize",
    "torch": f"output_type='linalg-on-tensors' in the export, or {_FROM_TORCH}",
    "torch_c": _FROM_TORCH,
    "tm_tensor": "torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops",
    "tosa": "mlir-opt --tosa-to-linalg-pipeline --tosa-to-arith --tosa-to-tensor --canonicalize",
    "iree_linalg_ext": _IREE_TO_LOOPS,
    "onnx": "onnx-mlir --EmitMLIR",
}


def lowering_advice(dialect: str) -> str:
    """What to append to a message about an exporter's dialect, or nothing for any other."""
    step = _LOWERING_STEPS.get(dialect)
    return f"; lower the {dialect} dialect first, with: {step}" if step else ""
