"""Compares random programs at -O0, at -O3, after random passes and under mlir-runner.

    python tools/fuzz.py --count 10000

Each program has an `@main` that prints or returns numbers. One that fails is shrunk and saved.
"""

import argparse
import functools
import math
import multiprocessing
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from generators import (
    control_flow,
    differentiable_dialects,
    item_loops,
    linalg_graphs,
    nest_programs,
    scalar_expressions,
    shapes,
    spellings,
    stores,
    tensors,
    vector_programs,
    views,
)
from generators.differentiable import printing_program
from shrink import shrink_list, shrink_program, with_filled_buffers

from pyopt import backend
from pyopt.driver.checks.isolation import RunFailed, run_isolated
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.steps import run_and_verify, verify_output_of
from pyopt.ir import CompileError, Operation, allow_deep_recursion, handling_diagnostics
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.registry import find_pass, pass_names
from pyopt.syntax import parse_module, print_op

GENERATORS: dict[str, Callable[[random.Random], str]] = {
    "complex": lambda rng: printing_program(rng, differentiable_dialects.ComplexWriter),
    "control-flow": control_flow.generate,
    "exports": lambda rng: printing_program(rng, differentiable_dialects.ExportWriter),
    "functions": lambda rng: printing_program(rng, differentiable_dialects.ScalarWriter),
    "items": item_loops.program,
    "launches": lambda rng: printing_program(rng, differentiable_dialects.KernelWriter),
    "linalg": linalg_graphs.program,
    "nests": nest_programs.nest_program,
    "respelled": lambda rng: spellings.respelled(nest_programs.nest_program(rng), rng),
    "scalars": lambda rng: scalar_expressions.scalar_expressions(rng, count=3),
    "shapes": shapes.shape_program,
    "stores": lambda rng: stores.generate(rng, functions=1),
    "tensors": tensors.tensor_program,
    "vectors": lambda rng: vector_programs.vector_program(rng, count=4),
    "views": lambda rng: views.view_program(rng, chains=1).text,
}
# Those that keep the meaning of any program. A pass may still refuse one, with a diagnostic.
PASSES = """
    canonicalize canonicalize cse inline symbol-dce loop-invariant-code-motion affine-scalrep
    eliminate-dead-stores lower-affine convert-scf-to-cf scf-forall-to-for lower-vector-ops
    expand-strided-metadata fold-memref-alias-ops normalize-memref-offsets linearize-memrefs
    normalize-memrefs convert-elementwise-to-linalg linalg-generalize-named-ops fuse-consumers
    linalg-fuse-elementwise-ops tile-and-fuse{tile-sizes=2,3} convert-linalg-to-loops
    affine-loop-tile{tile-size=3} affine-loop-unroll affine-loop-unroll-jam affine-loop-fusion
    convert-scratch-copies-to-loops promote-small-buffers vectorize-items affine-parallelize
    affine-loop-coalescing affine-loop-normalize scf-for-loop-peeling scf-parallel-loop-fusion
    scf-parallel-for-to-nested-fors control-flow-sink remove-dead-values mem2reg split-complex
    convert-complex-to-standard convert-vector-to-scf delinearize-memrefs convert-to-llvm
    schedule-loops offload-to-gpu,convert-gpu-to-host"""
# It has no --arith-expand, whose `maximumf` takes -0 and +0 for equal.
UPSTREAM_LOWERING = """
    --convert-elementwise-to-linalg --empty-tensor-to-alloc-tensor
    --one-shot-bufferize=bufferize-function-boundaries --convert-bufferization-to-memref
    --convert-complex-to-standard --convert-linalg-to-loops --scf-forall-to-for
    --lower-vector-multi-reduction --affine-expand-index-ops --convert-vector-to-scf
    --expand-strided-metadata --lower-affine
    --convert-scf-to-cf --convert-vector-to-llvm --convert-math-to-llvm
    --convert-math-to-libm --convert-arith-to-llvm --convert-to-llvm --reconcile-unrealized-casts"""
