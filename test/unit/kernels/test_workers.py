"""Workers give what one core would, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from pyopt.driver.cli import command
from pyopt.kernels import workers
from pyopt.kernels.workers import map_in_processes, map_in_threads

both = pytest.mark.parametrize("map_", [map_in_threads, map_in_processes])
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr(workers, "_allowed", "processes")


def who(_):
    return os.getpid(), threading.get_ident()


@both
def test_results_keep_the_order_of_the_jobs(map_):
    jobs = range(700)
    assert map_(lambda n: n * n, jobs, [1 + n % 7 for n in jobs]) == [n * n for n in jobs]


@both
def test_the_first_error_is_raised_here(map_):
    def run(n):
        if n in (3, 8):
            raise ValueError(n)

    with pytest.raises(ValueError, match="3"):
        map_(run, range(10), range(1, 11))


@both
def test_jobs_run_at_the_same_time(map_):
    (first_hears, second_says), (second_hears, first_says) = pipes = os.pipe(), os.pipe()

    def meet(ends):
        os.write(ends[1], b".")
        os.read(ends[0], 1)
        return who(None)

    met = map_(meet, [(first_hears, first_says), (second_hears, second_says)], [1, 1])
    for end in (*pipes[0], *pipes[1]):
        os.close(end)
    assert met[0] != met[1]


@both
def test_little_work_or_one_core_starts_no_worker(map_, monkeypatch):
    monkeypatch.delattr(os, "fork")
    monkeypatch.delattr(threading.Thread, "start")
    assert set(map_(who, range(3), [5, 0.4, 0.4])) == {who(None)}
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: [0])
    assert set(map_(who, range(30), [1] * 30)) == {who(None)}


def test_a_library_never_forks_even_after_the_command_ran(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "_allowed", "threads")
    (tmp_path / "empty.mlir").touch()
    assert command.main([str(tmp_path / "empty.mlir")], standalone_mode=False) == 0
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("it forked"))
    assert set(map_in_processes(who, range(30), [1] * 30)) == {who(None)}


def test_the_jobs_of_a_dead_worker_are_done_again():
    parent = os.getpid()

    def run(n):
        if os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return sum(range(20_000)) and n

    assert map_in_processes(run, range(40), [1] * 40) == list(range(40))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(number):
    script = """if 1:
        import os, signal, time
        from pyopt.kernels import workers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.sched_getaffinity = lambda _: range(2)
        wait = lambda _: (os.write(1, b"."), time.sleep(100))
        with workers.allowing("processes"):
            workers.map_in_processes(wait, "ab", [1, 1])"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        assert parent.stdout.read(2) == b".."
        parent.send_signal(number)
        assert parent.communicate(timeout=30)[0] == b""  # no process holds the pipe any longer
