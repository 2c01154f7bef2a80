"""The tm_tensor dialect: what torch-mlir writes for the ops that linalg cannot express."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import (
    BOOL_ATTR,
    I1,
    I64_ARRAY,
    I64_ATTR,
    INTEGER_OR_INDEX,
    TENSOR,
    Attr,
    HasParent,
    NestedRegion,
    Operands,
    Pure,
    RecursiveEffects,
    Results,
    ReturnLike,
    TensorType,
    Type,
    element_type,
    shapes_are_compatible,
)
from pyopt.ir.declarations.structured import check_types, expect_terminator


class YieldOp(ReturnLike, Pure, HasParent, name="tm_tensor.yield"):
    """Gives an element, or the outcome of a comparison."""

    parents = ("tm_tensor.scan", "tm_tensor.scatter", "tm_tensor.sort", "tm_tensor.topk")
    values = Operands()


class UpdatingOp(RecursiveEffects):
    """Gives a new version of each of its outputs. Its region works on elements."""

    inputs = Operands(TENSOR)
    outputs = Operands(TENSOR)
    updated = Results(TENSOR)
    region = NestedRegion("one")

    def _types(self, inputs: Sequence[int], outputs: int) -> list[TensorType]:
        """Of all operands, if there are as many as allowed."""
        if len(self.inputs) not in inputs or len(self.outputs) != outputs or not outputs:
            counts = " or ".join(map(str, inputs))
            raise self.error(f"expected {counts} inputs and {outputs or 'some'} outputs")
        check_types(self, "outputs", self.outputs, "results", self.result_types)
        return [value.type_as(TensorType) for value in self.operands]

    def _check_region(self, taken: Sequence[Type], given: Type) -> None:
        check_types(self, "region arguments", self.region.entry.arguments, "elements", taken)
        yielded = expect_terminator(self, self.region.entry, YieldOp).operands
        check_types(self, "yielded values", yielded, "expected", [given])

    def _check_shape(self, type_: TensorType, shape: Sequence[int | None]) -> None:
        if not shapes_are_compatible(type_.shape, tuple(shape)):
            raise self.error(f"has an operand of type '{type_}', whose shape does not fit")


class AlongDimensionOp(UpdatingOp):
    dimension = Attr(I64_ATTR)

    def _check_dimension(self, type_: TensorType) -> int:
        if not 0 <= self.dimension < type_.rank:
            raise self.error(f"has the dimension {self.dimension}, which '{type_}' lacks")
        return self.dimension


class ScanOp(AlongDimensionOp, name="tm_tensor.scan"):
    """Running results along a dimension, such as sums, and the last of each."""

    inclusive = Attr(BOOL_ATTR)

    def verify(self) -> None:
        source, running, last = self._types([1], 2)
        dim = self._check_dimension(source)
        self._check_shape(running, source.shape)
        self._check_shape(last, [*source.shape[:dim], *source.shape[dim + 1 :]])
        if not source.element is running.element is last.element:
            raise self.error("requires one element type")
        self._check_region([source.element] * 2, source.element)


class ScatterOp(UpdatingOp, name="tm_tensor.scatter"):
    """Combines each update with the slice of the output at which a row of indices points."""

    dimension_map = Attr(I64_ARRAY)
    unique_indices = Attr(BOOL_ATTR, default=True)

    def verify(self) -> None:
        updates, indices, whole = self._types([2], 1)
        dims = set(self.dimension_map)
        if not 0 < updates.rank <= whole.rank + 1 or not INTEGER_OR_INDEX.accepts(indices.element):
            raise self.error("expected a row of integer indices for each slice of the updates")
        self._check_shape(indices, [updates.shape[0], len(self.dimension_map)])
        unspanned = range(whole.rank + 1 - updates.rank)
        is_valid = len(dims) == len(self.dimension_map) and dims <= set(range(whole.rank))
        if not is_valid or not dims.issuperset(unspanned):
            raise self.error("needs a 'dimension_map' with each dimension that the updates lack")
        self._check_region([updates.element, whole.element], whole.element)


class SortOp(AlongDimensionOp, name="tm_tensor.sort"):
    """Sorts its outputs together. The region tells whether two places are in order."""

    def verify(self) -> None:
        first, *others = self._types([0], len(self.outputs))
        self._check_dimension(first)
        for other in others:
            self._check_shape(other, first.shape)
        self._check_region([element_type(v.type) for v in self.outputs for _ in "ab"], I1)


class TopkOp(AlongDimensionOp, name="tm_tensor.topk"):
    """The elements that come first among the input and the output, with their indices."""

    def verify(self) -> None:
        source, *given, best, places = self._types([1, 2], 2)
        dim = self._check_dimension(source)
        self._check_shape(best, [*source.shape[:dim], None, *source.shape[dim + 1 :]])
        self._check_shape(places, best.shape)
        for indices in given:
            self._check_shape(indices, source.shape)
        is_alike = best.element is source.element and all(
            indices.element is places.element for indices in given
        )
        if not is_alike or not INTEGER_OR_INDEX.accepts(places.element):
            raise self.error(
                "requires one element type for values, and one integer type for indices"
            )
        self._check_region([source.element] * 2, I1)
