"""Reads and runs pass pipelines such as `builtin.module(func.func(cse), canonicalize{k=v})`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pyopt.ir import (
    OP_CLASSES,
    IsolatedFromAbove,
    Operation,
    all_op_classes,
    did_you_mean,
    find_op_class,
    is_known_dialect,
)
from pyopt.ir.diagnostics import PipelineError
from pyopt.ir.nesting import nested_ops
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import Pass, find_pass

_CLOSERS = {"(": ")", "{": "}", '"': '"', "'": "'"}
_ENTRY = r"(?s)([\w.-]+)\s*(?:\{(.*)\}|\((.*)\))?"


class PassInvocation(NamedTuple):
    """A pass with its options, both as written and as arguments."""

    pass_: Pass
    written: str
    arguments: dict[str, object]
    is_careful: bool = True  # False where the IR is known to have no masks and no marks

    def __str__(self) -> str:
        return self.pass_.name + (f"{{{self.written}}}" if self.written else "")

    def run(self, root: Operation, options: CompileOptions) -> None:
        name, ops = self.pass_.name, root.walk() if self.is_careful else []
        # No other pass needs to know that an op means something else inside `vector.mask`.
        if has_masks(ops):
            find_pass("lower-vector-mask").function(root, options)
        if not may_steer_derivatives(ops) or name == "view-op-graph":
            self.pass_.function(root, options, **self.arguments)
            return
        from pyopt.passes.marks.inactivity import fencing_inactive_ops
        from pyopt.passes.marks.pins import pinning_requests

        with pinning_requests(root, name), fencing_inactive_ops(root):
            self.pass_.function(root, options, **self.arguments)


def has_masks(ops: Sequence[Operation]) -> bool:
    mask = OP_CLASSES.get("vector.mask")
    return mask is not None and mask in map(type, ops)


def may_steer_derivatives(ops: Sequence[Operation]) -> bool:
    """A quick look for such attributes, which loads no dialect and lets no misspelling pass."""
    keys = set[str]().union(*[op.attributes for op in ops])
    return any("enzyme" in key or "checkpoint" in key for key in map(str.lower, keys))


class Nested(NamedTuple):
    """Steps to run on each op named `anchor` directly inside the root; `any` matches all."""

    anchor: str
    steps: Sequence[PassInvocation | Nested]

    def __str__(self) -> str:
        return f"{self.anchor}({','.join(map(str, self.steps))})"


Pipeline = Sequence[PassInvocation | Nested]
StepRunner = Callable[[PassInvocation, Operation, CompileOptions], None]


def _split(text: str, separators: str) -> Iterator[str]:
    """The non-empty parts between those separators that are outside brackets and quotes."""
    open_: list[str] = []
    start = 0
    for at, character in enumerate(text + separators[0]):
        if open_ and character == open_[-1]:
            open_.pop()
        elif character in _CLOSERS and not (open_ and open_[-1] in "\"'"):
            open_.append(_CLOSERS[character])
        elif character in separators and not open_:
            if part := text[start:at].strip():
                yield part
            start = at + 1
    if open_:
        raise PipelineError(f"missing {open_[-1]!r} in '{text}'")


def make_step(name: str, written: str = "") -> PassInvocation:
    """`written` holds the options: `k=v k2=a,b`."""
    given: dict[str, str] = {}
    for entry in _split(written, " \t\n"):
        key, _, value = entry.partition("=")
        given[key] = value[1:-1] if value[:1] in _CLOSERS and len(value) > 1 else value
    pass_ = find_pass(name)
    return PassInvocation(pass_, written, pass_.read_options(given))


def parse_pipeline(text: str) -> Pipeline:
    steps: list[PassInvocation | Nested] = []
    for entry in _split(text, ","):
        if (match := re.fullmatch(_ENTRY, entry)) is None:
            raise PipelineError(
                f"expected 'pass', 'pass{{options}}' or 'op(passes)', not '{entry}'"
            )
        name, written, inner = match.groups()
        if inner is None:
            steps.append(make_step(name, written or ""))
        else:
            _check_anchor(name)
            steps.append(Nested(name, parse_pipeline(inner)))
    return steps


def _check_anchor(name: str) -> None:
    """A mistyped anchor would match no op, and its passes would silently not run."""
    dialect, dot, _ = name.partition(".")
    if name != "any" and (not dot or is_known_dialect(dialect)) and find_op_class(name) is None:
        hint = did_you_mean(name, all_op_classes())
        raise PipelineError(f"the pipeline names the unknown op '{name}'{hint}")


def parse_module_pipeline(text: str) -> Pipeline:
    """A pipeline for the top module, which the text may name as its outermost anchor."""
    match parse_pipeline(text):
        case [Nested("builtin.module" | "any", steps)]:
            return steps
        case steps:
            return steps


def single_steps(pipeline: Pipeline) -> Iterator[tuple[PassInvocation, PassInvocation | Nested]]:
    """Each pass, and a step that runs only it."""
    for step in pipeline:
        if isinstance(step, Nested):
            yield from ((leaf, Nested(step.anchor, [s])) for leaf, s in single_steps(step.steps))
        else:
            yield step, step


def run_pipeline(
    root: Operation,
    pipeline: Pipeline | str,
    options: CompileOptions,
    run: StepRunner = PassInvocation.run,
) -> None:
    """Runs the passes in order. `run` runs one, and so can time, print or verify around it."""
    for step in parse_pipeline(pipeline) if isinstance(pipeline, str) else pipeline:
        if isinstance(step, PassInvocation):
            run(step, root, options)
            continue
        for op in nested_ops(root):
            if op.name == step.anchor or (
                step.anchor == "any" and isinstance(op, IsolatedFromAbove)
            ):
                run_pipeline(op, step.steps, options, run)
