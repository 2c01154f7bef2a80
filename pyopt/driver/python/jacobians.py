"""Writes the entry of a Jacobian: sweeps along unit vectors, several at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import add

from pyopt.build.accesses import load
from pyopt.build.control import for_each, for_range, if_else, if_then
from pyopt.build.scalars import Natural
from pyopt.dialects import arith, enzyme, func, memref
from pyopt.dialects.enzyme import holds_floats
from pyopt.driver.python.sweeps import Sweeps, differentiate, write_out
from pyopt.driver.python.values import plain
from pyopt.driver.python.wrappers import as_number, clear
from pyopt.ir import Builder, MemRefType, Mixed, Type, Value, bit_width, element_type

_WIDTH = 8  # the directions of one sweep


def jacobian(sweeps: Sweeps, is_square: bool) -> list[Value]:
    """A block for each result and each chosen parameter, in that order."""
    return _Jacobian(sweeps).blocks(is_square)


class _Jacobian:
    """Each chosen argument and each result is a buffer, so that the two modes mirror each other."""

    def __init__(self, sweeps: Sweeps) -> None:
        self._outer = outer = sweeps.outer
        types = [
            plain(value.type) if position in sweeps.chosen else value.type
            for position, value in enumerate(sweeps.arguments)
        ]
        inner, results = sweeps.pure(types)
        for result in results:
            write_out(inner, result, "the shape of the result changes from call to call")
        self._function: func.FuncOp = inner.finish([])
        self._operands = list(map(outer.converted, sweeps.arguments, types))
        self._inputs = list(sweeps.chosen)
        self._outputs = list(range(len(types), len(types) + len(results)))
        boxes = [plain(result.type) for result in results]
        if any(box.dynamic_dims for box in boxes):  # only a call can tell their sizes
            probe, probed = sweeps.pure()
            found = outer.own(outer.call(probe.finish(probed), sweeps.arguments))
            self._operands += map(outer.allocate, map(outer.sizes, found), boxes)
        else:
            self._operands += (outer.allocate([n or 0 for n in box.shape], box) for box in boxes)
        self._sizes = {p: outer.sizes(self._operands[p]) for p in (*self._inputs, *self._outputs)}
        self._blocks = {(o, i): self._block(o, i) for o in self._outputs for i in self._inputs}
        self._outputs = [p for p in self._outputs if holds_floats(self._operands[p].type)]

    def _block(self, output: int, input_: int) -> Value:
        result, argument = (plain(self._operands[p].type) for p in (output, input_))
        type_ = MemRefType(
            (*result.shape, *argument.shape), _wider(result.element, argument.element)
        )
        make = self._outer.allocate if holds_floats(result) else self._outer.zeros
        return make([*self._sizes[output], *self._sizes[input_]], type_)

    def blocks(self, is_square: bool) -> list[Value]:
        b = self._outer.b
        columns, rows = map(self._static_count, (self._inputs, self._outputs))
        if is_square or columns <= min(_WIDTH, rows) or columns <= rows < math.inf:
            self._fill(b, "forward")
        elif rows <= _WIDTH or columns < math.inf > rows:
            self._fill(b, "reverse")
        else:
            is_tall = self._count(b, self._inputs) <= self._count(b, self._outputs)
            if_else(
                b,
                is_tall.value,
                lambda then: self._fill(then, "forward"),
                lambda otherwise: self._fill(otherwise, "reverse"),
            )
        return [
            block if plain(block.type).rank else load(b, block) for block in self._blocks.values()
        ]

    def _static_count(self, positions: Sequence[int]) -> float:
        types = [plain(self._operands[position].type) for position in positions]
        return sum(math.inf if t.dynamic_dims else t.num_elements for t in types)

    def _count(self, b: Builder, positions: Sequence[int]) -> Natural:
        return reduce(
            add, (Natural.product(b, self._sizes[p]) for p in positions), Natural.of(b, 0)
        )

    def _fill(self, b: Builder, mode: enzyme.Mode) -> Sequence[Value]:
        sources, targets = (self._inputs, self._outputs)[:: 1 if mode == "forward" else -1]
        width = int(max(1, min(_WIDTH, self._static_count(sources))))
        lanes = [width] * (width > 1)
        shadows = {}
        for position, sizes in self._sizes.items():
            if position in sources or position in targets:
                type_ = enzyme.widened(self._operands[position].type, width)
                shadows[position] = b.value(memref.AllocOp(type_, _dynamic(sizes)))
        sweep = for_range(b, 0, self._count(b, sources).value, width)
        for shadow in shadows.values():
            clear(sweep.b, shadow)
        for inside, lane, source, at in self._units(sweep.b, sweep.counter, lanes, sources):
            one = arith.constant(inside, element_type(shadows[source].type), 1)
            inside.insert(memref.StoreOp(one, shadows[source], [*lane, *at]))
        differentiate(sweep.b, mode, self._function, self._operands, shadows, width=width)
        for inside, lane, source, at in self._units(sweep.b, sweep.counter, lanes, sources):
            for target in targets:
                box = for_each(inside, self._sizes[target])
                slope = box.b.value(memref.LoadOp(shadows[target], [*lane, *box.counters]))
                if mode == "forward":
                    block, indices = self._blocks[target, source], [*box.counters, *at]
                else:
                    block, indices = self._blocks[source, target], [*at, *box.counters]
                slope = as_number(box.b, slope, element_type(block.type))
                box.b.insert(memref.StoreOp(slope, block, indices))
        for shadow in shadows.values():
            b.insert(memref.DeallocOp(shadow))
        return []

    def _units(
        self, b: Builder, first: Value, lanes: Sequence[int], sources: Sequence[int]
    ) -> list[tuple[Builder, list[Value], int, list[Value]]]:
        """Loops over the unit vectors from `first` on, which count through all the sources.

        Gives for each source a builder, the lane, and the subscripts of the element that is 1.
        """
        loop = for_each(b, lanes)
        number = reduce(add, [Natural(loop.b, value) for value in (first, *loop.counters)])
        units = []
        for source in sources:
            count = Natural.product(loop.b, self._sizes[source])
            inside = if_then(loop.b, ((number >= 0) & (number < count)).value)
            rest, at = Natural(inside, number.value), list[Value]()
            for size in reversed(self._sizes[source]):
                at.insert(0, (rest % Natural.of(inside, size)).value)
                rest //= Natural.of(inside, size)
            units.append((inside, loop.counters, source, at))
            number -= count
        return units


def _dynamic(sizes: Sequence[Mixed]) -> list[Value]:
    return [size for size in sizes if isinstance(size, Value)]


def _wider(result: Type, argument: Type) -> Type:
    return result if holds_floats(result) and bit_width(result) > bit_width(argument) else argument
