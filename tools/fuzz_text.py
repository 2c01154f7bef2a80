"""Mutates MLIR text. pyopt may only ever answer with a diagnostic, or with text that it reads back.

    python tools/fuzz_text.py --count 200000 [FILE_OR_FOLDER ...]

The samples are the project's own tests and examples, unless others are named, and random programs.
"""

import argparse
import ast
import random
import re
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from generators.differentiable import generate
from generators.differentiable_dialects import WRITERS

from pyopt import backend, run_passes
from pyopt.dialects.enzyme.checkpointing import checkpointing_of
from pyopt.driver.files import decode_source
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import CompileError, allow_deep_recursion, handling_diagnostics, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import PrintOptions, parse_module, parse_source, print_op

ROOT = Path(__file__).resolve().parents[1]
LONGEST_SAMPLE = 3000
SECONDS_PER_TEXT = 20
TOKEN = re.compile(r'"[^"\n]*"|[%#!@^]?[\w.$]+|->|\S')
ODDITIES = [
    *'()[]{}<>,:=?*-+x"\\%#!@^\0é',
    *("0", "1", "-1", "2", "64", "0x7F", "1.0", "1.0e999", "9223372036854775807", "9" * 30),
    *("-9223372036854775808", "i0", "i1", "i7", "ui8", "index", "bf16", "f8E5M2", "none", "unit"),
    *("memref<*xf32>", "tensor<*xf32>", "memref<0xf32>", "tensor<f32>", "vector<f32>", "() -> ()"),
    *("vector<[4]xf32>", "complex<f32>", "!x.y", "#x.y", "[]", "{}", "array<i64>", "array<i32>"),
    *("affine_map<() -> ()>", "dense<0>", "loc(unknown)", "{-#", "#-}", "// -----"),
]


def texts_in(file: Path) -> list[str]:
    """The parts of an MLIR file, or the strings of a Python file that hold a function."""
    text = file.read_text(errors="replace")
    if file.suffix != ".py":
        return text.split("// -----")
    strings = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    return [s for s in strings if isinstance(s, str) and re.search(r"\.func .*\n", s)]


