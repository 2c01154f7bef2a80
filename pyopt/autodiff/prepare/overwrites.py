"""Brings to light the stores that inactive code makes to active memory.

What such a store leaves has no derivative, so its element of the shadow must be cleared. That is
what the rule of an ordinary store does with a constant. So the code is made ordinary, with all that
enters it marked inactive instead: its float inputs and its reads.
"""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases, Origin, is_memref
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.dropped import may_precede
from pyopt.autodiff.analysis.flow_graph import Node, inputs_of, touched
from pyopt.autodiff.marks import is_inactive, is_undone, mark_inactive
from pyopt.autodiff.prepare.calls import inline
from pyopt.build.accesses import copy_elements
from pyopt.build.values import typed_sizes
from pyopt.dialects import func, linalg, memref
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import READ, Builder, CompileError, MemRefType, Operation, Value, ViewLike
from pyopt.ir.nesting import nested_ops, ops_between
from pyopt.lowering.linalg_to_loops import lower_to_loops
from pyopt.passes.marks.inactivity import INACTIVE, outermost_inactive, stop_derivative

# In one round, which opens one level of calls. A chain of calls could grow exponentially.
_MOST_OPS_OPENED = 20_000


def expose_overwrites(function: func.FuncOp, activity: Activity, callees: Callees) -> bool:
    """Says whether it changed anything, after which there may be more to do."""
    inactive = [op for op in outermost_inactive(function) if not is_undone(op)]
    exposer = _Exposer(function, activity, callees)
    if list(filter(exposer.redirect_writes, inactive)):
        return True
    hiding = list(filter(exposer.hides_a_store, inactive))
    for op in hiding:
        exposer.open(op)
    return bool(hiding)


class _Exposer:
    def __init__(self, function: func.FuncOp, activity: Activity, callees: Callees) -> None:
        self._function, self._activity, self._callees = function, activity, callees
        self._changes, self._aliases = activity.graph.changes, Aliases()
        self._opened = 0

    def hides_a_store(self, op: Operation) -> bool:
        changed: list[Node] = []
        for nested in op.walk():
            roots = (r for buffer in self._changes.by(nested) for r in self._aliases.roots(buffer))
            for root in roots:
                changed += [root, *self._changes.global_names([root])]
            if isinstance(nested, func.CallOp):
                changed += self._changes.globals_of(nested).written
        return any(self._holds_a_derivative(memory, op) for memory in dict.fromkeys(changed))

    def _holds_a_derivative(self, memory: Node, op: Operation) -> bool:
        """Whether it may hold one when `op` runs, which is wanted afterwards."""
        activity, entry = self._activity, self._function.body.entry
        if memory not in activity or activity.is_visible(memory):
            return memory in activity
        allocation = isinstance(memory, Value) and memory.defined_by(memref.AllocLikeOp)
        scope = allocation.block if allocation else entry
        return any(may_precede(writer, op, scope) for writer in activity.writers(memory)) and any(
            may_precede(op, reader, entry) for reader in activity.readers(memory)
        )

    def open(self, op: Operation) -> None:
        """Takes the mark from `op`, and puts it on what enters."""
        b, block, previous, following = Builder.before(op), op.block, op.prev, op.next
        for value in dict.fromkeys(inputs_of(op)):
            if holds_floats(value.type) and not is_memref(value):
                stopped = stop_derivative(b, value)
                for user in [user for user in value.users if op.contains(user)]:
                    user.replace_operand(value, stopped)
        del op.attributes[INACTIVE]
        if isinstance(op, func.CallOp):
            self._inline(op)
        elif isinstance(op, linalg.StructuredOp):
            lower_to_loops(op, prefer_affine=True)
        elif isinstance(op, memref.CopyOp) and isinstance(op.source.type, MemRefType):
            copy_elements(b, typed_sizes(op.source), (op.source,), (op.target,))
            op.erase()
        elif touched(op, READ):
            raise _unseen_store(op, "it cannot be taken apart")
        for new in ops_between(block, previous, following):
            _stop_reads(new)

    def _inline(self, call: func.CallOp) -> None:
        callee = self._callees.callee(call)
        if callee.is_declaration:
            hint = "if it only reads an argument, mark that 'llvm.readonly'"
            raise _unseen_store(call, f"@{callee.sym_name} has no body").with_note(callee.loc, hint)
        if self._callees.is_recursive(callee):
            raise _unseen_store(call, f"@{callee.sym_name} is recursive")
        if self._opened > _MOST_OPS_OPENED:
            raise _unseen_store(call, "its calls are too many to inline")
        self._opened += len(inline(call, callee))

    def redirect_writes(self, maker: Operation) -> bool:
        """Has what is written through a memref from `maker` go to the memory that it stands for."""
        views = [v for r in filter(is_memref, maker.results) for v in self._aliases.views(r)]
        writes = [(u, v) for v in views for u in v.users if v in self._changes.by(u)]
        if not writes or not self._stands_for_active_memory(maker):
            return False
        for user, view in writes:
            is_read = view in touched(user, READ) and not is_inactive(user)
            if is_read or (plain := _unmarked(Builder.before(user), view, maker)) is None:
                raise user.error(
                    "may overwrite active memory through a memref that has no shadow; write "
                    "through the active memref, or to a copy"
                ).with_note(maker.loc, "the memref comes from this inactive op")
            user.replace_operand(view, plain)
        return True

    def _stands_for_active_memory(self, maker: Operation) -> bool:
        given: list[Node] = [value for value in inputs_of(maker) if is_memref(value)]
        given += self._changes.globals_in(maker.walk()).named
        if isinstance(maker, func.CallOp):
            if self._returns_new_memory(self._callees.callee(maker)):
                return False
            given += self._changes.globals_of(maker).named
        activity = self._activity
        is_fed = any(map(activity.writers, maker.results))
        return any(m in activity or (is_fed and activity.is_useful(m)) for m in given)

    def _returns_new_memory(self, callee: func.FuncOp) -> bool:
        returned = (v for end in callee.find(func.ReturnOp) for v in end.operands if is_memref(v))
        origins = {origin for v in returned for origin in self._aliases.roots(v).values()}
        return origins == {Origin.ALLOCATION}


def _unmarked(b: Builder, view: Value, maker: Operation) -> Value | None:
    """`view` made anew, as if `maker` were not inactive; None unless it takes only views."""
    op = view.defining_op
    if not isinstance(op, ViewLike | memref.GetGlobalOp):
        return None
    mapping: dict[Value, Value] = {}
    if op is not maker:
        if (source := _unmarked(b, op.operands[0], maker)) is None:
            return None
        mapping[op.operands[0]] = source
    twin = b.clone(op, mapping)
    twin.attributes.pop(INACTIVE, None)
    return twin.result


def _stop_reads(op: Operation) -> None:
    if isinstance(op, func.CallOp) or touched(op, READ):
        mark_inactive(op)
    else:
        for nested in nested_ops(op):
            _stop_reads(nested)


def _unseen_store(op: Operation, reason: str) -> CompileError:
    return op.error(
        f"is inactive and may overwrite active memory, but which elements is not known, as "
        f"{reason}; have it write to a buffer of its own, and copy from that"
    )
