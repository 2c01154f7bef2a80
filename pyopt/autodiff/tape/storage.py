"""Tapes: arrays that hold a value for each time its block ran."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import dropwhile
from typing import NamedTuple

from pyopt.analysis.index import Axis, Index, axes_of, most_trips
from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.boxes import box, boxed_type, unbox
from pyopt.autodiff.marks import TRIPS
from pyopt.build.accesses import copy_elements, load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import if_else
from pyopt.build.indices import compare, emit_value
from pyopt.build.values import is_tensor, placeholder
from pyopt.dialects import memref, scf
from pyopt.dialects.arrays import size_of
from pyopt.ir import I64, INDEX, Block, Builder, IntegerAttr, Operation, Type, Value
from pyopt.ir.carried import append_operands
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.ir.nesting import path_to

_FIRST_CAPACITY = 16


class Tape(NamedTuple):
    """`buffer` is a primal value too: if it is made in a loop, it goes on a tape of its own."""

    buffer: Value
    position: Sequence[Index]
    extents: Sequence[Index] | None  # None if it grows
    type: Type

    def read(self, b: Builder, counters: Mapping[Value, Index]) -> Value:
        """`counters` replace some of those that the position depends on."""
        position = (entry.substitute(counters) for entry in self.position)
        return unbox(b, load(b, self.buffer, *position), self.type)

    def write(self, b: Builder, value: Value, counters: Mapping[Value, Index]) -> None:
        store(b, value, self.buffer, *(entry.substitute(counters) for entry in self.position))


def record(value: Value, root: Block, stays_in_branch: bool) -> Tape:
    """Adds a tape for `value` to the forward sweep.

    It is allocated as far out as its size is known, and indexed by the loops inside that.
    With `stays_in_branch`, that is not outside a branch around all these loops.
    """
    path = path_to(value.block, root)
    loops = [op for op in path if not isinstance(op, SelectsRegion)]
    is_buffer = is_memref(value) or is_tensor(value)  # which only its own branch would free
    if is_counted(root.parent_op) and loops and is_counted(loops[-1]) and not is_buffer:
        # If each item writes all of its tape, it is plain that none reads another's values.
        value = yielded_to(value, loops[-1].body)
        path = path_to(value.block, root)
    if stays_in_branch and any(map(is_counted, path)):
        path = list(dropwhile(lambda op: isinstance(op, SelectsRegion), path))
    whiles = [op for op in path if isinstance(op, scf.WhileOp)]
    if whiles:
        path = path[path.index(whiles[-1]) + 1 :]
    if whiles and not any(is_counted(op) for op in path):
        tape, buffer = _growing_tape(whiles[-1], path[0].block if path else value.block, value.type)
    else:
        tape = _fixed_tape(path, value.type)
        buffer = tape.buffer
    is_argument = value.defining_op is None
    b = Builder.before_end(value.block) if is_argument else Builder.after_definition(value)
    store(b, box(b, value), buffer, *tape.position)
    return tape


def is_outside_loops(value: Value, root: Block) -> bool:
    return all(isinstance(op, SelectsRegion) for op in path_to(value.block, root))


def yielded_to(value: Value, root: Block) -> Value:
    """`value` as a result in `root`. There are only branches around it, so it needs no tape."""
    for branch in reversed(path_to(value.block, root)):
        for region in branch.regions:
            if not region.blocks:
                region.add(Block()).insert(type(value.block.terminator).create())
            block = region.entry
            b = Builder.before_end(block)
            given = value if block is value.block else placeholder(b, value.type)
            append_operands(block.terminator, [given])
        value = branch.add_result(value.type)
    return value


def _fixed_tape(path: Sequence[Operation], type_: Type) -> Tape:
    axes = [axis for op in path if is_counted(op) for axis in axes_of(op)]
    if (extents := known_extents(axes, path[0])) is None:
        return _fixed_tape(path[1:], type_)
    buffer = allocate(Builder.before(path[0]), extents, boxed_type(type_))
    return Tape(buffer, [axis.ordinal for axis in axes], extents, type_)


def known_extents(axes: Sequence[Axis], scope: Operation) -> list[Index] | None:
    limits = [limit for axis in axes if (limit := most_trips(axis, scope)) is not None]
    return limits if len(limits) == len(axes) else None


def _growing_tape(loop: scf.WhileOp, home: Block, type_: Type) -> tuple[Tape, Value]:
    """Also gives the buffer to write to in `home`, which is one of the loop's blocks."""
    b, element = Builder.before(loop), boxed_type(type_)
    first = allocate(b, [emit_value(b, _FIRST_CAPACITY)], element)
    old, current, final = _carry_through(loop, first)
    b, count = b.at_start(loop.before_body), trip_counter(loop.before_body)
    is_full = compare(b, "eq", count, size_of(b, old, 0))

    def grow(b: Builder) -> list[Value]:
        larger = allocate(b, [Index.of(count) * 2], element)
        copy_elements(b, [count], (old,), (larger,))
        b.insert(memref.DeallocOp(old))
        return [larger]

    (roomy,) = if_else(b, is_full, grow, [old])
    loop.condition_op.replace_operand(old, roomy)
    tape = Tape(final, [Index.of(trip_counter(home))], None, type_)
    return tape, roomy if home is loop.before_body else current


def count_trips(loop: scf.WhileOp) -> Value:
    """Makes the loop count its trips, and gives the total."""
    if isinstance(position := loop.attributes.get(TRIPS), IntegerAttr):
        return loop.results[position.value]
    loop.attributes[TRIPS] = IntegerAttr(I64, len(loop.results))
    _, after, total = _carry_through(loop, emit_value(Builder.before(loop), 0))
    following = emit_value(Builder.before_end(loop.after_body), Index.of(after) + 1)
    loop.yield_op.replace_operand(after, following)
    return total


def trip_counter(block: Block) -> Value:
    """In a block of a loop that went through `count_trips`; only tapes are carried after it."""
    return next(argument for argument in reversed(block.arguments) if argument.type is INDEX)


def _carry_through(loop: scf.WhileOp, init: Value) -> tuple[Value, Value, Value]:
    """Adds a value that both regions hand on: gives its two arguments and the result."""
    append_operands(loop, [init])
    before, after = (region.entry.add_argument(init.type) for region in loop.regions)
    append_operands(loop.condition_op, [before])
    append_operands(loop.yield_op, [after])
    return before, after, loop.add_result(init.type)
