"""What a loop needs in order to run again, and the arrays that keep it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import is_memref, underlying, viewed_value
from pyopt.analysis.memory.flows import Flows
from pyopt.analysis.memory.footprints import MemoryEffect
from pyopt.autodiff.analysis.callees import Callees, is_output
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.boxes import box, boxed_type
from pyopt.autodiff.shadows import is_table
from pyopt.build.accesses import copy_elements, load, store
from pyopt.build.buffers import allocate
from pyopt.build.indices import IndexLike
from pyopt.build.values import tensor_of, typed_sizes
from pyopt.dialects import func, memref
from pyopt.ir import FREE, READ, Builder, MemRefType, Operation, Value
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.nesting import path_to


class State(NamedTuple):
    """The buffers from outside a loop that matter to running it again."""

    written: list[Value]
    changing: list[Value]  # those of `written` that pass values from one iteration to the next
    stale: list[Value]  # only read by the loop, but overwritten after it
    on_device: bool  # whether any may be


class CannotReplay(Exception):
    def __init__(self, cause: Operation, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


def is_skipped_in_replay(op: Operation, callees: Callees) -> bool:
    """Whether it is run only for what it shows outside the program."""
    if not isinstance(op, func.CallOp):
        return is_output(op)
    is_bare = callees.callee(op).is_declaration and not any(map(is_memref, op.operands))
    return op.is_unused and (is_bare or not callees.may_write(op))


def loop_state(loop: Operation, memory: PrimalMemory, callees: Callees) -> State:
    """Raises CannotReplay."""
    accesses = memory.under(loop)
    _check_effects(loop, memory, callees)
    touched = {access: _buffers(access, callees) for access in accesses}
    for access, buffers in touched.items():
        if any(map(is_table, buffers)):
            raise CannotReplay(access.op, "it uses memrefs that are kept in memory")
    changes = [a for a in accesses if a.kind is not READ and a.op not in memory.elided]
    written = _outer(loop, changes, touched, memory)
    stale: dict[Value, None] = {}
    for access in accesses:
        outer = _outer(loop, [access], touched, memory)
        later = list(memory.later_writes(access, outside=loop)) if outer else []
        is_freed = any(write.kind is FREE for write in (access, *later))
        if (outer and is_freed) or any(map(memory.dies_early, outer)):
            raise CannotReplay(access.op, "this memory is freed before the reverse sweep")
        for write in later if access.kind is READ else ():
            stale |= dict.fromkeys(_overwritten(loop, write, outer))
    changing = [b for b in written if not is_counted(loop) or memory.is_live_in(loop, b)]
    only_read = [buffer for buffer in stale if buffer not in written]
    return State(written, changing, only_read, callees.uses_device(loop))


def _check_effects(loop: Operation, memory: PrimalMemory, callees: Callees) -> None:
    read = [a.memref for a in memory.under(loop) if a.kind is READ and a.memref is not None]
    sees_shared = any(memory.may_alias(None, b) and not memory.aliases.is_constant(b) for b in read)
    for op in loop.walk():
        is_call = isinstance(op, func.CallOp)
        is_unknown, prints = (
            callees.runs(op, test) if is_call else test(op)
            for test in (callees.is_unknown_code, is_output)
        )
        if is_skipped_in_replay(op, callees) and not (is_unknown and sees_shared):
            continue
        if is_unknown or prints:
            raise CannotReplay(op, "a replay could neither repeat nor skip this")
    for op in loop.find(memref.AllocLikeOp):
        if not memory.is_private(loop, op.result):
            raise CannotReplay(op, "this allocation outlives its iteration")
    for call in loop.find(func.CallOp):
        if any(map(is_memref, call.results)):
            raise CannotReplay(call, "this call returns memory")


def _buffers(access: MemoryEffect, callees: Callees) -> list[Value]:
    if access.memref is not None:
        return [access.memref]
    op, start = access.op, access.op.enclosing(func.FuncOp)
    assert start is not None
    b = Builder(start.body.entry, start.body.entry.first, op.loc)
    used = (b.value(memref.GetGlobalOp(g.sym_name, g.type)) for g in callees.mutable_globals(op))
    return [*filter(is_memref, op.operands), *used]


def _outer(
    loop: Operation,
    accesses: Iterable[MemoryEffect],
    touched: dict[MemoryEffect, list[Value]],
    memory: PrimalMemory,
) -> list[Value]:
    """The memrefs from outside `loop` through which `accesses` may reach memory."""
    flows, found, seen = Flows(), dict[Value, None](), set[Value]()
    pending = [(buffer, access.op) for access in accesses for buffer in touched[access]]
    for value, op in pending:  # grows as it goes
        if value in seen or memory.aliases.is_constant(value):
            continue
        seen.add(value)
        if not loop.defines_inside(value):
            if not isinstance(value.type, MemRefType):
                raise CannotReplay(op, "this memref has no rank")
            found[value] = None
        elif (viewed := viewed_value(value)) is not None:
            pending.append((viewed, op))
        elif (sources := flows.sources(value)) is not None:
            pending += ((source, op) for source in sources)
        elif not value.defined_by(memref.AllocLikeOp):
            raise CannotReplay(op, "it is not known which buffer this uses")
    return list(found)


def _overwritten(loop: Operation, write: MemoryEffect, read: Sequence[Value]) -> Sequence[Value]:
    """What to restore: best the written buffer, as one that may alias it can be read-only."""
    if write.memref is not None:
        buffer = underlying(write.memref)
        is_outside = buffer.block is loop.block or path_to(loop.block, buffer.block)
        if buffer.defining_op is None and is_outside and isinstance(buffer.type, MemRefType):
            return [buffer]
    return read


class Snapshots:
    """Room for `count` copies of the carried values and of some buffers, allocated with `b`."""

    def __init__(
        self,
        b: Builder,
        count: IndexLike,
        carried: Sequence[Value],
        buffers: Sequence[Value],
        on_device: bool,
    ) -> None:
        self._on_device = on_device
        self._types = [value.type for value in carried]
        self._values = [allocate(b, [count], boxed_type(t)) for t in self._types]
        self._buffers = []
        for buffer in buffers:
            sizes = typed_sizes(buffer)
            copies = allocate(b, [count, *sizes], buffer.type_as(MemRefType).element)
            self._buffers.append((buffer, sizes, copies))

    def save(self, b: Builder, slot: IndexLike, carried: Sequence[Value] = ()) -> None:
        for value, array in zip(carried, self._values, strict=True):
            store(b, box(b, value), array, slot)
        for buffer, sizes, copies in self._buffers:
            copy_elements(b, sizes, (buffer,), (copies, slot), self._on_device)

    def restore(self, b: Builder, slot: IndexLike) -> list[Value]:
        for buffer, sizes, copies in self._buffers:
            copy_elements(b, sizes, (copies, slot), (buffer,), self._on_device)
        held = zip((load(b, array, slot) for array in self._values), self._types, strict=True)
        return [value if value.type is type_ else tensor_of(b, value) for value, type_ in held]

    def release(self, b: Builder, slot: IndexLike) -> None:
        """Frees the copies of tensors in a slot that is no longer needed."""
        for array, type_ in zip(self._values, self._types, strict=True):
            if boxed_type(type_) is not type_:
                b.insert(memref.DeallocOp(load(b, array, slot)))

    def free(self, b: Builder) -> None:
        for array in (*self._values, *(copies for *_, copies in self._buffers)):
            b.insert(memref.DeallocOp(array))
