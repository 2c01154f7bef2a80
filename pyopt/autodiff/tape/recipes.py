"""The ways in which the reverse sweep can come by a primal value without taping it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.marks import ZEROED
from pyopt.autodiff.tape.mirrors import Mirror
from pyopt.autodiff.tape.versions import Load, Snapshot, Store, Versions
from pyopt.dialects import memref
from pyopt.ir import Block, LoadLike, NoEffect, Operation, Value, ViewLike
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import ops_between

Node = Value | Snapshot


class Recipe(NamedTuple):
    """How to get a value from `inputs`.

    `op` is the value's own op, to be run again; or a store of it, to be read back; or the loop
    that carries it.
    """

    op: Operation
    inputs: Sequence[Node]
    is_forced: bool = False

    @property
    def snapshot(self) -> Snapshot | None:
        """The one that `op` is to read in place of its buffer."""
        return next((node for node in self.inputs[:1] if isinstance(node, Snapshot)), None)


def recipe_for(
    value: Value, mirrors: Mapping[Block, Mirror], memory: PrimalMemory, versions: Versions
) -> Recipe | None:
    op = value.defining_op
    if op is None:
        return _recurrence(value, mirrors[value.block])
    if (isinstance(op, ViewLike) and not op.effects()) or _is_transient_shadow(op):
        return Recipe(op, op.operands, is_forced=True)
    if isinstance(op, LoadLike) and memory.survives(op, op.accessed_memref):
        return Recipe(op, op.operands)
    for store in stores_of(value):
        if memory.survives(store, store.memref):
            return Recipe(store, store.operands[1:])
    if isinstance(op, Load):
        return next((Recipe(op, [copy, *op.indices]) for copy in versions.snapshots(op)), None)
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


def stores_of(value: Value) -> Iterator[Store]:
    """Those whose place is not made from it, with no loop before them that a replay may undo."""
    for user in () if is_memref(value) else value.users:
        if isinstance(user, Store) and user.value is value:
            op = user.prev
            while op is not None and op is not value.defining_op and not op.regions:
                op = op.prev
            if op is not None and op is value.defining_op and not _leads_to(value, user):
                yield user


def _leads_to(value: Value, store: Store) -> bool:
    """Whether the place of `store` may depend on `value`, which is made earlier in its block."""
    derived = {value}
    for op in ops_between(store.block, value.defining_op, store):
        if not derived.isdisjoint(op.operands) or not isinstance(op, NoEffect | Load | Store):
            derived.update(op.results)
    return not derived.isdisjoint(store.operands[1:])


def copy_recipes(value: Value, versions: Versions) -> Iterator[Recipe]:
    """The ways to read it from a snapshot, as it was loaded or as it was stored."""
    load = value.defining_op
    for op in (*([load] if isinstance(load, Load) else ()), *stores_of(value)):
        yield from (Recipe(op, [snapshot, *op.indices]) for snapshot in versions.snapshots(op))