# What MLIR 22 itself gets wrong.
UPSTREAM_FAULTS = (
    r"vector\..*memref<[^>]*xi[1-7]\b",  # vectors of sub-byte integers are packed, scalars are not
    r"\bi70\b",  # some remainders of integers wider than 64 bits
    r"collapse_shape.* : memref<[^>]*x\?x[^>]*strided",  # the stride of a dynamic size of 1 counts
    r"\^bb\d+\(.*tensor<.*// \d+ preds",  # a tensor is overwritten though a later block reads it
    r"return.* (%\w+),.* \1\b.*tensor<",  # or though a call returns it twice
    r"ml_program.global_load(?s:.*)global_store",  # or when its global is stored to
    # The mask of a transposing transfer is unrolled along the wrong dimension.
    r"(transfer_read.*\], %\w+|transfer_write.*\]), %\w+ \{.*permutation_map.*vector<\d+x\d",
)
MLIR_OPT = shutil.which("mlir-opt-22")
SECONDS_PER_RUN = 120


class Variant(NamedTuple):
    passes: Sequence[str] = ()
    opt_level: int = 0
    threads: int = 1
    sanitize: bool = False

    def __str__(self) -> str:
        pipeline = f"--pass-pipeline='{','.join(self.passes)}' " if self.passes else ""
        return f"{pipeline}-O{self.opt_level} --threads={self.threads}"


class Failure(NamedTuple):
    variant: Variant | None  # None for mlir-runner
    problem: str


def printed_by_pyopt(module: Operation, variant: Variant) -> str:
    def compile_and_run() -> None:
        options = CompileOptions(
            variant.opt_level, threads=variant.threads, sanitize=variant.sanitize, gpu_target="host"
        )
        with handling_diagnostics(lambda _: None):
            for pass_ in variant.passes:
                run_pipeline(module, pass_, options, run_and_verify)
            run_standard_pipeline(module, options, native=True)
            verify_output_of("the standard pipeline", module)
        backend.run_entry_point(module, options)

    return run_isolated(compile_and_run, SECONDS_PER_RUN).printed


def printed_by_upstream(module: Operation) -> str | None:
    """None if upstream cannot run the program."""
    assert MLIR_OPT is not None
    tools = Path(MLIR_OPT).resolve().parent
    libraries = ",".join(map(str, tools.parent.glob("lib/libmlir_c_runner_utils.so*")))
    main = next(op for op in module.body.ops if getattr(op, "sym_name", "") == "main")
    result = "".join(map(str, main.function_type.results)) or "void"
    text = print_op(module)
    if any(re.search(fault, text) for fault in UPSTREAM_FAULTS):
        return None
    for command in (
        [MLIR_OPT, "--mlir-disable-threading", *UPSTREAM_LOWERING.split()],
        [tools / "mlir-runner", f"--entry-point-result={result}", f"--shared-libs={libraries}"],
    ):
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if done.returncode:
            return None
        text = done.stdout
    return text


def difference(expected: str, found: str) -> str | None:
    def same(a: str, b: str) -> bool:
        if a == b or not all("." in word or "nan" in word for word in (a, b)):
            return a == b
        x, y = float(a), float(b)  # the last printed digit may differ after a parallel reduction
        return math.isclose(x, y, rel_tol=2e-5, abs_tol=1e-9) or (math.isnan(x) and math.isnan(y))

    old, new = (re.findall(r"[-+.\w]+", text) for text in (expected, found))
    for index, (a, b) in enumerate(zip(old, new, strict=False)):
        if not same(a, b):
            return f"wrong result: number {index} is {b}, not {a}"
    return None if len(old) == len(new) else f"wrong result: {len(new)} numbers, not {len(old)}"


