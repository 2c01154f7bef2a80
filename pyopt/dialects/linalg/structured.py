"""What all structured ops share: an iteration space, a map to each operand, and a scalar body."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypeVar

from pyopt.ir import (
    ANY_MEMREF,
    ANY_TENSOR,
    I64_ATTR,
    INDEX,
    READ,
    TENSOR,
    WRITE,
    AffineConstant,
    AffineDim,
    AffineMap,
    Attr,
    Block,
    DestinationStyle,
    Effect,
    MemRefType,
    NestedRegion,
    Operands,
    Overwrites,
    Pure,
    RecursiveEffects,
    Region,
    Result,
    Results,
    ReturnLike,
    Shape,
    TensorType,
    Type,
    UnrankedType,
    Value,
    array_of,
    instance_of,
    of_class,
)

DestinationStyleT = TypeVar("DestinationStyleT", bound=DestinationStyle)
Extents = Sequence[Sequence[tuple[int, int]]]

PARALLEL, REDUCTION = "parallel", "reduction"

ARRAY = of_class("memref or ranked tensor", MemRefType, TensorType)
AFFINE_MAPS = array_of(instance_of(AffineMap))


def shape_of(value: Value) -> Shape:
    """The shape of a tensor or memref. Anything else, a vector too, is a single element."""
    return value.type.shape if isinstance(value.type, (TensorType, MemRefType)) else ()


def element_of(value: Value) -> Type:
    return value.type.element if isinstance(value.type, (TensorType, MemRefType)) else value.type


def tensor_types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values if isinstance(value.type, TensorType)]


def empty_body(operands: Iterable[Value]) -> Region:
    """A block that takes one element of each operand."""
    return Region(Block(map(element_of, operands)))


def with_operands(op: DestinationStyleT, operands: Sequence[Value]) -> DestinationStyleT:
    """A detached copy of `op` on other operands, with a result for each tensor destination."""
    destinations = [operands[index] for index in op.destination_indices]
    regions = [region.clone() for region in op.regions]
    return op.recreate(operands, tensor_types(destinations), regions)


def verify_results_match_destinations(op: DestinationStyle) -> None:
    expected = tensor_types(op.destinations)
    if len(expected) != len(op.results):
        raise op.error(
            f"expected the number of tensor results ({len(op.results)}) to be equal to the "
            f"number of output tensors ({len(expected)})"
        )
    for destination, result in zip(expected, op.result_types, strict=True):
        if destination is not result:
            raise op.error(
                f"expected type of output ('{destination}') to match type of corresponding "
                f"result ('{result}')"
            )


@cache
def _extents(maps: tuple[AffineMap, ...], num_loops: int) -> Extents:
    extents: list[list[tuple[int, int]]] = [[] for _ in range(num_loops)]
    for operand, map_ in enumerate(maps):
        for dim, index in enumerate(map_.results):
            if isinstance(index, AffineDim):
                extents[index.position].append((operand, dim))
    return tuple(map(tuple, extents))


@cache
def _static_ranges(maps: tuple[AffineMap, ...], num_loops: int, shapes: tuple[Shape, ...]) -> Shape:
    sizes = ([shapes[operand][dim] for operand, dim in loop] for loop in _extents(maps, num_loops))
    return tuple(next((size for size in loop if size is not None), None) for loop in sizes)


class StructuredOp(DestinationStyle, Overwrites, RecursiveEffects):
    """A perfect loop nest. The operands are the inputs and then the outputs.

    At each point, the body gets the element of each operand that its indexing map selects, and
    yields the new element of each output.
    """

    result_tensors = Results(TENSOR)
    region = NestedRegion("one")

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        """For each operand, the map from the loops to its indices."""
        raise NotImplementedError

    @property
    def iterator_types(self) -> Sequence[str]:
        """PARALLEL or REDUCTION for each loop. By default the output's loops are parallel."""
        output = self.indexing_maps[-1]
        loops = map(AffineDim, range(output.num_dims))
        return [PARALLEL if loop in output.results else REDUCTION for loop in loops]

    @property
    def num_inputs(self) -> int:
        return len(self.operands) - self.num_outputs

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.operands[: self.num_inputs]

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self.operands[self.num_inputs :]

    @property
    def destination_indices(self) -> Sequence[int]:
        return range(self.num_inputs, len(self.operands))

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def num_loops(self) -> int:
        return len(self.iterator_types)

    @property
    def is_all_parallel(self) -> bool:
        return REDUCTION not in self.iterator_types

    @property
    def is_on_tensors(self) -> bool:
        return any(isinstance(value.type, ANY_TENSOR) for value in self.operands)

    @property
    def index_ops(self) -> list[IndexOp]:
        return [op for op in self.body.ops if isinstance(op, IndexOp)]

    def reads(self, operand: int) -> bool:
        """Whether the body uses the elements of the operand with this number."""
        return bool(self.body.arguments[operand].users)

    def overwrites(self, operand: int) -> bool:
        """Whether nothing remains of what an output held: it is unread, and written all over."""
        positions = self.indexing_maps[operand].dim_positions
        if positions is None or self.reads(operand):
            return False
        ranges = self.static_loop_ranges
        return all(ranges[loop] for loop in range(self.num_loops) if loop not in positions)

    @property
    def overwritten(self) -> Sequence[Value]:
        numbers = () if self.results else self.destination_indices
        return [self.operands[number] for number in numbers if self.overwrites(number)]

    @property
    def loop_extents(self) -> Extents:
        """For each loop, every operand number and dimension whose size is its trip count."""
        return _extents(tuple(self.indexing_maps), self.num_loops)

    @property
    def static_loop_ranges(self) -> list[int | None]:
        """Each loop's trip count, where some operand's type gives it."""
        shapes = tuple(map(shape_of, self.operands))
        return list(_static_ranges(tuple(self.indexing_maps), self.num_loops, shapes))

    def effects(self) -> Sequence[Effect]:
        buffers = [n for n, value in enumerate(self.operands) if isinstance(value.type, MemRefType)]
        effects, num_inputs = [], self.num_inputs if buffers else 0
        for index in buffers:
            if self.reads(index):
                effects.append(Effect(READ, self.operands[index]))
            if index >= num_inputs:
                effects.append(Effect(WRITE, self.operands[index]))
        return effects

    def verify_own_fields(self) -> None:
        """Checks whatever `indexing_maps` and `iterator_types` rely on."""

    def verify_signature(self) -> None:
        if any(isinstance(type_, UnrankedType) for type_ in self.operand_types):
            raise self.error("expected operands of known rank")
        on_memrefs = any(isinstance(type_, ANY_MEMREF) for type_ in self.operand_types)
        if self.operands and self.is_on_tensors == on_memrefs:
            raise self.error("expected to have pure tensor or buffer semantics")
        self.verify_own_fields()
        verify_results_match_destinations(self)
        self._verify_maps()
        self._verify_static_sizes()

    def verify(self) -> None:
        self._verify_body()

    def _verify_maps(self) -> None:
        maps, num_loops = self.indexing_maps, self.num_loops
        if len(maps) != len(self.operands):
            raise self.error(
                f"expected the number of indexing_map ({len(maps)}) to be equal to the number "
                f"of input/output operands ({len(self.operands)})"
            )
        for index, (map_, operand) in enumerate(zip(maps, self.operands, strict=True)):
            if map_.num_symbols:
                raise self.error(f"unexpected symbols in indexing_map #{index}")
            if map_.num_dims != num_loops:
                raise self.error(
                    f"expected indexing_map #{index} to have {num_loops} dim(s) to match the "
                    "number of loops"
                )
            if (rank := len(shape_of(operand))) != len(map_.results):
                raise self.error(
                    f"expected operand #{index} rank ({rank}) to match the result rank of "
                    f"indexing_map ({len(map_.results)})"
                )
        if () in (extents := self.loop_extents):
            raise self.error(
                "invalid indexing maps are non-invertible: no operand gives the size of loop "
                f"#{extents.index(())}"
            )

    def _verify_static_sizes(self) -> None:
        shapes = list(map(shape_of, self.operands))
        ranges = [shapes[loop[0][0]][loop[0][1]] for loop in self.loop_extents]
        last = [size - 1 for size in ranges if size is not None]
        if len(last) < len(ranges):
            return
        for operand, map_ in enumerate(self.indexing_maps):
            corners = zip(map_.apply([0] * len(last)), map_.apply(last), strict=True)
            for dim, corner in enumerate(corners):
                size = shapes[operand][dim]
                ends = [end.value for end in corner if isinstance(end, AffineConstant)]
                if not size or not ends:
                    continue
                if min(ends) < 0:
                    raise self.error(
                        f"unexpected result less than 0 at expression #{dim} in {map_.body}"
                    )
                is_exact = isinstance(map_.results[dim], AffineDim)
                if (needed := max(ends) + 1) > size or (is_exact and needed != size):
                    raise self.error(
                        f"inferred input/output operand #{operand} has shape's dimension #{dim} "
                        f"to be {'' if is_exact else 'greater than or equal to '}{needed}, "
                        f"but found {size}"
                    )

    def _verify_body(self) -> None:
        arguments = self.body.arguments
        if len(arguments) != len(self.operands):
            raise self.error(
                "expected as many non-induction variable region arguments as the number of "
                "input/output operands"
            )
        for argument, operand in zip(arguments, self.operands, strict=True):
            if argument.type is not element_of(operand):
                raise self.error(
                    f"expected type of bb argument #{argument.index} ('{argument.type}') to match "
                    f"element or self type of the corresponding operand ('{element_of(operand)}')"
                )
        if not isinstance(terminator := self.body.terminator, YieldOp):
            raise self.error(
                f"expects regions to end with 'linalg.yield', found '{terminator.name}'"
            )


