"""Joined sweeps, skewed time steps, transposes and interleaved records compute what -O0 does."""

import re
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.dialects import affine
from pyopt.ir import StringAttr
from pyopt.loops import KernelBuilder, Schedule, ScheduleError, loop_nests
from pyopt.passes import CompileOptions, run_pipeline


def scheduled_text(build, schedule):
    return str(pyopt.run_passes(pinned(build, schedule), "schedule-loops"))


def pinned(build, schedule):
    module = build()
    if schedule is not None:
        max(loop_nests(module), key=lambda nest: len(nest.loop.statements)).pin(schedule)
    return module


def assert_same_results(build, schedule, shapes_for, sizes, **options):
    plain = pyopt.compile(build(), opt_level=0).kernel
    fast = pyopt.compile(pinned(build, schedule), "schedule-loops", opt_level=0, **options).kernel
    for size in sizes:
        rng = np.random.default_rng(size)
        arrays = [rng.integers(-99, 99, shape, np.int32) for shape in shapes_for(size)]
        copies = [array.copy() for array in arrays]
        plain(*arrays)
        fast(*copies)
        for expected, found in zip(arrays, copies, strict=True):
            np.testing.assert_array_equal(found, expected, f"size {size}")


def random_sweeps(seed):
    """Time steps of sweeps along rows, which read and update their neighbours."""
    rng, kernel = Random(seed), KernelBuilder("kernel")
    rows = [kernel.array(name, "i32", [None], noalias=True) for name in "abc"]
    n = rows[0].shape[0]
    with kernel.loop("t", 3):
        for number in range(rng.randint(2, 5)):
            sources = list(rows)
            is_new = rng.random() < 0.5
            if is_new:
                rows.append(kernel.scratch(f"s{number}", "i32", [n]))
                for end in (0, 1, n - 2, n - 1):
                    rows[-1][end] = rows[0][0]
            target = rows[-1] if is_new else sources.pop(rng.randrange(len(sources)))
            with kernel.loop("i", 2, n - 2) as i:
                first, second = (rng.choice(sources[-3:])[i + rng.randint(-2, 2)] for _ in "12")
                if is_new or rng.random() < 0.4:
                    target[i] = first * 3 + second
                else:
                    target[i + rng.randint(-1, 1)] += first * second
        rows[1][0] += rows[-1][rng.choice([1, 2, n - 3, n // 2])]
    return kernel.finish()


@pytest.mark.parametrize("seed", range(12))
def test_merged_sweeps(seed):
    schedule = f"merge(t); vectorize(i, {2 << seed % 3})"
    try:
        pinned(lambda: random_sweeps(seed), schedule)
    except ScheduleError:  # an end of a row stands between two sweeps
        schedule = None
    sizes = [5, 6, 9, 16, 23, 64, 77]
    assert_same_results(lambda: random_sweeps(seed), schedule, lambda n: [n] * 3, sizes)


def two_stages():
    kernel = KernelBuilder("kernel")
    u = kernel.array("u", "i32", [None], noalias=True)
    with kernel.loop("t", 100):
        flux = kernel.scratch("flux", "i32", [u.shape[0]])
        with kernel.loop("i", u.shape[0]) as i:
            flux[i] = u[i] * u[i]
        with kernel.loop("i", 1, u.shape[0] - 1) as i:
            u[i] += flux[i + 1] - flux[i - 1]
    return kernel.finish()


def test_the_scheduler_passes_a_stage_to_the_next_in_registers():
    assert_same_results(two_stages, None, lambda n: [n], [0, 1, 2, 3, 11, 40, 41])
    assert "merge" in str(loop_nests(two_stages())[0].schedule())
    assert "vector.shuffle" in scheduled_text(two_stages, None)


def relaxation():
    kernel = KernelBuilder("kernel")
    u, tape = (kernel.array(a, "i32", [None] * r, noalias=True) for a, r in (("u", 2), ("w", 3)))
    rows, columns = u.shape
    with kernel.loop("t", tape.shape[0]) as t:
        following = kernel.scratch("next", "i32", [rows, columns])
        with kernel.loop("i", 1, rows - 1) as i, kernel.loop("j", columns) as j:
            following[i, j] = u[i - 1, j] * 3 + u[i + 1, j] + tape[t, i, j]
        with kernel.loop("i", 1, rows - 1) as i, kernel.loop("j", columns) as j:
            u[i, j] = following[i, j]
    return kernel.finish()


def test_time_steps_in_waves():
    waves = "fuse(t, 2); skew(t, {}); tile(t, 3); reorder(i.t, t); S0: vectorize(j, 4)"
    sizes = [0, 2, 3, 7, 12]
    assert_same_results(relaxation, waves.format(1), lambda n: [(n, 9), (7, n, 9)], sizes)
    with pytest.raises(ScheduleError, match="it would reverse"):
        pinned(relaxation, waves.format(0))


def test_a_prefetch_neither_faults_nor_counts_as_a_write():
    assert "prefetch(j, w)" in str(loop_nests(relaxation())[0].schedule())
    assert_same_results(relaxation, None, lambda n: [(n, 40), (2, n, 40)], [5])
    u, tape = np.zeros((3, 40), np.int32), np.ones((1, 3, 40), np.int32)
    tape.flags.writeable = False
    pyopt.compile(relaxation()).kernel(u, tape)
    assert (u[1] == 1).all()


def scattered_rows():
    kernel = KernelBuilder("kernel")
    a, b = (kernel.array(name, "i32", [None, None], noalias=True) for name in "ab")
    with kernel.loop("i", 1, a.shape[0] - 1) as i, kernel.loop("j", 1, a.shape[1] - 1) as j:
        for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            b[i + down, j + right] += a[i, j] * (2 + down + 3 * right)
    return kernel.finish()


def test_threads_share_a_scatter_as_a_gather(monkeypatch):
    monkeypatch.setattr("pyopt.loops.codegen.threads.WORK_FOR_A_THREAD", 50)
    steps = loop_nests(scattered_rows())[0].schedule(threads=3)
    assert "gather(i)" in str(steps) and "thread(i)" in str(steps)
    shapes = lambda n: [(n, 21)] * 2  # noqa: E731
    assert_same_results(scattered_rows, Schedule(steps), shapes, [0, 2, 3, 4, 5, 30], threads=3)


def transposition():
    kernel = KernelBuilder("kernel")
    a, b, c = (kernel.array(name, "i32", [None, None], noalias=True) for name in "abc")
    with kernel.loop("i", a.shape[0]) as i, kernel.loop("j", a.shape[1]) as j:
        a[i, j] = b[j, i] - a[i, j]
        c[j, i] += a[i, j]
    return kernel.finish()


@pytest.mark.parametrize(("lanes", "copies"), [(2, 2), (4, 4), (4, 9), (8, 8)])
def test_squares_are_transposed_in_registers(lanes, copies):
    schedule = f"vectorize(j, {lanes}); unroll(i, {copies})"
    assert "vector.shuffle" in scheduled_text(transposition, schedule)
    assert_same_results(transposition, schedule, lambda n: [(n, 19), (19, n), (19, n)], [3, 21])


@pytest.mark.parametrize("fields", [2, 3, 4])
@pytest.mark.parametrize("skipped", [0, 1])
def test_interleaved_records(fields, skipped):
    def build():
        kernel = KernelBuilder("kernel")
        a, b, c = (kernel.array(name, "i32", [None], noalias=True) for name in "abc")
        with kernel.loop("i", a.shape[0] // fields) as i:
            for field in range(fields):
                b[fields * i + field] = a[fields * i + (field + 1) % fields] * (field + 2)
                value = c[fields * i + field] + b[fields * i]
                if field >= skipped:
                    c[fields * i + field] = value
        return kernel.finish()

    schedule = "vectorize(i, 4); unroll(i, 2)"
    assert "vector.shuffle" in scheduled_text(build, schedule)
    assert_same_results(build, schedule, lambda n: [n] * 3, [1, 16, 107])


@pytest.mark.parametrize("is_numbered", [False, True])
def test_pairs_change_lanes_only_if_nothing_can_tell(is_numbered):
    def build():
        kernel = KernelBuilder("kernel")
        a, b, c = (kernel.array(name, "i32", [None], noalias=True) for name in "abc")
        with kernel.loop("i", a.shape[0] // 2) as i:
            product = a[2 * i] * b[2 * i + 1]
            c[2 * i] = product - (b[i] if is_numbered else b[2 * i])
            c[2 * i + 1] = product + a[2 * i + 1]
        return kernel.finish()

    schedule = "vectorize(i, 8); unroll(i, 2)"
    assert ("[0, 2, 4, 6, 8, 10, 12, 14]" in scheduled_text(build, schedule)) == is_numbered
    assert_same_results(build, schedule, lambda n: [n] * 3, [107])


def passes_over(shift):
    kernel = KernelBuilder("kernel")
    a, b, total = (kernel.array(name, "i32", [None], noalias=True) for name in "abt")
    n = a.shape[0] - 1
    squares = kernel.scratch("squares", "i32", [n + 1])
    squares[n] = 5
    with kernel.loop("i", n) as i:
        squares[i] = a[i] * a[i]
        total[0] += a[i]
    total[1] = total[0] * 2
    with kernel.loop("j", n) as j:
        b[j] += squares[j + shift] - a[j]
    return kernel.finish()


@pytest.mark.parametrize(("shift", "nests"), [(0, 1), (1, 2)])
def test_neighbours_are_joined_unless_one_reads_ahead(shift, nests, capfd):
    shapes = lambda n: [n, n, 2]  # noqa: E731
    assert_same_results(lambda: passes_over(shift), None, shapes, [1, 2, 50])
    run_pipeline(passes_over(shift), "schedule-loops", CompileOptions(print_schedule=True))
    assert capfd.readouterr().err.count("loop nest") == nests


def test_a_printed_join_can_be_pinned_and_stored(capfd):
    options = CompileOptions(print_schedule=True)
    run_pipeline(chosen := passes_over(0), "schedule-loops", options)
    steps = re.findall(r"(?m)^    (S\d+: \w+\(.*)", capfd.readouterr().err)
    module = passes_over(0)
    module.find(affine.ForOp)[0].attributes["pyopt.schedule"] = StringAttr("; ".join(steps))
    stored = str(pyopt.Module(module))
    assert "join(i)" in stored and "affine.for %i" in stored
    again = pyopt.run_passes(stored, "schedule-loops")
    assert str(again) == str(pyopt.Module(chosen))
