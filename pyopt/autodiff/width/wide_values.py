"""Gives room for all lanes to what passes from one loop over them to another."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from pyopt.analysis.index import Index
from pyopt.analysis.memory.aliasing import is_memref, underlying, viewed_value
from pyopt.autodiff.sweeps.lanes import TAKE_ANY_LAYOUT, lane_of
from pyopt.autodiff.width.variance import NeedsCopies
from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.indices import emit_value
from pyopt.build.values import is_tensor, typed_sizes
from pyopt.dialects import memref
from pyopt.dialects.enzyme import widened
from pyopt.ir import Builder, LoopLike, MemRefType, Operation, Value, ViewLike


class WideValues:
    def __init__(self, loops: Sequence[LoopLike], width: int) -> None:
        self._loops: dict[Operation, LoopLike] = {loop: loop for loop in loops}
        self._width = width
        self._wide: dict[Value, Value] = {}
        self._lanes: dict[tuple[Value, LoopLike], Value] = {}

    def widen_argument(self, narrow: Value, wide: Value) -> None:
        """Has the users of `narrow` take their lane of `wide`."""
        self._wide[narrow] = wide
        self._redirect(narrow)

    def widen_crossing_values(self) -> None:
        for loop in self._loops.values():
            for value in [value for op in loop.body.ops for value in op.results]:
                if all(map(loop.contains, value.users)):
                    continue
                if is_memref(value):
                    self._widen_buffer(underlying(value))
                elif is_tensor(value):
                    raise NeedsCopies
                else:
                    self._widen_number(value, loop)

    def _loop_around(self, op: Operation) -> LoopLike:
        for parent in op.ancestors():
            if parent in self._loops:
                return self._loops[parent]
        raise NeedsCopies

    def _widen_number(self, value: Value, home: LoopLike) -> None:
        cells = allocate(Builder.before(home), [self._width], value.type)
        Builder.before_end(home.block).insert(memref.DeallocOp(cells))
        loaded: dict[LoopLike, Value] = {}
        for user in [user for user in value.users if not home.contains(user)]:
            if (loop := self._loop_around(user)) not in loaded:
                loaded[loop] = load(Builder.before(loop.body.ops[0]), cells, loop.induction_var)
            user.replace_operand(value, loaded[loop])
        store(Builder.after_definition(value), value, cells, home.induction_var)

    def _widen_buffer(self, buffer: Value) -> None:
        op = buffer.defined_by(memref.AllocLikeOp)
        if op is None or buffer.type_as(MemRefType).layout is not None:
            raise NeedsCopies
        home = self._loop_around(op)
        if any(map(home.defines_inside, op.operands)):
            raise NeedsCopies
        wide = op.recreate(op.operands, [widened(buffer.type, self._width)])
        self._wide[buffer] = Builder.before(home).value(wide)
        self._redirect(buffer)
        op.erase()

    def _redirect(self, value: Value) -> None:
        for user in list(value.users):
            loop = self._loop_around(user)
            if isinstance(user, ViewLike) and user.view_source is value and len(user.results) == 1:
                self._redirect(user.result)
                user.erase()
            elif isinstance(user, memref.DeallocOp) and user.block is loop.body:
                user.move_after(loop)
                user.replace_operand(value, self._wide[underlying(value)])
            elif isinstance(user, TAKE_ANY_LAYOUT) or not is_memref(value):
                user.replace_operand(value, self._lane(value, loop))
            else:
                raise NeedsCopies

    def _lane(self, value: Value, loop: LoopLike) -> Value:
        """What stands for `value` in `loop`. A view is made anew, as its layout changes."""
        if (value, loop) not in self._lanes:
            self._lanes[value, loop] = self._new_lane(value, loop)
        return self._lanes[value, loop]

    def _new_lane(self, value: Value, loop: LoopLike) -> Value:
        op, source = value.defining_op, viewed_value(value)
        if value not in self._wide and isinstance(op, memref.ReinterpretCastOp):
            self._wide[value] = self._reinterpreted(op)
        if value in self._wide:
            b = Builder.before(loop.body.ops[0])
            return lane_of(b, self._wide[value], loop.induction_var, value.type)
        if source is None or not isinstance(op, memref.SubViewOp | memref.CastOp):
            raise NeedsCopies
        lane = self._lane(source, loop)
        b = Builder.before(op) if loop.contains(op) else Builder.after_definition(lane)
        if isinstance(op, memref.SubViewOp):
            return b.value(memref.SubViewOp(lane, *op.slice, dropped=op.dropped_dims))
        if not isinstance(value.type, MemRefType):
            raise NeedsCopies
        return b.value(
            memref.CastOp(lane, lane.type_as(MemRefType).replace(shape=value.type.shape))
        )

    def _reinterpreted(self, op: memref.ReinterpretCastOp) -> Value:
        """The same view of each lane of a contiguous buffer."""
        home = self._loop_around(op)
        is_fixed = not any(map(home.defines_inside, op.operands[1:]))
        if not is_fixed or op.source not in self._wide or op.source.defined_by(ViewLike):
            raise NeedsCopies
        b, wide = Builder.before(home), self._wide[op.source]
        length = prod(map(Index.of, typed_sizes(wide, b)[1:]), start=Index(1))
        (offset,), sizes, strides = op.slice
        sizes, strides = [self._width, *sizes], [emit_value(b, length), *strides]
        return b.value(memref.ReinterpretCastOp(wide, offset, sizes, strides))
