"""The steps that change the payload: they tile, fuse, and run passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pyopt.dialects import linalg, scf, tensor, transform
from pyopt.ir import (
    INDEX,
    ArrayAttr,
    Attribute,
    Builder,
    Dominance,
    FloatAttr,
    IntegerAttr,
    IsolatedFromAbove,
    LoopLike,
    Mixed,
    Operation,
    StringAttr,
    UnitAttr,
    has_no_effect,
    is_trivially_dead,
)
from pyopt.lowering.linalg_generalize import generalize
from pyopt.passes import PipelineError, run_pipeline
from pyopt.passes.dead_ops import erase_dead_ops
from pyopt.passes.licm import hoist_invariants
from pyopt.passes.registry import find_pass
from pyopt.tiling.consumers import fuse_consumer
from pyopt.tiling.interface import Refusal, is_tileable
from pyopt.tiling.nests import Loop
from pyopt.tiling.producers import fuse_into, fuse_producers, producer_of
from pyopt.tiling.scripts.interpreter import Failure, Interpreter, Ops, attempt, only, steps
from pyopt.tiling.tile import TiledNest, distribute, tile


def _targets(
    step: Operation, operands: Sequence[Ops], sizes: Sequence[Mixed]
) -> Iterator[tuple[Operation, list[Mixed]]]:
    """Each op to tile, with its sizes. A handle as a size has an op that computes it for each."""
    targets, held = operands[0], dict(zip(step.operands, operands, strict=True))
    handles = (value for value in held if not value.defined_by(transform.ParamConstantOp))
    if any(len(held[handle]) != len(targets) for handle in handles):
        raise Failure.of(step, "expects as many ops that compute sizes as ops to tile")

    def resolve(size: Mixed, number: int) -> Mixed:
        if isinstance(size, int):
            return size
        if parameter := size.defined_by(transform.ParamConstantOp):
            return parameter.value.value
        op = held[size][number]
        if op.result_types != (INDEX,) or not Dominance().is_available(op.result, targets[number]):
            raise Failure.of(step, "expects a size to be an index that precedes the op to tile", op)
        return op.result

    for number, target in enumerate(targets):
        if target.parent is None:
            raise Failure.of(step, "comes to an op that has been erased or has no parent", target)
        yield target, [resolve(size, number) for size in sizes]


def _handles(step: Operation, nests: Sequence[TiledNest]) -> list[Ops]:
    """The tiled ops, and then the loops of each depth."""
    depths = range(len(step.results) - 1)
    loops: list[Ops] = [[loop for n in nests for loop in n.loops[d : d + 1]] for d in depths]
    return [[nest.op for nest in nests], *loops]


@steps(transform.TileUsingForOp)
def tile_using_for(
    step: transform.TileUsingForOp, _: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    nests = []
    for op, sizes in _targets(step, operands, step.mixed_sizes):
        with attempt(step, "tile", op):
            nests.append(tile(op, sizes, step.interchange))
    return _handles(step, nests)


@steps(transform.TileUsingForallOp)
def tile_using_forall(
    step: transform.TileUsingForallOp, _: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    nests = []
    for op, sizes in _targets(step, operands, step.mixed_num_threads or step.mixed_tile_sizes):
        with attempt(step, "tile", op):
            if step.mapping and len(step.mapping.elements) != sum(size != 0 for size in sizes):
                raise Refusal("the mapping must have an entry for each size that is not 0")
            nest = distribute(op, sizes) if step.static_num_threads else tile(op, sizes, (), True)
        for loop in nest.loops:
            loop.attributes.update({"mapping": step.mapping} if step.mapping else {})
        nests.append(nest)
    return _handles(step, nests)


@steps(transform.FuseOp)
def tile_and_fuse(step: transform.FuseOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    nests = []
    for op, sizes in _targets(step, operands, step.mixed_tile_sizes):
        with attempt(step, "tile", op):
            nests.append(tile(op, sizes, step.static_tile_interchange, step.use_forall))
        for outermost in nests[-1].loops[:1]:
            fuse_producers(outermost, through_views=step.apply_cleanup)
    return _handles(step, nests)


@steps(transform.FuseIntoContainingOp)
def fuse_into_containing_op(
    step: transform.FuseIntoContainingOp, state: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    loop, producers = only(step, operands[1], "containing op"), set(operands[0])
    fused: Ops = []
    # The last one first, since fusing it brings the uses of the others into the loop.
    for producer in reversed([op for op in state.root.walk() if op in producers]):
        with attempt(step, "fuse", producer):
            if loop.contains(producer):
                raise Refusal("it is inside the containing op already")
            is_sliced = producer in map(producer_of, loop.find(tensor.ExtractSliceOp))
            fuse = fuse_into if is_sliced and is_tileable(producer) else _clone_into
            fused += fuse(producer, loop)
        if is_trivially_dead(producer):
            producer.erase()
    return [fused, [loop]]


def _clone_into(producer: Operation, loop: Operation) -> Ops:
    """Computes the whole of `producer` before each of its uses in `loop`."""
    inside = (op for op in loop.walk()[1:] if not isinstance(op, tensor.ParallelInsertSliceOp))
    users = [op for op in inside if any(op in result.users for result in producer.results)]
    if not users:
        raise Refusal("the containing op does not use it")
    if not has_no_effect(producer):
        raise Refusal("it has side effects")
    clones = [Builder.before(user).clone(producer) for user in users]
    for user, clone in zip(users, clones, strict=True):
        for old, new in zip(producer.results, clone.results, strict=True):
            user.replace_operand(old, new)
    return clones


@steps(transform.FuseConsumerOp)
def fuse_into_producing_loop(
    step: transform.FuseConsumerOp, _: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    consumer = only(step, operands[0], "consumer")
    for depth, ops in enumerate(operands[1:]):
        if not isinstance(loop := only(step, ops, "loop"), Loop):
            raise Failure.of(step, "expects an 'scf.for' or an 'scf.forall'", loop)
        if depth:
            # It may be inside already, or have to stay after a loop that makes partial sums.
            with suppress(Refusal):
                consumer = fuse_consumer(consumer, loop)
        else:
            with attempt(step, "fuse", consumer):
                consumer = fuse_consumer(consumer, loop)
    return [[consumer], *operands[1:]]


@steps(transform.GeneralizeOp)
def generalize_each(step: Operation, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    generics: Ops = []
    for op in operands[0]:
        if not isinstance(op, linalg.StructuredOp):
            raise Failure.of(step, "expects a structured linalg op", op)
        generics.append(generalize(op))
    return [generics]


def _spell_option(value: Attribute) -> str:
    match value:
        case ArrayAttr(elements):
            return ",".join(map(_spell_option, elements))
        case IntegerAttr() | FloatAttr() | StringAttr():
            return str(value.value)
    return "" if isinstance(value, UnitAttr) else str(value)


@steps(transform.ApplyRegisteredPassOp)
def apply_pass(
    step: transform.ApplyRegisteredPassOp, state: Interpreter, operands: Sequence[Ops]
) -> Sequence[Ops]:
    given = {key: _spell_option(value) for key, value in step.options.entries}
    try:
        pass_ = find_pass(step.pass_name)
        arguments = pass_.read_options(given)
    except PipelineError as error:
        raise step.error(f"cannot run its pass: {error}") from None
    if pass_.name == "transform-interpreter":
        raise step.error("cannot run the interpreter itself; include a sequence instead")
    for op in operands[0]:
        if not isinstance(op, IsolatedFromAbove):
            raise Failure.of(step, "can run a pass only on a function or a module", op)
        pass_.function(op, state.options, **arguments)
    return operands


@steps(transform.ApplyCommonSubexpressionEliminationOp)
def apply_cse(step: Operation, state: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    for op in operands[0]:
        run_pipeline(op, "cse", state.options)
    return []


@steps(transform.ApplyDeadCodeEliminationOp)
def apply_dce(step: Operation, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    for op in operands[0]:
        erase_dead_ops(op)
    return []


@steps(transform.ApplyLoopInvariantCodeMotionOp)
def apply_licm(step: Operation, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    for op in operands[0]:
        if not isinstance(op, LoopLike | scf.WhileOp):
            raise Failure.of(step, "expects a loop", op)
        hoist_invariants(op)
    return []
