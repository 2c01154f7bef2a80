"""Runs generated code in a child process, so that a crash or an endless loop is only a message."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class RunFailed(Exception):
    """The program did not finish. The text says why."""


class Finished(NamedTuple, Generic[T]):
    value: T
    printed: str


def run_isolated(work: Callable[[], T], timeout: float) -> Finished[T]:
    """What `work` returns and prints when a copy of this process runs it."""
    sys.stdout.flush()
    sys.stderr.flush()
    with (
        tempfile.TemporaryFile() as result,
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        if (child := os.fork()) == 0:
            try:
                os.dup2(output.fileno(), 1)
                os.dup2(errors.fileno(), 2)
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
                    signal.signal(number, signal.SIG_DFL)
                restart_clock(timeout)
                try:
                    outcome: T | Exception = work()
                except Exception as error:
                    outcome = error
                pickle.dump(outcome, result)
                result.flush()
                ctypes.CDLL(None).fflush(None)
                os._exit(0)
            finally:
                os._exit(1)
        status = _wait_for(child)
        for file in (result, output, errors):
            file.seek(0)
        if status == -signal.SIGALRM:
            raise RunFailed(f"it did not finish in {timeout:g} s; --timeout allows longer")
        if status or not os.fstat(result.fileno()).st_size:
            cause = signal.strsignal(-status) if status < 0 else f"it exited with status {status}"
            raise RunFailed(errors.read().strip() or cause)
        value = pickle.load(result)
        if isinstance(value, Exception):
            raise value
        return Finished(value, output.read())


def restart_clock(timeout: float) -> None:
    """For work that runs the program many times: gives it `timeout` seconds from now."""
    signal.setitimer(signal.ITIMER_REAL, timeout)


def _wait_for(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