def read_samples(paths: Sequence[Path]) -> list[str]:
    """Each small part of each file, in the custom and, if it is valid, in the generic form."""
    files = [f for path in paths for f in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return samples_of(text for f in files if f.suffix in (".mlir", ".py") for text in texts_in(f))


def generated_samples(count: int) -> list[str]:
    """Programs of one statement from each family of ops, and the same in the llvm dialect."""
    programs = [generate(random.Random(n), kind, 1) for n in range(count) for kind in WRITERS]
    on_cpu = (program for program in programs[::3] if "gpu." not in program)
    return samples_of([*programs, *(str(run_passes(text, "convert-to-llvm")) for text in on_cpu)])


def samples_of(parts: Iterable[str]) -> list[str]:
    samples = []
    for part in parts:
        text = re.sub(r"(?m)^\s*//.*\n", "", part)
        aliases = "".join(re.findall(r"(?m)^[#!].*\n", text))
        functions = [aliases + function for function in re.findall(r"(?ms)^func\.func .*?^}", text)]
        for sample in [text] if len(text) <= LONGEST_SAMPLE else functions:
            if len(sample) <= LONGEST_SAMPLE:
                samples.append(sample)
                try:
                    with handling_diagnostics(lambda _: None):
                        module = parse_module(sample, allow_unregistered=True)
                except CompileError:
                    continue
                samples.append(print_op(module, PrintOptions(generic=True)))
    return [sample for sample in samples if sample.strip()]


def mutate(text: str, other: str, rng: random.Random) -> str:
    tokens = list(TOKEN.finditer(text))
    if not tokens:
        return other
    start, end = (token := rng.choice(tokens)).span()
    lines = text.splitlines(keepends=True)
    line = rng.randrange(len(lines))

    def alike() -> str:
        kind = _kind(token[0])
        return rng.choice([t for t in TOKEN.findall(text + other) if _kind(t) == kind] or ODDITIES)

    edits = [
        lambda: text[:start] + text[end:],
        lambda: text[:start] + rng.choice(ODDITIES) + text[end:],
        lambda: text[:start] + rng.choice(ODDITIES) + " " + text[start:],
        lambda: text[:start] + alike() + text[end:],
        lambda: text[:start] + alike() + text[end:],
        lambda: text[:end] + ", " + text[start:],
        lambda: _replace_one(r", [^,()\[\]{}<>:\n]+", text, [""], rng),
        lambda: _replace_one(r"\b\d+", text, ["0", "1", "-1", "3", "?", str(2**62)], rng),
        lambda: _replace_one(r"(?<=[<x])(\d+|\?)x", text, ["", "1x", "0x", "?x", "2x3x"], rng),
        lambda: _replace_everywhere(r"\w+<[^<>]*>|\b(?:[if]\d+|index)\b", text, other, rng),
        lambda: _replace_everywhere(r"\w+<[^<>]*>|\b(?:[if]\d+|index)\b", text, other, rng),
        lambda: "".join(lines[:line] + lines[line + 1 :]),
        lambda: "".join([*lines[:line], rng.choice(lines + other.splitlines(True)), *lines[line:]]),
        lambda: text[:start],
    ]
    return rng.choice(edits)()


def _kind(token: str) -> object:
    return token[0] if not token[0].isalnum() else (token[0].isdigit(), "." in token)


def _replace_one(pattern: str, text: str, choices: Sequence[str], rng: random.Random) -> str:
    if not (places := list(re.finditer(pattern, text))):
        return text
    start, end = rng.choice(places).span()
    return text[:start] + rng.choice(choices) + text[end:]


def _replace_everywhere(pattern: str, text: str, other: str, rng: random.Random) -> str:
    """A type changed at all its uses gets past the parser, and so tries the verifiers."""
    if not (found := re.findall(pattern, text)):
        return text
    choices = re.findall(pattern, " ".join([text, other, *ODDITIES]))
    return text.replace(rng.choice(found), rng.choice(choices))


def exercise(text: str, opt_level: int | None = None) -> None:
    """Raises whatever goes wrong, other than a diagnostic for the input."""
    try:
        source = decode_source("mutant.mlir", text.encode(errors="replace"))
        module = parse_source(source, allow_unregistered=True)
    except CompileError:
        return
    parse_module(print_op(module), allow_unregistered=True)
    try:
        for op in module.walk():
            checkpointing_of(op)
    except CompileError:
        return  # the first pass reports a request that is ill-formed
    run_pipeline(module, "canonicalize,cse", CompileOptions())
    verify(module)
    if opt_level is not None:
        options = CompileOptions(opt_level, gpu_target="host")
        with suppress(CompileError):
            run_standard_pipeline(module, options, native=True)
            backend.emit(module, "llvm", options)


def failures(
    samples: Sequence[str], seeds: range, compiles: bool = False
) -> Iterator[tuple[int, str, Exception]]:
    allow_deep_recursion()
    for seed in seeds:
        rng = random.Random(seed)
        text = rng.choice(samples)
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            text = mutate(text, rng.choice(samples), rng)
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_PER_TEXT)
        try:
            with handling_diagnostics(lambda _: None):
                exercise(text, rng.choice([0, 0, 3]) if compiles else None)
        except Exception as error:
            yield seed, text, error
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _time_is_up(number: int, frame: object) -> None:
    raise TimeoutError(f"no answer in {SECONDS_PER_TEXT} s")


signal.signal(signal.SIGVTALRM, _time_is_up)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT / "test", ROOT / "examples"])
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--generated", type=int, default=20, help="samples of each family of ops")
    parser.add_argument("--compile", action="store_true", help="also compile what is valid")
    parser.add_argument("--save", type=Path, default=ROOT / "build" / "fuzz-text")
    args = parser.parse_args()
    args.save.mkdir(parents=True, exist_ok=True)
    seen, failed = set(), 0
    samples = read_samples(args.paths) + generated_samples(args.generated)
    seeds = range(args.seed, args.seed + args.count)
    for seed, text, error in failures(samples, seeds, args.compile):
        failed += 1
        frames = traceback.extract_tb(error.__traceback__)[-2:]
        where = " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in reversed(frames))
        detail = re.sub(r"^\S+ error: ", "", str(error)).partition("\n")[0]
        if (kind := (where, detail[:20])) not in seen:
            seen.add(kind)
            (path := args.save / f"{seed}.mlir").write_text(text, errors="replace")
            print(f"{path}: {type(error).__name__} at {where}: {detail[:200]}", flush=True)
    print(f"{args.count - failed} of {args.count} texts were answered properly")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
