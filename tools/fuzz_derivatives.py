"""Checks on random programs that reverse mode, forward mode and finite differences agree.

    python tools/fuzz_derivatives.py --count 5000

It also checks that each derivative leaves the primal outputs as a plain call does, and frees all
that it allocates, and for every fourth program each lane of a wide derivative.
`--show SEED` prints one program.
"""

import argparse
import random
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from generators.differentiable import BUFFER, SIZE, Writer, generate
from generators.differentiable_dialects import WRITERS
from generators.spellings import respelled

from pyopt import Library
from pyopt.autodiff.width.widening import MOST_COPIES
from pyopt.dialects import arith, memref
from pyopt.dialects.enzyme.checkpointing import CHECKPOINTING
from pyopt.driver.checks.isolation import RunFailed, run_isolated
from pyopt.ir import (
    I1,
    I64,
    Builder,
    CompileError,
    IntegerAttr,
    MemRefType,
    allow_deep_recursion,
    verify,
)
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module

STEP = 1e-6
SECONDS_PER_PROGRAM = 300


HARNESS = """
memref.global "private" @live : memref<i64> = dense<0>
func.func @live_buffers() -> i64 {
  %live = memref.get_global @live : memref<i64>
  %count = memref.load %live[] : memref<i64>
  return %count : i64
}
func.func @reverse(%x: f64, %y: f64, %a: B, %da: B, %b: B, %db: B, %k: B, %n: index, %seed: f64)
    -> (f64, f64, f64) {
  %r:3 = enzyme.autodiff @f(%x, %y, %a, %da, %b, %db, %k, %n, %seed) {
    activity = [ACTIVE, ACTIVE, DUP, DUP, CONST, CONST], ret_activity = [ACTIVE]
  } : (f64, f64, B, B, B, B, B, index, f64) -> (f64, f64, f64)
  return %r#0, %r#1, %r#2 : f64, f64, f64
}
func.func @forward(%x: f64, %dx: f64, %y: f64, %dy: f64, %a: B, %da: B, %b: B, %db: B, %k: B,
    %n: index) -> (f64, f64) {
  %r:2 = enzyme.fwddiff @f(%x, %dx, %y, %dy, %a, %da, %b, %db, %k, %n) {
    activity = [DUP, DUP, DUP, DUP, CONST, CONST], ret_activity = [DUP]
  } : (f64, f64, f64, f64, B, B, B, B, B, index) -> (f64, f64)
  return %r#0, %r#1 : f64, f64
}
"""
WIDTH = MOST_COPIES + 1
WIDE_HARNESS = """
func.func @wide_reverse(%x: f64, %y: f64, %a: B, %da: W, %b: B, %db: W, %k: B, %n: index, %seed: L)
    -> (f64, L, L) {
  %r:3 = enzyme.autodiff @f(%x, %y, %a, %da, %b, %db, %k, %n, %seed) {
    activity = [ACTIVE, ACTIVE, DUP, DUP, CONST, CONST], ret_activity = [ACTIVE], width = #
  } : (f64, f64, B, W, B, W, B, index, L) -> (f64, L, L)
  return %r#0, %r#1, %r#2 : f64, L, L
}
func.func @wide_forward(%x: f64, %dx: L, %y: f64, %dy: L, %a: B, %da: W, %b: B, %db: W, %k: B,
    %n: index) -> (f64, L) {
  %r:2 = enzyme.fwddiff @f(%x, %dx, %y, %dy, %a, %da, %b, %db, %k, %n) {
    activity = [DUP, DUP, DUP, DUP, CONST, CONST], ret_activity = [DUP], width = #
  } : (f64, L, f64, L, B, W, B, W, B, index) -> (f64, L)
  return %r#0, %r#1 : f64, L
}
""".replace("= #", f"= {WIDTH}")
_WORDS = {word: f"#enzyme.activity<enzyme_{word.lower()}>" for word in ("ACTIVE", "DUP", "CONST")}
_WORDS |= {"B": BUFFER, "W": f"memref<{WIDTH}x{SIZE}xf64>", "L": f"tensor<{WIDTH}xf64>"}
HARNESS, WIDE_HARNESS = (
    re.sub(r"\b[A-Z]+\b", lambda word: _WORDS[word[0]], text) for text in (HARNESS, WIDE_HARNESS)
)


def count_allocations(module):
    """Has @live hold the number of heap buffers."""
    for op in module.walk():
        if isinstance(op, memref.AllocOp | memref.DeallocOp):
            b = Builder.before(op)
            change = arith.constant(b, I64, 1 if isinstance(op, memref.AllocOp) else -1)
            live = b.value(memref.GetGlobalOp("live", MemRefType((), I64)))
            b.insert(memref.AtomicRMWOp("addi", change, live, []))


def differentiate(program, options, refused=()):
    """A loop that cannot be checkpointed has its request switched off."""
    module = parse_module(program + HARNESS)
    for op in module.walk():
        if CHECKPOINTING in op.attributes and str(op.loc) in refused:
            op.attributes[CHECKPOINTING] = IntegerAttr(I1, 0)
    try:
        run_pipeline(module, "enzyme", options)
    except CompileError as error:
        place = str(error.diagnostic.loc)
        if "cannot be checkpointed" not in str(error) or place in refused:
            raise
        return differentiate(program, options, (*refused, place))
    return module


def compile_derivatives(program, options):
    module = differentiate(program, options)
    verify(module)
    if not options.opt_level:  # the count would get in the optimizer's way
        count_allocations(module)
    return Library(module, options)


def assert_close(what, found, expected, tolerance):
    scale = 1 + np.max(np.abs(expected))
    assert np.all(np.abs(found - expected) <= tolerance * scale), f"{what}: {found} != {expected}"


