"""Lowers the affine dialect to scf, arith, memref and vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.build.control import expand_ranges
from pyopt.dialects import affine, arith, memref, scf, vector
from pyopt.dialects.affine.expansion import expand_delinearize, expand_linearize
from pyopt.ir import IntegerType, Operation, OpTable, Rewriter, Type, Value
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

# Each gives what replaces the op: a new op that is not yet inserted, or the values of its results.
_lowerings: OpTable[Callable[[Any, Rewriter], Operation | Value | list[Value]]] = OpTable()


@register_pass("lower-affine")
def lower_affine(root: Operation, options: CompileOptions) -> None:
    """Replace affine ops with scf loops, memref accesses and arith."""
    for op in root.walk():
        if op.parent is not None:
            lower_op(op)


def lower_op(op: Operation) -> None:
    """Lowers `op` if it is an affine one, but not the ops in it."""
    if (lower := _lowerings.get(op)) is not None:
        rewriter = Rewriter.before(op)
        replacement = lower(op, rewriter)
        if isinstance(replacement, Operation):
            replacement.attributes |= op.discardable_attributes
        rewriter.replace(op, replacement)


@_lowerings(affine.ApplyOp, affine.MinOp)
def _lower_min(op: affine.ApplyOp | affine.MinOp, r: Rewriter) -> Value:
    return affine.expand_min(r, op.map, op.operands)


@_lowerings(affine.MaxOp)
def _lower_max(op: affine.MaxOp, r: Rewriter) -> Value:
    return affine.expand_max(r, op.map, op.operands)


_lowerings.add(affine.DelinearizeIndexOp, lambda op, r: expand_delinearize(r, op))
_lowerings.add(affine.LinearizeIndexOp, lambda op, r: expand_linearize(r, op))
_lowerings.add(affine.YieldOp, lambda op, r: scf.YieldOp(op.operands))


@_lowerings(affine.AffineAccess)
def _lower_access(op: affine.AffineAccess, r: Rewriter) -> Operation:
    return plain_access(op, op.memref, affine.expand_map(r, op.map, op.indices))


def plain_access(op: affine.AffineAccess, target: Value, at: Sequence[Value]) -> Operation:
    """The memref or vector op that does to `target` what `op` does to its own memref."""
    match op:
        case affine.LoadOp():
            return memref.LoadOp(target, at)
        case affine.StoreOp():
            return memref.StoreOp(op.value, target, at)
        case affine.VectorLoadOp():
            return vector.LoadOp(op.result.type, target, at)
        case affine.VectorStoreOp():
            return vector.StoreOp(op.value, target, at)
    assert isinstance(op, affine.PrefetchOp)
    return memref.PrefetchOp(target, at, op.is_write, op.locality_hint, op.is_data_cache)


@_lowerings(affine.ForOp)
def _lower_for(op: affine.ForOp, r: Rewriter) -> Operation:
    operands = [*expand_ranges(r, op)[0], *op.inits]
    return scf.ForOp.create(operands, op.result_types, regions=[op.region.take()])


@_lowerings(affine.IfOp)
def _lower_if(op: affine.IfOp, r: Rewriter) -> Operation:
    condition = affine.expand_set(r, op.condition, op.operands)
    return scf.IfOp.create([condition], op.result_types, regions=[x.take() for x in op.regions])


@_lowerings(affine.ParallelOp)
def _lower_parallel(op: affine.ParallelOp, r: Rewriter) -> Operation | list[Value]:
    if not op.steps:
        return r.inline_body(op.body)
    reductions = zip(op.reductions, op.result_types, strict=True)
    combiners = [_combiner(op, kind, type_) for kind, type_ in reductions]
    lower, upper, step = zip(*expand_ranges(r, op), strict=True)
    inits = [r.value(arith.ConstantOp(start)) for start in op.initial_values if start is not None]
    loop = scf.ParallelOp(lower, upper, step, inits)
    inside = r.at(loop.body)
    reduce = inside.insert(scf.ReduceOp(inside.inline_body(op.body, loop.body.arguments)))
    for combiner, region in zip(combiners, reduce.regions, strict=True):
        b = r.at(region.entry)
        b.insert(scf.ReduceReturnOp(b.value(combiner(*region.entry.arguments))))
    return loop


def _combiner(op: affine.ParallelOp, kind: str, type_: Type) -> type[arith.SameTypeOp]:
    combiner = arith.RMW_OPS[kind]
    if combiner is None or (isinstance(type_, IntegerType) and type_.sign):
        raise op.error(f"has a reduction '{kind}' of '{type_}', for which arith has no op")
    return combiner
