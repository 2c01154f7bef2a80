"""`--affine-super-vectorize`."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

from pyopt.ir import Operation
from pyopt.loops.affine_passes.legality import attempt
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Loop, Node, Path, loops_of, reduction_of, walk
from pyopt.loops.regions import find_nests, replace_nest
from pyopt.loops.schedule import Schedule, Step
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions, PipelineError, register_pass

_MOST_LANES = 64


@register_pass("affine-super-vectorize")
def vectorize_loops(
    root: Operation,
    options: CompileOptions,
    *,
    virtual_vector_size: Annotated[tuple[int, ...], "the last is lanes; others unroll"] = (),
    test_fastest_varying: Annotated[tuple[int, ...], "accepted; innermost loops come first"] = (),
    vectorize_reductions: Annotated[bool, "also loops that carry a reduction"] = False,
) -> None:
    """Run the innermost loop that legally can in vectors, by the scheduler's `vectorize` step."""
    if not virtual_vector_size or min(virtual_vector_size) < 1:
        raise PipelineError("pass 'affine-super-vectorize' needs a positive virtual-vector-size")
    for ops, nest in list(find_nests(root)):
        with attempt("vectorized", ops[0], options):
            before = normalize(nest.root)
            after = [
                _vectorized(node, (before,), virtual_vector_size, vectorize_reductions)
                for node in before.body
            ]
            if after == list(before.body):
                raise ScheduleError("none of its loops may run in vectors")
            replace_nest(ops, nest, before.with_body(after), threads=1)


def _vectorized(node: Node, outer: Path, sizes: tuple[int, ...], takes_reductions: bool) -> Node:
    """A longer vector than the step takes becomes several."""
    lanes, done = min(sizes[-1], _MOST_LANES), Schedule()
    for statement, path in sorted(walk(node), key=lambda found: -len(found[1])):
        loops = loops_of(path)
        for depth in reversed(range(len(loops))):
            if not takes_reductions and _reduces(loops[depth]):
                continue
            name = loops[depth].index.name
            steps = [Step("vectorize", (name, lanes), statement.name)]
            copies = [(name, sizes[-1] // lanes)]
            copies += zip((o.index.name for o in loops[:depth][::-1]), sizes[-2::-1], strict=False)
            steps += [Step("unroll", pair, statement.name) for pair in copies if pair[1] > 1]
            if legal := _longest_legal(node, outer, done, steps):
                done = legal
                break
    return done.apply(node, outer)


def _longest_legal(node: Node, outer: Path, done: Schedule, steps: list[Step]) -> Schedule | None:
    for count in range(len(steps), 0, -1):
        with suppress(ScheduleError):
            (schedule := Schedule((*done, *steps[:count]))).apply(node, outer)
            return schedule
    return None


def _reduces(loop: Loop) -> bool:
    outside = (s for s in loop.statements if s.target.array not in loop.all_locals)
    return any(reduction_of(s) and loop.index not in s.target.variables for s in outside)
