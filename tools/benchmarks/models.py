"""Compiles and runs models from torch-mlir and JAX, and their gradients, beside jax.jit.

Prints Markdown. Exits with 1 if a result differs from JAX's.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from suite.commands import BENCHMARKS, FailedError, run

MODELS = BENCHMARKS / "suite" / "models"
KINDS = ("forward", "gradient")
_TOLERANCE = 2e-3  # of a result's norm: a ReLU that rounds to its other side moves a gradient
_BUDGET_SECONDS = 0.5
_DTYPES = {"f32": np.float32, "i32": np.int32, "i64": np.int64}


def signature(source: Path) -> list[tuple[tuple[int, ...], np.dtype]]:
    """The shapes and element types of the arguments of @main, then of its result."""
    line = next(line for line in source.read_text().splitlines() if "@main(" in line)
    return [
        (tuple(map(int, sizes.split("x")[:-1])), np.dtype(_DTYPES[element]))
        for sizes, element in re.findall(r"tensor<((?:\d+x)*)(\w+)>", line)
    ]


def best_ms(call: Callable[[], object], threads: int) -> float:
    clock = time.process_time if threads == 1 else time.perf_counter
    times, deadline = [], clock() + _BUDGET_SECONDS
    while len(times) < 5 or clock() < deadline:
        start = clock()
        call()
        times.append(clock() - start)
    return 1e3 * min(times)


def build(python: str, source: Path, flags: list[str]) -> tuple[ctypes.CDLL, float]:
    """The library, and the CPU time of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [*flags, "-O3", "--fast-math", "--memref-abi=bare", "--emit=shared"]
        before = sum(os.times()[2:4])
        run(python, "-m", "pyopt", source, *flags, "-o", f"{folder}/model.so")
        return ctypes.CDLL(f"{folder}/model.so"), sum(os.times()[2:4]) - before


def measure(name: str, kind: str, python: str, threads: int) -> dict[str, float]:
    import jax
    from suite.models.references import MODELS as REFERENCES

    model, source, rng = REFERENCES[name], MODELS / f"{name}.mlir", np.random.default_rng(0)
    *arrays, seed = (model.sample(shape, dtype, rng) for shape, dtype in signature(source))
    inputs, flags = len(model.inputs), [f"--threads={threads}"]
    if kind == "gradient":
        activity = ",".join(["enzyme_const"] * inputs + ["enzyme_active"] * (len(arrays) - inputs))
        request = f"infn=main argTys={activity} retTys=enzyme_active mode=ReverseModeCombined"
        flags.append(f"--enzyme-wrap={request}")
        arrays.append(seed)

    def reference(*xs: jax.Array) -> tuple[jax.Array, ...]:
        if kind == "forward":
            return (model(*xs),)
        return jax.vjp(lambda *weights: model(*xs[:inputs], *weights), *xs[inputs:-1])[1](xs[-1])

    library, compile_s = build(python, source, flags)
    on_device = list(map(jax.device_put, arrays))
    jax.jit(lambda x: x @ x + 1)(np.eye(2))  # starts XLA before its clock runs
    start = time.process_time()
    compiled = jax.jit(reference).lower(*on_device).compile()
    jax_compile_s = time.process_time() - start
    expected = list(map(np.asarray, compiled(*on_device)))
    jax_ms = best_ms(lambda: jax.block_until_ready(compiled(*on_device)), threads)

    class Results(ctypes.Structure):
        _fields_ = (("pointers", ctypes.POINTER(ctypes.c_float) * len(expected)),)

    library.main.restype, free = Results, ctypes.CDLL(None).free
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    ms = best_ms(lambda: list(map(free, library.main(*pointers).pointers)), threads)
    for got, want in zip(library.main(*pointers).pointers, expected, strict=True):
        distance = np.linalg.norm(np.ctypeslib.as_array(got, (want.size,)) - want.ravel())
        if not distance <= _TOLERANCE * np.linalg.norm(want):
            sys.exit("error: a result differs from JAX's")
    return {"ms": ms, "jax_ms": jax_ms, "compile_s": compile_s, "jax_compile_s": jax_compile_s}


def table(rows: dict[str, dict[str, float]]) -> str:
    speeds = [row["jax_ms"] / row["ms"] for row in rows.values()]
    compiles = [row["jax_compile_s"] / row["compile_s"] for row in rows.values()]
    lines = [
        "| Model | pyopt, ms | JAX, ms | Run | pyopt compiles, s | JAX compiles, s | Compile |",
        "| --- |" + " --: |" * 6,
    ]
    for (name, row), speed, compile_ in zip(rows.items(), speeds, compiles, strict=True):
        lines.append(
            f"| {name} | {row['ms']:.2f} | {row['jax_ms']:.2f} | **{speed:.2f}x** |"
            f" {row['compile_s']:.1f} | {row['jax_compile_s']:.1f} | {compile_:.2f}x |"
        )
    speed, compile_ = geometric_mean(speeds), geometric_mean(compiles)
    return "\n".join([*lines, f"| geometric mean | | | **{speed:.2f}x** | | | {compile_:.2f}x |"])


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only the models whose name contains one of these")
    add("--threads", type=int, default=1, help="the cores that each side gets (default: 1)")
    add("--peers", default=sys.executable, metavar="PYTHON", help="one with jax")
    add("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return print(json.dumps(measure(*args.names, *args.worker, args.threads)))
    if not 1 <= args.threads <= len(cores := sorted(os.sched_getaffinity(0))):
        parser.error(f"--threads must be from 1 to {len(cores)} here")
    stems = sorted(source.stem for source in MODELS.glob("*.mlir"))
    if not (names := [name for name in stems if any(part in name for part in args.names or [""])]):
        parser.error("no model matches")
    os.sched_setaffinity(0, cores[-args.threads :])
    rows, failures = {}, []
    for name, kind in ((name, kind) for name in names for kind in KINDS):
        worker = [__file__, name, f"--threads={args.threads}", "--worker", kind, sys.executable]
        try:
            rows[f"{name}, {kind}"] = json.loads(run(args.peers, *worker))
        except FailedError as error:
            failures.append(f"{name}, {kind}: {error}")
    if rows:
        print(table(rows))
    return "\n".join(failures) or None


if __name__ == "__main__":
    sys.exit(main())
