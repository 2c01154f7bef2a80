"""Checks on random NumPy programs that `pyopt.jit` computes what CPython does.

    python tools/fuzz_jit.py --count 2000

It compares the result, the arguments afterwards and the class of any exception. For every fourth
program it also compares `grad` with central differences. `--show SEED` prints one program.
"""

import argparse
import random
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
from fuzz_derivatives import STEP, assert_close
from generators.numpy_programs import arguments, generate

import pyopt
from pyopt.driver.checks.isolation import RunFailed, run_isolated

SECONDS_PER_PROGRAM = 120
# Sizes up to 4 are compiled in, and take other paths than the rest.
SHAPES = ((7, 5), (3, 2), (9, 3), (4, 6), (18, 5))


def outcome(function, given):
    try:
        return function(*given)
    except IndexError:
        return IndexError


def check_gradient(source, compiled, fresh):
    """In the matrix, where the function is smooth enough for differences to judge."""
    direction = np.random.default_rng(0).uniform(-1, 1, fresh()[2].shape)

    def at(step):
        x, y, matrix, *others = fresh()
        return source(x, y, matrix + step * direction, *others)

    above, below = ((at(step) - at(0)) / step for step in (STEP, -STEP))
    if abs(above - below) <= 1e-4 * (1 + abs(above)):
        slope = np.sum(compiled.grad(2)(*fresh()) * direction)
        assert_close("the gradient", slope, (above + below) / 2, 1e-4)


def check_program(seed, opt_level=None):
    """Raises if compiled code and CPython disagree."""
    if opt_level is None:
        opt_level = 3 if seed % 3 == 2 else 0
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, f"program{seed}.py")).write_text(generate(random.Random(seed)))
        source = runpy.run_path(str(path))["f"]
        compiled = pyopt.jit(source, opt_level=opt_level, cache=False)

        def fresh():
            return arguments(seed, *SHAPES[seed % len(SHAPES)])

        theirs, ours = fresh(), fresh()
        expected, found = outcome(source, theirs), outcome(compiled, ours)
        if IndexError in (expected, found):
            assert found is expected, f"gives {found}, not {expected}"
            return
        assert_close("the result", found, expected, 1e-9)
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_close(f"argument {number}", *pair, 1e-9)
        if seed % 4 == 3 and ours[0] is not ours[1]:
            check_gradient(source, compiled, fresh)


def problem_with(seed, opt_level):
    try:
        check_program(seed, opt_level)
    except Exception as error:
        return f"seed {seed}: {type(error).__name__}: {str(error)[:300]}"
    return None


def problems_with(seeds, opt_level):
    """One process checks several programs; if it dies, each gets one of its own."""
    try:
        found = run_isolated(
            lambda: [problem_with(seed, opt_level) for seed in seeds],
            SECONDS_PER_PROGRAM * len(seeds),
        )
    except RunFailed as error:
        if len(seeds) == 1:
            return [f"seed {seeds[0]}: {error}"]
        return [line for seed in seeds for line in problems_with([seed], opt_level)]
    return list(filter(None, found.value))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("-O", type=int, dest="opt_level", help="by default 3 for a third, else 0")
    parser.add_argument("--show", type=int, metavar="SEED")
    options = parser.parse_args()
    if options.show is not None:
        print(generate(random.Random(options.show)))
        return 0
    seeds, failures = range(options.first, options.first + options.count), 0
    for at in range(0, len(seeds), 25):
        problems = problems_with(seeds[at : at + 25], options.opt_level)
        failures += len(problems)
        print(
            *problems, f"{len(seeds[: at + 25])} programs, {failures} wrong", sep="\n", flush=True
        )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