def problem_with(module: Operation, variant: Variant, expected: str) -> str | None:
    try:
        return difference(expected, printed_by_pyopt(module, variant))
    except CompileError as error:
        return None if variant.passes and not variant.opt_level else f"refused: {error}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def try_program(text: str, rng: random.Random) -> tuple[Failure | None, bool]:
    """The first failure, and whether mlir-runner could run the program too."""
    module, reference = parse_module(text), Variant(sanitize=True)
    try:
        expected = printed_by_pyopt(module, reference)
    except Exception as error:
        return Failure(reference, f"{type(error).__name__}: {error}"), False
    passes = rng.choices(PASSES.split(), k=rng.randint(2, 8))
    optimized = Variant(opt_level=3, threads=rng.choice([1, 1, 2]))
    if rng.random() < 0.2:  # out to the llvm dialect, and in again
        optimized = optimized._replace(passes=["convert-to-llvm"])
    for variant in (optimized, Variant(passes)):
        if problem := problem_with(module, variant, expected):
            return Failure(variant, problem), False
    upstream = printed_by_upstream(module) if MLIR_OPT else None
    if upstream is not None and (problem := difference(upstream, expected)):
        return Failure(None, problem), True
    return None, upstream is not None


def shrunk(text: str, failure: Failure) -> tuple[str, Failure]:
    def fails(program: str, variant: Variant | None) -> bool:
        module = parse_module(program)
        try:
            expected = printed_by_pyopt(module, Variant(sanitize=True))
            filled = printed_by_pyopt(parse_module(with_filled_buffers(program)), Variant())
        except (RunFailed, CompileError):
            return False
        if difference(expected, filled):
            return False
        if variant is None:
            return difference(printed_by_upstream(module) or expected, expected) is not None
        found = problem_with(module, variant, expected) or ""
        return found.partition(":")[0] == failure.problem.partition(":")[0]

    variant = failure.variant
    if variant is not None and variant.sanitize:  # there is no good run to compare with
        return text, failure
    if variant is not None:
        passes = shrink_list(
            list(variant.passes), lambda p: fails(text, variant._replace(passes=p))
        )
        variant = variant._replace(passes=passes)
    return shrink_program(text, lambda program: fails(program, variant)), failure._replace(
        variant=variant
    )


def try_seed(seed: int, names: Sequence[str], shrink: bool = False) -> tuple[str | None, bool]:
    """A report of the failure with its program, and whether mlir-runner took part."""
    rng, name = random.Random(seed), names[seed % len(names)]
    text = GENERATORS[name](rng)
    failure, compared = try_program(text, rng)
    if failure is None:
        return None, compared
    if shrink:
        text, failure = shrunk(text, failure)
    problem = failure.problem.partition("\n")[0]
    return (
        f"// seed {seed}, {name}, {failure.variant or 'against mlir-runner'}: {problem}\n{text}",
        compared,
    )


def warm_up(names: Sequence[str]) -> None:
    """Imports here what each child process would otherwise import again."""
    allow_deep_recursion()
    for name in pass_names():
        find_pass(name)
    for name in names:
        module = parse_module(GENERATORS[name](random.Random(0)))
        run_standard_pipeline(module, CompileOptions(3, gpu_target="host"), native=True)
        backend.emit(module, "llvm", CompileOptions())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--save", type=Path, default=Path("build", "fuzz"))
    args = parser.parse_args()
    warm_up(args.only)
    seeds, counts = range(args.seed, args.seed + args.count), Counter[str]()
    work = functools.partial(try_seed, names=args.only, shrink=not args.no_shrink)
    with multiprocessing.get_context("fork").Pool(args.jobs) as pool:
        for seed, (report, compared) in zip(seeds, pool.imap(work, seeds), strict=True):
            counts.update(tried=1, failed=int(report is not None), compared=int(compared))
            if report is not None:
                args.save.mkdir(parents=True, exist_ok=True)
                (path := args.save / f"{seed}.mlir").write_text(report)
                print(f"{path}: {report.splitlines()[0][3:300]}", flush=True)
            if counts["tried"] % 250 == 0 or seed == seeds[-1]:
                summary = "{tried} programs, {failed} failed, {compared} also under mlir-runner"
                print(summary.format_map(counts), flush=True)
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
