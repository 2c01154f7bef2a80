"""What happens around each pass: verifying, timing and printing the IR."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pyopt.driver.progress import showing_progress
from pyopt.driver.steps import verify_output_of
from pyopt.driver.terminal import is_fancy, show_diff, show_ir, show_table
from pyopt.ir import CompileError, Operation
from pyopt.passes import CompileOptions
from pyopt.passes.pipeline import PassInvocation
from pyopt.syntax import PrintOptions, print_op

EVERY_PASS = "*"


class Dumps(NamedTuple):
    """The names of the passes around which the IR is printed."""

    before: frozenset[str] = frozenset()
    after: frozenset[str] = frozenset()
    only_changes: bool = False
    after_failure: bool = False
    module_scope: bool = False


class Instrumentation:
    def __init__(self, dumps: Dumps, printing: PrintOptions) -> None:
        self._dumps = dumps
        self._printing = printing
        self._seconds: dict[str, float] = {}
        self.activity = "starting"  # what a report of an internal error names

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self.activity, start = name, time.perf_counter()
        try:
            with showing_progress(name):
                yield
        finally:
            self._seconds[name] = self._seconds.get(name, 0) + time.perf_counter() - start

    def run(
        self, step: PassInvocation, root: Operation, options: CompileOptions, verifies: bool
    ) -> None:
        name, dumps = step.pass_.name, self._dumps
        shows_before, shows_after = (bool(at & {name, EVERY_PASS}) for at in dumps[:2])
        before = self._text(root) if shows_before or (shows_after and dumps.only_changes) else ""
        if shows_before:
            _dump(f"Before {name}", before)
        try:
            with self.phase(name):
                step.run(root, options)
        except CompileError:
            if dumps.after_failure:
                _dump(f"After {name} Failed", print_op(root, PrintOptions(generic=True)))
            raise
        if verifies or shows_after:
            with self.phase("verifier"):
                verify_output_of(step, root)
        if not shows_after:
            return
        after = self._text(root)
        if not dumps.only_changes:
            _dump(f"After {name}", after)
        elif after != before:
            _dump(f"After {name}", after, before if is_fancy(sys.stderr) else None)

    def _text(self, root: Operation) -> str:
        *_, module = root, *root.ancestors()
        return print_op(module if self._dumps.module_scope else root, self._printing)

    def show_timing(self) -> None:
        total = sum(self._seconds.values())
        rows = [(f"{s:.4f}", f"{s / total:6.1%}", name) for name, s in self._seconds.items()]
        table = [("Seconds", "Share", "Name"), *rows, (f"{total:.4f}", "100.0%", "Total")]
        show_table(sys.stderr, "Execution time report", table)


def _dump(title: str, text: str, earlier: str | None = None) -> None:
    show_ir(sys.stderr, f"// -----// IR Dump {title} //----- //\n")
    if earlier is None:
        show_ir(sys.stderr, f"{text}\n")
    else:
        show_diff(sys.stderr, earlier, text)
