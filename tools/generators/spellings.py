"""Writes a program as other producers would: flat subscripts, index ops, counters of 32 bits."""

import re
from itertools import count
from random import Random

from pyopt import run_passes

_ARITHMETIC = re.compile(
    r"(%\w+) = arith\.(add|sub|mul)i (%[\w#]+), (%[\w#]+)(?: overflow<[\w, ]+>)? : index$", re.M
)
_LOOP = re.compile(r"^(.*)scf\.for (%\w+) = (\S+) to (\S+) step (\S+)( iter_args.*)? \{$", re.M)


def respelled(program: str, rng: Random) -> str:
    """Every index in `program` must fit in 32 bits."""
    lines, numbers, share = list[str](), count(), rng.choice([0.3, 1.0])

    def define(text: str) -> str:
        lines.append(f"{(name := f'%narrow{next(numbers)}')} = {text}")
        return name

    def narrowed(*values: str) -> list[str]:
        lines.clear()
        return [define(f"arith.index_cast {value} : index to i32") for value in values]

    def arithmetic(match: re.Match[str]) -> str:
        result, op, lhs, rhs = match.groups()
        if rng.random() < 0.5:
            return f"{result} = index.{op} {lhs}, {rhs}"
        narrow = define(f"arith.{op}i {', '.join(narrowed(lhs, rhs))} overflow<nsw> : i32")
        return "\n".join([*lines, f"{result} = arith.index_cast {narrow} : i32 to index"])

    def loop(match: re.Match[str]) -> str:
        results, counter, *range_, carried = match.groups("")
        (lower, upper, step), narrow = narrowed(*range_), f"%narrow{next(numbers)}"
        header = f"{results}scf.for {narrow} = {lower} to {upper} step {step}{carried} : i32 {{"
        return "\n".join([*lines, header, f"{counter} = arith.index_cast {narrow} : i32 to index"])

    pipeline = rng.choice(["lower-affine", "lower-affine,linearize-memrefs"])
    text = str(run_passes(program, pipeline))
    for pattern, rewrite in ((_ARITHMETIC, arithmetic), (_LOOP, loop)):
        text = pattern.sub(lambda m, f=rewrite: f(m) if rng.random() < share else m[0], text)
    return text
