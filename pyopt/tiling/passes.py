"""The passes that tile and fuse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated

from pyopt.dialects import linalg
from pyopt.dialects.arrays import cast_to
from pyopt.ir import Builder, FunctionLike, Operation, Value, remark
from pyopt.passes import CompileOptions, PipelineError, register_pass
from pyopt.passes.dead_ops import erase_dead_ops
from pyopt.target.selection import target_of
from pyopt.tiling.arrays import empty_tile
from pyopt.tiling.consumers import fuse_consumers
from pyopt.tiling.costs import is_contraction, profitable_chain, sizes_for_cache
from pyopt.tiling.interface import Refusal, is_tileable, tiler_of, whole
from pyopt.tiling.nests import Loop
from pyopt.tiling.producers import Report, fuse_producers
from pyopt.tiling.tile import check_tileable, tile

ROOT_MARK = "tile_root"
_CACHES_FOR_A_CHAIN = 8  # smaller intermediates come from the last level about as fast


def _reporter(options: CompileOptions, verb: str) -> Report:
    def report(op: Operation, refusal: Refusal) -> None:
        if options.remarks:
            remark(op.loc, f"'{op.name}' is not {verb}: {refusal}")

    return report


@register_pass("fuse-consumers")
def fuse_all_consumers(root: Operation, options: CompileOptions) -> None:
    """Move ops into the loops that produce their operands a tile at a time."""
    fused: set[Operation] = set()

    def report(op: Operation, refusal: Refusal) -> None:
        if op not in fused:
            _reporter(options, "fused")(op, refusal)

    # Outer loops come first: what moves into one may then move into a loop inside it.
    for op in root.walk():
        if isinstance(op, Loop):
            fused.update(fuse_consumers(op, report=report))
    if fused:
        erase_dead_ops(root)


def _tileable_sizes(op: Operation, sizes: Sequence[int], report: Report) -> dict[int, int]:
    """By dimension, without those that `op` lacks or cannot cut."""
    tiler, kept = tiler_of(op), {}
    for dim, size in enumerate(sizes[: len(tiler.domain())]):
        try:
            check_tileable(tiler, [dim] if size else [], in_parallel=False)
            kept[dim] = size
        except Refusal as refusal:
            report(op, Refusal(f"in dimension {dim}, {refusal}"))
    return {dim: size for dim, size in kept.items() if size}


def _tile_and_fuse(
    op: Operation,
    sizes: dict[int, int],
    forall: bool,
    accept: Callable[[Operation], bool],
    report: Report,
) -> None:
    """`sizes` is in the order of the loops.

    The leading parallel loops make a nest of their own. Each of its tiles is final, so consumers
    and the producers of destinations fuse there, outside the loops of the reduction.
    """
    domain = tiler_of(op).domain()
    outer: list[int] = []
    for dim in sizes:
        if domain[dim].is_parallel:
            outer.append(dim)
        elif not forall:
            break
    for dims in (outer, [dim for dim in sizes if dim not in outer]):
        if dims:
            steps = [sizes[dim] if dim in dims else 0 for dim in range(len(domain))]
            op, (loop, *_) = tile(op, steps, dims, forall and dims is outer)
            proved: set[Value] = set(loop.results if dims is outer else ())
            if dims is outer:
                fuse_consumers(loop, accept, report, proved)
            fuse_producers(loop, accept, report if dims is outer or not outer else _ignore, proved)


def _ignore(op: Operation, refusal: Refusal) -> None:
    """What stays outside an inner nest is still fused into the outer one."""


def _write_to_new_tensors(op: Operation) -> None:
    """A loop would first copy an output that cannot be written in place, though none is read."""
    if isinstance(op, linalg.StructuredOp):
        b = Builder.before(op)
        for number in filter(op.overwrites, op.destination_indices):
            output = op.operands[number]
            is_argument = not output.defining_op and isinstance(
                output.block.parent_op, FunctionLike
            )
            if is_argument or not output.has_one_use:
                empty = empty_tile(b, output, whole(output))
                op.set_operand(number, cast_to(b, empty, output.type))


def _fuse_profitable_chains(
    root: Operation, options: CompileOptions, cache: int, least_bytes: int
) -> None:
    for op in reversed(root.walk()):
        is_candidate = op.parent is not None and is_tileable(op)
        if is_candidate and (chain := profitable_chain(op, cache, least_bytes)):
            _write_to_new_tensors(op)
            sizes = _tileable_sizes(op, chain.sizes, _reporter(options, "tiled"))
            report = _reporter(options, "fused")
            _tile_and_fuse(op, sizes, options.threads != 1, chain.ops.__contains__, report)


@register_pass("tile-and-fuse")
def tile_and_fuse(
    root: Operation,
    options: CompileOptions,
    *,
    tile_sizes: Annotated[tuple[int, ...], "0 leaves a loop whole; by default, by the cache"] = (),
    interchange: Annotated[tuple[int, ...], "the order of the loops, outermost first"] = (),
    use_forall: Annotated[bool, "run the parallel loops as one scf.forall"] = False,
    cache_size: Annotated[int, "in bytes; by default, that of the target's L2 cache"] = 0,
    only_profitable: Annotated[bool, "fuse only chains with large intermediates, as -O3"] = False,
) -> None:
    """Tile the ops marked `tile_root`, or else each contraction, and fuse their neighbours."""
    if min((*tile_sizes, *interchange, cache_size)) < 0 or len({*interchange}) < len(interchange):
        raise PipelineError(
            "pass 'tile-and-fuse': sizes cannot be negative, and 'interchange' names a loop once"
        )

    def cache() -> int:  # asking about the target loads LLVM
        return cache_size or target_of(options).level2_bytes

    if only_profitable:
        _fuse_profitable_chains(root, options, cache(), cache_size or _CACHES_FOR_A_CHAIN * cache())
        return
    ops = root.walk()
    marked = [op for op in ops if op.attributes.pop(ROOT_MARK, None) is not None]
    roots = dict.fromkeys(marked or filter(is_contraction, ops))
    for op in roots:
        try:
            wanted = tile_sizes or sizes_for_cache(op, cache() // 2)
            sizes = _tileable_sizes(op, wanted, _reporter(options, "tiled"))
        except Refusal as refusal:
            if not is_tileable(op):
                raise op.error(f"is marked '{ROOT_MARK}', but {refusal}") from None
            _reporter(options, "tiled")(op, refusal)
            continue
        ordered = {dim: sizes[dim] for dim in (*interchange, *sizes) if dim in sizes}
        report = _reporter(options, "fused")
        _tile_and_fuse(op, ordered, use_forall, lambda other: other not in roots, report)
    erase_dead_ops(root)
