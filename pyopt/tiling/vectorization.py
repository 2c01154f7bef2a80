"""Rewrites a small structured op, padding or insertion as ops on whole n-D vectors."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, Variable, evaluate_map, is_natural, size_of, sizes_of
from pyopt.build.indices import compare, emit_value
from pyopt.dialects import affine, arith, cf, linalg, memref, tensor, vector
from pyopt.dialects.linalg.structured import element_of
from pyopt.dialects.slices import without_dims
from pyopt.ir import (
    FLOAT,
    I1,
    INDEX,
    INTEGER_OR_INDEX,
    AffineDim,
    AffineMap,
    Builder,
    Elementwise,
    NoEffect,
    Operation,
    Rewriter,
    ShapedType,
    TensorType,
    Type,
    Value,
    VectorType,
    constant_int,
)
from pyopt.lowering.vectors.masks import neutral_outside
from pyopt.lowering.vectors.rows import converted, spread
from pyopt.tiling.interface import Refusal
from pyopt.tiling.padding import decompose_pad

_MOST_LANES = 2**16 - 1


def vectorize(op: Operation, sizes: Sequence[int] = ()) -> None:
    """`sizes` has the lanes for each loop, or dimension; by default its static size.

    Lanes beyond a loop's end are masked. A refusal leaves `op` as it was.
    """
    if isinstance(op, linalg.StructuredOp):
        _Structured(op, sizes).run()
    elif isinstance(op, tensor.InsertSliceOp):
        _insertion(op, sizes)
    elif isinstance(op, tensor.PadOp) and op.padding_value is not None:
        sizes = _Lanes.checked(sizes_of(op.result), sizes, [op.source])
        for part in decompose_pad(op, Rewriter.before(op)):
            vectorize(part, sizes)
    else:
        raise Refusal("it is no structured op, insertion or padding with one value")


class _Lanes:
    """A box of lanes, of which those below `extents` are in use."""

    def __init__(self, b: Builder, extents: Sequence[Index], shape: Sequence[int]) -> None:
        self.b, self.extents, self.shape = b, extents, shape
        for extent, size in zip(extents, shape, strict=True):
            if not is_natural(-extent + size):
                fits = compare(b, "sle", extent, size)
                b.insert(cf.AssertOp(fits, f"a size is over the {size} that it is vectorized for"))

    @staticmethod
    def checked(
        extents: Sequence[Index], sizes: Sequence[int], operands: Sequence[Value]
    ) -> list[int]:
        shape = list(sizes) or [extent.static or 0 for extent in extents]
        if len(shape) != len(extents):
            raise Refusal(f"it needs {len(extents)} vector sizes, not {len(shape)}")
        if not shape or min(shape) < 1:
            raise Refusal("it needs a positive size in each dimension; give 'vector_sizes'")
        if any((extent.static or 0) > size for extent, size in zip(extents, shape, strict=True)):
            raise Refusal("a vector size is less than the static size; tile it first")
        if VectorType(tuple(shape), I1).num_elements > _MOST_LANES:
            raise Refusal(f"it has over {_MOST_LANES} points; tile it first")
        if not all(_is_lane(element_of(operand)) for operand in operands):
            raise Refusal("a vector cannot hold its elements")
        return shape

    def vector_type(self, dims: Sequence[int], element: Type) -> VectorType:
        return VectorType(tuple(self.shape[dim] for dim in dims), element)

    def mask(self, dims: Sequence[int]) -> Value | None:
        if all(self.extents[dim] == self.shape[dim] for dim in dims):
            return None
        bounds = [emit_value(self.b, self.extents[dim]) for dim in dims]
        return self.b.value(vector.CreateMaskOp(self.vector_type(dims, I1), bounds))

    def read(self, place: _Place, dims: Sequence[int]) -> Value:
        """A vector over `dims`, or a scalar if the place runs along none."""
        b, (array, starts, along) = self.b, place
        indices, element = [emit_value(b, start) for start in starts], element_of(array)
        if not along:
            load = tensor.ExtractOp if isinstance(array.type, TensorType) else memref.LoadOp
            return b.value(load(array, indices))
        map_, padding = _permutation(place, dims), arith.constant(b, element, 0)
        fields = padding, self.mask(list(along)), map_, [True] * len(dims)
        return b.value(
            vector.TransferReadOp(self.vector_type(dims, element), array, indices, *fields)
        )

    def write(self, value: Value, place: _Place, dims: Sequence[int]) -> Sequence[Value]:
        b, (array, starts, along) = self.b, place
        indices = [emit_value(b, start) for start in starts]
        if not along:
            store = tensor.InsertOp if isinstance(array.type, TensorType) else memref.StoreOp
            return b.insert(store(value, array, indices)).results
        fields = self.mask(list(along)), _permutation(place, dims), [True] * len(dims)
        return b.insert(vector.TransferWriteOp(value, array, indices, *fields)).results


# An array, where a box starts in it, and its dimension for each of the box's that moves in it.
_Place = tuple[Value, Sequence[Index], dict[int, int]]


def _permutation(place: _Place, dims: Sequence[int]) -> AffineMap:
    _, starts, along = place
    return AffineMap.of(len(starts), 0, [AffineDim(along[d]) if d in along else 0 for d in dims])


def _is_lane(type_: Type) -> bool:
    return FLOAT.accepts(type_) or INTEGER_OR_INDEX.accepts(type_)


def _insertion(op: tensor.InsertSliceOp, sizes: Sequence[int]) -> None:
    if any(constant_int(stride) != 1 for stride in op.mixed_strides):
        raise Refusal("it has a stride")
    r, extents = Rewriter.before(op), sizes_of(op.source)
    lanes, dims = (
        _Lanes(r, extents, _Lanes.checked(extents, sizes, [op.source])),
        range(len(extents)),
    )
    value = lanes.read(
        (op.source, [Index(0)] * len(dims), dict(zip(dims, dims, strict=True))), dims
    )
    kept = without_dims(range(len(op.static_sizes)), op.dropped_dims)
    place = op.dest, list(map(Index.of, op.mixed_offsets)), dict(enumerate(kept))
    r.replace(op, lanes.write(value, place, dims))


class _Structured:
    def __init__(self, op: linalg.StructuredOp, sizes: Sequence[int]) -> None:
        self._op, self._r, self._loops = op, Rewriter.before(op), range(op.num_loops)
        extents = [
            size_of(op.operands[loop[0][0]], loop[0][1]) if static is None else Index(static)
            for static, loop in zip(op.static_loop_ranges, op.loop_extents, strict=True)
        ]
        shape = _Lanes.checked(extents, sizes, op.operands)
        self._is_single = [extent == 1 and n == 1 for extent, n in zip(extents, shape, strict=True)]
        self._places = list(map(self._place, op.operands, op.indexing_maps))
        self._reductions = {number: self._reduction(number) for number in op.destination_indices}
        self._check_body()
        self._lanes = _Lanes(self._r, extents, shape)
        self._values: dict[Value, Value] = {}  # a scalar stands for the same number in each lane

    def _place(self, array: Value, map_: AffineMap) -> _Place:
        counters = [Variable("lane") for _ in self._loops]
        starts, along = [], dict[int, int]()
        for dim, index in enumerate(evaluate_map(map_, list(map(Index.of, counters)))):
            used = [loop for loop in self._loops if counters[loop] in index.variables]
            moving = [loop for loop in used if not self._is_single[loop]]
            for loop in moving or [loop for loop in used if index == Index.of(counters[loop])]:
                if loop in along or len(moving) > 1 or index.coefficient(counters[loop]) != 1:
                    raise Refusal("a subscript has a stride, or several loops; tile those by 1")
                along[loop] = dim
            starts.append(index.substitute(dict.fromkeys(counters, Index(0))))
        return array, starts, along

    def _reduction(self, number: int) -> tuple[str, Operation] | None:
        """The kind and the op by which an output gathers the loops that it lacks."""
        op, lacking = self._op, [n for n in self._loops if n not in self._places[number][2]]
        old, new = op.body.arguments[number], op.body.terminator.operands[number - op.num_inputs]
        step = new.defining_op
        if (
            lacking
            and step is not None
            and old.has_one_use
            and new.has_one_use
            and old in step.operands
        ):
            for kind in vector.CombiningKindAttr.cases:
                if vector.combiner_of(kind, old.type) is type(step):
                    return kind, step
        if all(self._is_single[loop] for loop in lacking):
            return None
        raise Refusal("it reduces by something other than one known operator")

    def _check_body(self) -> None:
        varying = set[Value](self._op.body.arguments)
        for op in self._op.body.ops[:-1]:
            if op.regions or not isinstance(op, NoEffect):
                raise Refusal(f"'{op.name}' in its body has effects or regions")
            if isinstance(op, linalg.IndexOp) or not varying.isdisjoint(op.operands):
                kinds = Elementwise, linalg.IndexOp, affine.ApplyOp
                if not isinstance(op, kinds) or not all(map(_is_lane, op.result_types)):
                    raise Refusal(f"'{op.name}' in its body has no form on vectors")
                varying.update(op.results)

    def run(self) -> None:
        op, r = self._op, self._r
        for apply in op.find(affine.ApplyOp):
            inside = Rewriter.before(apply)
            inside.replace(apply, affine.expand_map(inside, apply.map, apply.operands))
        for number, (argument, place) in enumerate(
            zip(op.body.arguments, self._places, strict=True)
        ):
            if argument.users and not self._reductions.get(number):
                is_array = isinstance(place[0].type, ShapedType)
                self._values[argument] = (
                    self._lanes.read(place, self._loops) if is_array else place[0]
                )
        steps = [reduction[1] for reduction in self._reductions.values() if reduction]
        for nested in op.body.ops[:-1]:
            if nested not in steps:
                self._values.update(zip(nested.results, self._computed(nested), strict=True))
        r.replace(op, [result for n in op.destination_indices for result in self._written(n)])

    def _everywhere(self, value: Value) -> Value:
        type_ = self._lanes.vector_type(self._loops, value.type)
        return converted(self._r, vector.BroadcastOp, self._values.get(value, value), type_)

    def _computed(self, op: Operation) -> Sequence[Value]:
        r, lanes = self._r, self._lanes
        if isinstance(op, linalg.IndexOp):
            steps = r.value(vector.StepOp(lanes.vector_type([op.dim], INDEX)))
            return [spread(r, steps, [op.dim], lanes.vector_type(self._loops, INDEX))]
        if all(self._values.get(value, value).type is value.type for value in op.operands):
            return r.clone(op, dict(self._values)).results
        operands = list(map(self._everywhere, op.operands))
        if isinstance(op, arith.Division) and (mask := lanes.mask(self._loops)):
            one = arith.constant(r, operands[1].type, 1)  # an idle lane must not trap
            operands[1] = r.value(arith.SelectOp(mask, operands[1], one))
        types = [lanes.vector_type(self._loops, type_) for type_ in op.result_types]
        return r.insert(op.recreate(operands, types)).results

    def _written(self, number: int) -> Sequence[Value]:
        op, r, lanes, place = self._op, self._r, self._lanes, self._places[number]
        kept, yielded = sorted(place[2]), op.body.terminator.operands[number - op.num_inputs]
        if reduction := self._reductions[number]:
            kind, step = reduction
            (term,) = (value for value in step.operands if value is not op.body.arguments[number])
            terms, gone = self._everywhere(term), [n for n in self._loops if n not in kept]
            if any(lanes.extents[loop] != lanes.shape[loop] for loop in gone):
                terms = neutral_outside(r, lanes.mask(self._loops) or terms, terms, kind)
            value = r.value(vector.MultiDimReductionOp(kind, terms, lanes.read(place, kept), gone))
        elif kept:
            type_ = lanes.vector_type(kept, yielded.type)
            value = converted(r, vector.ShapeCastOp, self._everywhere(yielded), type_)
        else:
            value = r.value(vector.ExtractOp(self._everywhere(yielded), [0] * op.num_loops))
        return lanes.write(value, place, kept)