def check_point(library, rng, count):
    """A vector holds x, y, a and b as input, and the result, a and b as output.

    Says whether the function is smooth enough there for finite differences to judge.
    """
    point, direction = rng.uniform(-1, 1, (2, 2 + 2 * SIZE))
    seed, constants = rng.uniform(-1, 1, 1 + 2 * SIZE), rng.uniform(-1, 1, SIZE)

    def halves(vector):
        return vector[-2 * SIZE : -SIZE].copy(), vector[-SIZE:].copy()

    def primal(at):
        a, b = halves(at)
        return np.hstack([library.f(*at[:2], a, b, constants, count), a, b])

    outputs = primal(point)
    (x, y), (a, b), (da, db) = point[:2], halves(point), halves(direction)
    result, slope = library.forward(
        x, direction[0], y, direction[1], a, da, b, db, constants, count
    )
    assert_close("forward mode's primal", np.hstack([result, a, b]), outputs, 1e-10)
    tangent = np.hstack([slope, da, db])
    (a, b), (da, db) = halves(point), halves(seed)
    result, *slopes = library.reverse(x, y, a, da, b, db, constants, count, seed[0])
    assert_close("reverse mode's primal", np.hstack([result, a, b]), outputs, 1e-10)
    assert library.live_buffers() == 0, "a buffer is not freed exactly once"
    above, below = ((primal(point + h * direction) - outputs) / h for h in (STEP, -STEP))
    gradient = np.hstack([slopes, da, db])
    assert_close("reverse against forward", gradient @ direction, seed @ tangent, 1e-8)
    is_smooth = np.all(np.abs(above - below) <= 1e-3 * (1 + np.abs(above)))
    if is_smooth:
        assert_close("forward against differences", tangent, (above + below) / 2, 1e-3)
    return is_smooth


def check_lanes(library, rng, count):
    """Each lane of a wide derivative must be what the derivative of width 1 gives."""
    (x, y), (a, b, k) = rng.uniform(-1, 1, 2), rng.uniform(-1, 1, (3, SIZE))

    def run(prefix, mode, dx, dy, da, db):
        p, dp, q, dq = buffers = [array.copy() for array in (a, da, b, db)]
        arguments = (x, dx, y, dy, p, dp, q, dq, k, count)
        if mode == "reverse":
            arguments = (x, y, *buffers, k, count, dx)
        result, *slopes = getattr(library, prefix + mode)(*arguments)
        return np.hstack([result, p, q]), np.concatenate([np.array(slopes).T, dp, dq], axis=-1)

    given = [*rng.uniform(-1, 1, (2, WIDTH)), *rng.uniform(-1, 1, (2, WIDTH, SIZE))]
    for mode in ("forward", "reverse"):
        primal, lanes = run("wide_", mode, *given)
        for lane, found in enumerate(lanes):
            outputs, expected = run("", mode, *(array[lane] for array in given))
            assert_close(f"wide {mode} mode's primal", primal, outputs, 1e-10)
            assert_close(f"a lane in {mode} mode", found, expected, 1e-8)


def program_of(seed):
    rng = random.Random(seed)
    kind = rng.choice(WRITERS) if seed % 5 in (0, 3) else Writer
    program = generate(rng, kind)
    if seed % 5 != 2:
        return program
    return re.sub(r"(?m)^(module \{|\})$", "", respelled(program, rng))  # the harness joins it


def check_program(seed, is_wide=False, optimizes=False):
    """Raises if a derivative is wrong. Gives the number of points that differences could judge."""
    options = CompileOptions(3 if optimizes or seed % 16 == 15 else 0, gpu_target="host")
    if optimizes:
        options = options._replace(fast_math=seed % 2 == 0, threads=2 if seed % 3 == 0 else 1)
    library = compile_derivatives(program_of(seed) + WIDE_HARNESS * is_wide, options)
    rng = np.random.default_rng(seed)
    for count in (0, 4, 5) if is_wide else ():
        check_lanes(library, rng, count)
    return sum(check_point(library, rng, count) for count in (0, 1, 3, 4, 5))


def problem_with(seed, optimizes):
    try:
        is_wide = seed % (14 if optimizes else 4) == 2
        return None if check_program(seed, is_wide, optimizes) else f"seed {seed}: no smooth point"
    except Exception as error:
        return f"seed {seed}: {type(error).__name__}: {str(error)[:300]}"


def problems_with(seeds, optimizes=False):
    """One process checks several programs; if it dies, each gets one of its own."""
    try:
        limit = SECONDS_PER_PROGRAM * len(seeds)
        problems = (problem_with(seed, optimizes) for seed in seeds)
        return run_isolated(lambda: list(filter(None, problems)), limit).value
    except RunFailed as error:
        if len(seeds) == 1:
            return [f"seed {seeds[0]}: {error}"]
        return [line for seed in seeds for line in problems_with([seed], optimizes)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--optimize", action="store_true", help="all at -O3, not every sixteenth")
    parser.add_argument("--show", type=int, metavar="SEED")
    arguments = parser.parse_args()
    if arguments.show is not None:
        print(program_of(arguments.show) + HARNESS)
        return 0
    allow_deep_recursion()
    seeds = range(arguments.first, arguments.first + arguments.count)
    batches = [seeds[at : at + 50] for at in range(0, len(seeds), 50)]
    failures = done = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        found = pool.map(partial(problems_with, optimizes=arguments.optimize), batches)
        for batch, problems in zip(batches, found, strict=True):
            failures, done = failures + len(problems), done + len(batch)
            print(*problems, f"{done} programs, {failures} wrong", sep="\n", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
