"""Writes the entry of a derivative that makes one sweep, forward or reverse, over a function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pyopt.analysis.memory.aliasing import nested_effects, underlying
from pyopt.build.values import placeholder
from pyopt.dialects import arith, enzyme, func
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.enzyme import holds_floats
from pyopt.dialects.enzyme.checkpointing import (
    BINOMIAL,
    CHECKPOINTING,
    CHECKPOINTS,
    takes_checkpoints,
)
from pyopt.driver.python.native.parameters import alignment_of
from pyopt.driver.python.values import plain
from pyopt.driver.python.wrappers import NOALIAS, Wrapper
from pyopt.ir import (
    I64,
    READ,
    UNIT,
    Builder,
    IntegerAttr,
    LoopLike,
    MemRefType,
    Operation,
    ShapedType,
    Symbols,
    Type,
    Value,
    element_type,
)
from pyopt.ir.nesting import nested_ops


class Sweeps:
    """`outer` takes the parameters of `primal`, with `extras` among them at `place`.

    The derivative is with respect to the parameters at `chosen`. Those at `written` are copied.
    """

    def __init__(
        self,
        name: str,
        primal: func.FuncOp,
        written: frozenset[int],
        chosen: Sequence[int],
        extras: Sequence[tuple[str, Type]],
        place: int,
    ) -> None:
        assert isinstance(primal.parent_op, ModuleOp)
        self._module, self._written = primal.parent_op, written
        self.primal, self.chosen = primal, chosen
        self.outer = outer = Wrapper(self._module, name, primal)
        self.arguments = [outer.inherit(primal, position) for position in range(place)]
        self.extras = [outer.parameter(type_, name) for name, type_ in extras]
        self.arguments += [outer.inherit(primal, p) for p in range(place, len(primal.arguments))]

    def pure(self, types: Sequence[Type] = ()) -> tuple[Wrapper, list[Value]]:
        """An unfinished function that calls the primal and changes no argument; its results."""
        inner = Wrapper(self._module, f"pure_{self.primal.sym_name}", self.primal)
        types = types or self.primal.function_type.inputs
        given = [inner.inherit(self.primal, *pair) for pair in enumerate(types)]
        operands = inner.operands(self.primal, given, self._written)
        return inner, inner.own(inner.call(self.primal, operands))

    def forward(self, gives_values: bool) -> list[Value]:
        """The slopes of the results along the extras, after the results if those are wanted."""
        outer, (inner, results) = self.outer, self.pure()
        function = inner.finish(results)
        directions = list(self.arguments)
        for position, direction in zip(self.chosen, self.extras, strict=True):
            point = self.arguments[position]
            message = f"the direction does not have the shape of '{point.name or position}'"
            outer.require_sizes(direction, outer.sizes(point), message)
            directions[position] = direction
        directions = outer.operands(function, directions)
        shadows = {position: directions[position] for position in self.chosen}
        varied = "dup" if gives_values else "dupnoneed"
        kinds = [varied if holds_floats(result.type) else "const" for result in results]
        outputs = iter(
            outer.own(differentiate(outer.b, "forward", function, self.arguments, shadows, kinds))
        )
        values, slopes = list[Value](), list[Value]()
        for kind in kinds:
            values += [] if kind == "dupnoneed" else [next(outputs)]
            slopes.append(next(outputs) if kind == varied else self._zeros_like(values[-1]))
        return values * gives_values + slopes

    def _zeros_like(self, value: Value) -> Value:
        if isinstance(value.type, ShapedType):
            return self.outer.zeros(self.outer.sizes(value), plain(value.type))
        return placeholder(self.outer.b, value.type)

    def reverse(self, gives_values: bool) -> list[Value]:
        """The gradients, likewise. The extras are the seeds; without any, the seed is 1."""
        outer, (inner, results) = self.outer, self.pure()
        seeds = self.extras
        if not seeds:
            results = [inner.converted(results[0], element_type(results[0].type))]
            seeds = [arith.constant(outer.b, results[0].type, 1)]
        operands = list(self.arguments)
        shadows = {
            position: outer.zeros(
                outer.sizes(value), value.type, alignment_of(self.primal, position)
            )
            for position in self.chosen
            if isinstance((value := operands[position]).type, MemRefType)
        }
        for position, shadow in shadows.items():
            underlying(shadow).name = f"d_{operands[position].name or position}"
        stored: dict[int, Value] = {}
        numbers, active_seeds = [], []
        message = "the seed does not have the shape of the result"
        for position, (result, seed) in enumerate(zip(results, seeds, strict=True)):
            if plain(seed.type).rank != plain(result.type).rank:
                raise TypeError(message)
            if isinstance(result.type, ShapedType):
                type_ = plain(result.type)
                write_out(inner, result, message)
                stored[position] = outer.allocate(outer.sizes(seed), type_)
                outer.require_sizes(seed, outer.sizes(stored[position]), message)
                if holds_floats(type_):
                    shadows[len(operands)] = outer.copy(seed, type_)
                operands.append(stored[position])
            else:
                numbers.append(result)
                if holds_floats(result.type):
                    active_seeds.append(outer.converted(seed, result.type))
        kinds = ["active" if holds_floats(number.type) else "const" for number in numbers]
        kinds = kinds if gives_values else [f"{kind}noneed" for kind in kinds]
        by_value = [position for position in sorted(self.chosen) if position not in shadows]
        function = inner.finish(numbers)
        outputs = iter(
            differentiate(
                outer.b, "reverse", function, operands, shadows, kinds, by_value, active_seeds
            )
        )
        returned = range(len(results) * gives_values)
        values = [stored[p] if p in stored else next(outputs) for p in returned]
        gradients = shadows | dict(zip(by_value, outputs, strict=True))
        return [*values, *(gradients[position] for position in self.chosen)]


def write_out(wrapper: Wrapper, result: Value, message: str) -> None:
    """Stores a result in a new parameter, since reverse mode has no seed for a memref."""
    output = wrapper.parameter(plain(result.type), "result", NOALIAS)
    wrapper.require_sizes(result, wrapper.sizes(output), message)
    wrapper.assign(output, result)


def differentiate(
    b: Builder,
    mode: enzyme.Mode,
    function: func.FuncOp,
    arguments: Sequence[Value],
    shadows: dict[int, Value],
    result_kinds: Sequence[str] = (),
    by_value: Sequence[int] = (),
    seeds: Sequence[Value] = (),
    width: int = 1,
) -> Sequence[Value]:
    operands, activities = [], []
    for position, argument in enumerate(arguments):
        operands += [argument, shadows[position]] if position in shadows else [argument]
        kind = "dup" if position in shadows else "active" if position in by_value else "const"
        activities.append(f"enzyme_{kind}")
    results = tuple(f"enzyme_{kind}" for kind in result_kinds)
    request = enzyme.Request(mode, tuple(activities), results, width)
    return b.insert(enzyme.call_derivative(function, request, [*operands, *seeds])).results


def ask_for_checkpoints(function: func.FuncOp, checkpoint: int) -> None:
    """In the outermost loops that it runs. True takes about √N snapshots, and a number so many."""
    request: dict[str, Any] = {CHECKPOINTING: UNIT}
    if checkpoint is not True:
        request |= {BINOMIAL: UNIT, CHECKPOINTS: IntegerAttr(I64, checkpoint)}
    for loop in _outermost_loops(function, {function}):
        if not _only_sums(loop):
            loop.attributes |= request


def _only_sums(loop: Operation) -> bool:
    """Its reverse then needs nothing that one iteration hands to the next."""
    if not isinstance(loop, LoopLike) or any(kind is not READ for kind, _ in nested_effects(loop)):
        return False
    users = [list(value.users) for value in loop.iter_args]
    return all(
        len(own) == 1 and (isinstance(own[0], arith.AddFOp) or _only_sums(own[0])) for own in users
    )


def _outermost_loops(around: Operation, seen: set[Operation]) -> Iterator[Operation]:
    for op in nested_ops(around):
        if takes_checkpoints(op):
            yield op
        elif isinstance(op, func.CallOp):
            if (callee := Symbols().lookup(op, op.callee)) and callee not in seen:
                seen.add(callee)
                yield from _outermost_loops(callee, seen)
        else:
            yield from _outermost_loops(op, seen)
