"""A spinner that appears in a terminal once a run has taken a while."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pyopt.driver.terminal import console, is_fancy

_PATIENCE_SECONDS = 1.0


@contextmanager
def showing_progress(activity: str) -> Iterator[None]:
    if not is_fancy(sys.stderr):
        yield
        return
    done = threading.Event()

    def spin() -> None:
        if not done.wait(_PATIENCE_SECONDS):
            from rich.text import Text

            with console(sys.stderr).status(Text(activity)):
                done.wait()

    spinner = threading.Thread(target=spin, daemon=True)
    spinner.start()
    try:
        yield
    finally:
        done.set()
        spinner.join()