class VariadicOp(StructuredOp):
    """A structured op that records how many of its operands are outputs."""

    ins = Operands()
    outs = Operands(ARRAY)

    @property
    def num_outputs(self) -> int:
        return len(self.outs)


class YieldOp(ReturnLike, Pure, name="linalg.yield"):
    """Gives the new element of each output of a structured op."""

    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)

    def verify(self) -> None:
        if not isinstance(parent := self.parent_op, StructuredOp):
            raise self.error("expected parent op with LinalgOp interface")
        if len(self.values) != parent.num_outputs:
            raise self.error(
                f"expected number of yield values ({len(self.values)}) to match the number of "
                f"inits / outs operands of the enclosing LinalgOp ({parent.num_outputs})"
            )
        for number, (value, output) in enumerate(zip(self.values, parent.outputs, strict=True), 1):
            if value.type is not element_of(output):
                raise self.error(
                    f"type of yield operand {number} ('{value.type}') doesn't match the element "
                    f"type of the enclosing linalg.generic op ('{element_of(output)}')"
                )


class IndexOp(Pure, name="linalg.index"):
    """The counter of one loop of the structured op around it."""

    dim = Attr(I64_ATTR)
    result = Result(INDEX)

    def __init__(self, dim: int) -> None:
        super().__init__(dim=dim, result=INDEX)

    @property
    def is_speculatable(self) -> bool:
        """It has no operand, yet means nothing outside its parent."""
        return False

    def verify(self) -> None:
        if not isinstance(parent := self.parent_op, StructuredOp):
            raise self.error("expected parent op with LinalgOp interface")
        if not 0 <= self.dim < parent.num_loops:
            raise self.error(
                f"expected dim ({self.dim}) to be lower than the number of loops "
                f"({parent.num_loops}) of the enclosing LinalgOp"
            )
