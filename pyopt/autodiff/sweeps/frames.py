"""How the forward half of a split derivative hands values to the reverse half.

They go by way of the caller, whose own tape keeps them. Too many go in frames on a stack.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import prod

from pyopt.analysis.index import Index
from pyopt.autodiff.boxes import box, boxed_type, unbox
from pyopt.autodiff.marks import ZEROED
from pyopt.autodiff.shadows import fill_with_zeros
from pyopt.autodiff.tape.costs import size_in_bytes
from pyopt.autodiff.tape.stacks import ALIGNMENT, STACK_TYPES, Stack
from pyopt.autodiff.tape.storage import yielded_to
from pyopt.build.accesses import load, store
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import DUPLICATED, Request
from pyopt.ir import (
    INDEX,
    Block,
    Builder,
    CompileError,
    ConstantLike,
    MemRefType,
    Operation,
    Rewriter,
    Type,
    UnrankedType,
    Value,
)
from pyopt.ir.nesting import captured_values, path_to

# Lest they multiply along a chain of calls, as they would without end in a recursion.
_MOST_KEPT_BY_CALLER = 24


def is_better_in_frames(needed: Sequence[Value]) -> bool:
    """If they are many; or if their buffers have fixed sizes, and a call may do little else."""
    buffers = list(filter(None, (value.defined_by(memref.AllocOp) for value in needed)))
    has_small_buffers = bool(buffers) and not any(op.operands for op in buffers)
    return has_small_buffers or len(needed) > _MOST_KEPT_BY_CALLER


def needed_by(reverse: func.FuncOp) -> list[Value]:
    """What it uses of the forward half, once it has constants of its own."""
    b = Builder(reverse.body.entry, reverse.body.entry.first, reverse.loc)
    for value in captured_values(reverse):
        if constant := value.defined_by(ConstantLike):
            _replace(reverse, value, b.clone(constant).result)
    return captured_values(reverse)


def receive(reverse: func.FuncOp, values: Sequence[Value]) -> list[Value]:
    """Has it take `values` as its next arguments, and gives those."""
    arguments: list[Value] = [reverse.body.entry.add_argument(value.type) for value in values]
    for value, argument in zip(values, arguments, strict=True):
        _replace(reverse, value, argument)
    return arguments


def repeated_with_frame(request: Request, lasting: Collection[int]) -> list[int]:
    """The operands that the reverse gets again, which a recursion must know in advance."""
    roles: list[bool] = []
    for position, kind in enumerate(request.activity):
        roles += [position in lasting, *[True] * (request.width * (kind in DUPLICATED))]
    return [at for at, is_repeated in enumerate([*roles, *STACK_TYPES]) if is_repeated]


class Frames:
    """Keeps all else that `reverse` needs, on the stack which it has as `again`."""

    def __init__(
        self, forward: func.FuncOp, reverse: func.FuncOp, stack: Stack, again: Stack
    ) -> None:
        self._root, self._reverse, self._stack, self._again = (
            forward.body.entry,
            reverse,
            stack,
            again,
        )

    def push(self) -> Value:
        """Gives the address of the outermost frame, to be the last argument of the reverse.

        A branch has a frame of its own, so that the leaves of a recursion keep little.
        """
        for value in needed_by(self._reverse):
            if (allocation := value.defined_by(memref.AllocOp)) is not None:
                self._move_to_stack(allocation)
        kept: dict[Block, list[Value]] = {self._root: []}
        for value in needed_by(self._reverse):
            kept.setdefault(value.block, []).append(value)
        for block in [block for block in kept if block is not self._root]:
            reader = self._reader(kept[block][0])
            address = yielded_to(self._write(block, kept[block]), self._root)
            self._read(reader, address, kept[block])
            kept[self._root].append(address)
        address = self._write(self._root, kept[self._root])
        entry = self._reverse.body.entry
        self._read(
            Builder(entry, entry.first, address.loc), entry.add_argument(INDEX), kept[self._root]
        )
        return address

    def _users(self, value: Value) -> list[Operation]:
        return list(filter(self._reverse.contains, value.users))

    def _reader(self, value: Value) -> Builder:
        """At the start of the mirror of its block, which lies in as many branches."""
        user = self._users(value)[0]
        around = [*path_to(user.block, self._reverse.body.entry), user]
        mirror = around[len(path_to(value.block, self._root))].block
        return Builder(mirror, mirror.first, value.loc)

    def _move_to_stack(self, allocation: memref.AllocOp) -> None:
        """For a tape or a shadow, which the reverse frees. Only its address and sizes are kept."""
        buffer, sizes = allocation.result, allocation.operands
        type_ = buffer.type_as(MemRefType)
        frees = [user for user in self._users(buffer) if isinstance(user, memref.DeallocOp)]
        if not frees or type_ is not MemRefType(type_.shape, type_.element) or allocation.alignment:
            return
        r, reader = Rewriter.before(allocation), self._reader(buffer)
        width, alignment = _room(type_.element)
        static = prod(size for size in type_.shape if size is not None)
        count = prod(map(Index.of, sizes), start=Index(width * static))
        address = self._stack.push(r, count, alignment)
        _replace(self._reverse, buffer, self._again.view(reader, address, 0, type_, sizes))
        frees[0].erase()  # only now, since the reader may stand before it
        view = self._stack.view(r, address, 0, type_, sizes)
        if ZEROED in allocation.attributes:
            fill_with_zeros(r, view)
        r.replace(allocation, view)

    def _write(self, block: Block, values: Sequence[Value]) -> Value:
        b, (offsets, size, alignment) = Builder.before_end(block), _layout(values)
        address = self._stack.push(b, Index(size), alignment)
        for value, offset in zip(values, offsets, strict=True):
            store(b, box(b, value), self._stack.view(b, address, offset, _field(value)))
        return address

    def _read(self, b: Builder, address: Value, values: Sequence[Value]) -> None:
        for value, offset in zip(values, _layout(values)[0], strict=True):
            held = load(b, self._again.view(b, address, offset, _field(value)))
            _replace(self._reverse, value, unbox(b, held, value.type))


def _field(value: Value) -> MemRefType:
    if isinstance(value.type, UnrankedType):
        raise CompileError(value.loc, f"cannot tape a '{value.type}'; cast it to a ranked type")
    return MemRefType((), boxed_type(value.type))


def _layout(values: Sequence[Value]) -> tuple[list[int], int, int]:
    """The offset of each, and the size and alignment of the frame."""
    offsets, size, alignment = [], 0, 8
    for value in values:
        width, needed = _room(_field(value).element)
        offsets.append(-(-size // needed) * needed)
        size, alignment = offsets[-1] + width, max(alignment, needed)
    return offsets, size, alignment


def _room(type_: Type) -> tuple[int, int]:
    """A size and an alignment."""
    if isinstance(type_, MemRefType):
        return size_in_bytes(type_), 8
    width = 1 << (size_in_bytes(type_) - 1).bit_length()
    return width, min(width, ALIGNMENT)


def _replace(function: func.FuncOp, old: Value, new: Value) -> None:
    for user in [user for user in old.users if function.contains(user)]:
        user.replace_operand(old, new)
