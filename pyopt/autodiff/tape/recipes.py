"""The ways in which the reverse sweep can come by a primal value without taping it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import is_memref, underlying
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.marks import ZEROED
from pyopt.dialects import affine, memref
from pyopt.ir import Block, LoadLike, NoEffect, Operation, ParallelLike, Value, ViewLike
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import path_to


class Mirror(NamedTuple):
    """The block of the reverse sweep that stands for a primal one."""

    block: Block
    values: dict[Value, Value]  # what the primal values are here, as far as that is settled
    runs_forwards: bool = False  # if it is a loop's body: whether it repeats the primal order


class Snapshot(NamedTuple):
    """The contents of a buffer just before an op."""

    buffer: Value
    before: Operation

    @property
    def block(self) -> Block:
        return self.before.block


Node = Value | Snapshot


class Recipe(NamedTuple):
    """How to get a value from `inputs`.

    `op` is the value's own op, to be run again; or a store of it, to be read back; or the loop
    that carries it.
    """

    op: Operation
    inputs: Sequence[Node]
    is_forced: bool = False


def recipe_for(
    value: Value, mirrors: Mapping[Block, Mirror], memory: PrimalMemory
) -> Recipe | None:
    op = value.defining_op
    if op is None:
        return _recurrence(value, mirrors[value.block])
    if (isinstance(op, ViewLike) and not op.effects()) or _is_transient_shadow(op):
        return Recipe(op, op.operands, is_forced=True)
    if isinstance(op, LoadLike) and memory.survives(op, op.accessed_memref):
        return Recipe(op, op.operands)
    if (store := _lasting_store(value, memory)) is not None:
        return Recipe(store, store.operands[1:])
    if isinstance(op, affine.LoadOp | memref.LoadOp):
        anchor = memory.unchanged_since(op, op.memref)
        if anchor is None or not op.access[0].results or _may_race(anchor, op.memref):
            return None
        return Recipe(op, [Snapshot(op.memref, anchor), *op.indices])
    return Recipe(op, op.operands) if isinstance(op, NoEffect) and not op.regions else None


def _recurrence(value: Value, mirror: Mirror) -> Recipe | None:
    loop = value.block.parent_op
    if not mirror.runs_forwards or not is_sequential(loop) or is_memref(value):
        return None
    position = list[Value](loop.iter_args).index(value)
    return Recipe(loop, [loop.carried_inits[position], loop.body.terminator.operands[position]])


def _is_transient_shadow(op: Operation) -> bool:
    """Whether it allocates a shadow that the forward sweep has no use for."""
    if ZEROED not in op.attributes:
        return False
    views: list[Value] = [op.result]
    for view in views:  # grows as it goes
        for user in view.users:
            if op.block.ancestor_of(user) is None:
                continue
            if not isinstance(user, ViewLike | memref.DimOp):
                return False
            views += filter(is_memref, user.results)
    return True


def _lasting_store(value: Value, memory: PrimalMemory) -> Operation | None:
    """A store that keeps `value` until the reverse sweep. A replay between them could undo it."""
    for user in () if is_memref(value) else value.users:
        if isinstance(user, affine.StoreOp | memref.StoreOp) and user.value is value:
            op = user.prev
            while op is not None and op is not value.defining_op and not op.regions:
                op = op.prev
            if op is value.defining_op and memory.survives(user, user.memref):
                return user
    return None


def _may_race(anchor: Operation, buffer: Value) -> bool:
    """Whether another thread may write parts of `buffer` while it is copied."""
    around = path_to(anchor.block, underlying(buffer).block)
    return any(isinstance(op, ParallelLike) for op in around)
