"""Runs independent jobs on all the cores that this process may use."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, Literal, NoReturn, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Workers = Literal["none", "threads", "processes"]

_MOST_TICKETS = 256  # each is a byte in a pipe, and stands for every 256th job
_allowed: Workers = "threads"


@contextmanager
def allowing(workers: Workers) -> Iterator[None]:
    """Only the command allows processes: a library cannot know that its host is safe to fork."""
    global _allowed
    before, _allowed = _allowed, workers
    try:
        yield
    finally:
        _allowed = before


def map_in_threads(
    run: Callable[[Job], Result], jobs: Sequence[Job], weights: Sequence[float]
) -> list[Result]:
    """For jobs that release the GIL. A weight of 1 is the least work that pays for a worker."""
    pending = _heaviest_first(weights)[::-1]
    done: dict[int, Result] = {}

    def work() -> None:
        while True:
            number = pending.pop()
            done[number] = run(jobs[number])

    def work_quietly() -> None:
        with suppress(Exception):
            work()

    threads = [threading.Thread(target=work_quietly) for _ in range(_helpers_for(weights))]
    try:
        with suppress(RuntimeError):  # the system has no thread to spare
            for thread in threads:
                thread.start()
        work_quietly()
    finally:
        pending.clear()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    return _completed(done, run, jobs)


def map_in_processes(
    run: Callable[[Job], Result], jobs: Sequence[Job], weights: Sequence[float]
) -> list[Result]:
    """As `map_in_threads`, for jobs in Python that change nothing and whose results pickle."""
    done: dict[int, Result] = {}
    if _allowed == "processes" and (helpers := _helpers_for(weights)):
        with ExitStack() as stack, suppress(Exception):
            _share_out(run, jobs, _heaviest_first(weights), helpers, done, stack)
    return _completed(done, run, jobs)


def _heaviest_first(weights: Sequence[float]) -> list[int]:
    return sorted(range(len(weights)), key=lambda number: -weights[number])


def _helpers_for(weights: Sequence[float]) -> int:
    """How many should work beside the caller, which takes the heaviest job."""
    if _allowed == "none" or len(weights) < 2:
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min((cores or 1) - 1, len(weights) - 1, int(sum(weights) - max(weights)))


def _completed(
    done: dict[int, Result], run: Callable[[Job], Result], jobs: Sequence[Job]
) -> list[Result]:
    """Runs here what has failed or was lost, so that an error is the same with any workers."""
    return [done[number] if number in done else run(job) for number, job in enumerate(jobs)]


def _share_out(
    run: Callable[[Job], Result],
    jobs: Sequence[Job],
    order: list[int],
    helpers: int,
    done: dict[int, Result],
    stack: ExitStack,
) -> None:
    import pickle

    tickets, dispenser = _pipe(stack)
    with dispenser:
        dispenser.write(bytes(range(min(len(jobs), _MOST_TICKETS))))

    def results() -> Iterator[tuple[int, Result]]:
        while ticket := os.read(tickets.fileno(), 1):
            for number in order[ticket[0] :: _MOST_TICKETS]:
                yield number, run(jobs[number])

    lifeline, held = _pipe(stack)
    answers = []
    for _ in range(helpers):
        answer, reply = _pipe(stack)
        if (child := os.fork()) == 0:
            _serve(lambda: pickle.dumps(dict(results())), reply, lifeline, held)
        stack.callback(_end, child)
        reply.close()
        answers.append(answer)
    done.update(results())
    for answer in answers:
        done.update(pickle.load(answer))


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    out, in_ = os.pipe()
    return stack.enter_context(open(out, "rb")), stack.enter_context(open(in_, "wb"))


def _serve(
    work: Callable[[], bytes], reply: BinaryIO, lifeline: BinaryIO, held: BinaryIO
) -> NoReturn:
    """The life of a child. It ends early once the parent, however it dies, lets go of `held`."""

    def end_with_parent() -> None:
        lifeline.read()
        os._exit(1)

    try:
        held.close()
        threading.Thread(target=end_with_parent, daemon=True).start()
        reply.write(work())
        reply.close()
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored, it is gone
        if os.waitpid(child, os.WNOHANG) == (0, 0):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
