"""The ops that give another view of a buffer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pyopt.dialects.memref import layouts
from pyopt.dialects.reshapes import (
    CollapsingOp,
    ExpandingOp,
    Reassociation,
    output_shape_fields,
)
from pyopt.dialects.slices import Slice, SliceOp, static_part
from pyopt.ir import (
    ANY_MEMREF,
    I8,
    I32_ATTR,
    INDEX,
    INTEGER_OR_INDEX,
    MEMREF,
    MEMREF_OF_ANY_RANK,
    READ,
    AffineMap,
    Attr,
    ContainerType,
    Flow,
    ForwardsValues,
    MemRefType,
    Mixed,
    Operand,
    Operands,
    Operation,
    Pure,
    Result,
    Results,
    SameOperandsAndResultType,
    StridedLayout,
    Type,
    TypeConstraint,
    Value,
    ViewLike,
    instance_of,
)

STRIDED = TypeConstraint(
    "strided memref", lambda t: isinstance(t, MemRefType) and t.strided_layout is not None
)
_BYTES = TypeConstraint(
    "1D memref of i8", lambda t: isinstance(t, MemRefType) and t.rank == 1 and t.element is I8
)
_SHAPE = TypeConstraint(
    "1D memref of signless integer or index values",
    lambda t: isinstance(t, MemRefType) and t.rank == 1 and INTEGER_OR_INDEX.accepts(t.element),
)


class _SourceView(ViewLike):
    source = Operand(MEMREF_OF_ANY_RANK)


def _check_same_memory_space(op: Operation) -> None:
    source, result = op.operands[0].type, op.result.type
    assert isinstance(source, ANY_MEMREF) and isinstance(result, ANY_MEMREF)
    if source.memory_space is not result.memory_space:
        raise op.error(f"different memory spaces specified for '{source}' and '{result}'")


def _check_same_element(op: Operation) -> None:
    source, result = op.operands[0].type, op.result.type
    assert isinstance(source, ANY_MEMREF) and isinstance(result, ANY_MEMREF)
    if source.element is not result.element:
        raise op.error(f"different element types specified for '{source}' and '{result}'")


def _check_identity_layouts(op: Operation) -> None:
    for what, type_ in (("source", op.operands[0].type), ("result", op.result.type)):
        if isinstance(type_, MemRefType) and not layouts.has_identity_layout(type_):
            raise op.error(f"{what} type '{type_}' should have the identity layout")


class _Cast(_SourceView, Pure):
    dest = Result(MEMREF_OF_ANY_RANK)

    def __init__(self, source: Value, type_: Type) -> None:
        super().__init__(source=source, dest=type_)

    def check_compatible(self, is_compatible: bool) -> None:
        if not is_compatible:
            raise self.error(
                f"operand type '{self.source.type}' and result type '{self.dest.type}' "
                "are cast incompatible"
            )


class CastOp(_Cast, name="memref.cast"):
    """The same view under a type that says more or less about it."""

    def verify(self) -> None:
        self.check_compatible(layouts.are_cast_compatible(self.source.type, self.dest.type))


class MemorySpaceCastOp(_Cast, name="memref.memory_space_cast"):
    """The same view in another memory space."""

    def verify(self) -> None:
        source, dest = (
            value.type_as(ContainerType).replace(memory_space=None)
            for value in (self.source, self.dest)
        )
        self.check_compatible(source is dest)


class AssumeAlignmentOp(ViewLike, Pure, SameOperandsAndResultType, name="memref.assume_alignment"):
    """The same view, with the promise that its first element is aligned."""

    memref = Operand(MEMREF)
    alignment = Attr(I32_ATTR)
    result = Result(MEMREF)

    def __init__(self, memref: Value, alignment: int) -> None:
        super().__init__(memref=memref, alignment=alignment, result=memref.type)

    def verify(self) -> None:
        if self.alignment <= 0 or self.alignment.bit_count() != 1:
            raise self.error("alignment must be power of 2")


class DistinctObjectsOp(ForwardsValues, Pure, name="memref.distinct_objects"):
    """The same views, with the promise that accesses through them never overlap."""

    inputs = Operands(MEMREF)
    outputs = Results(MEMREF)

    def __init__(self, inputs: Sequence[Value]) -> None:
        super().__init__(inputs=inputs, outputs=[value.type for value in inputs])

    def flows(self) -> Iterator[Flow]:
        return zip(self.inputs, self.outputs, strict=True)

    def verify(self) -> None:
        if self.operand_types != self.result_types:
            raise self.error("operand types and result types must match")
        if not self.inputs:
            raise self.error("expected at least one operand")


class SubViewOp(SliceOp, _SourceView, Pure, name="memref.subview"):
    """A strided part of a memref, perhaps without some dimensions of size 1."""

    source = Operand(STRIDED)
    result = Result(MEMREF)

    def __init__(
        self,
        source: Value,
        offsets: Sequence[Mixed],
        sizes: Sequence[Mixed],
        strides: Sequence[Mixed] | None = None,
        dropped: Sequence[int] = (),
    ) -> None:
        slice_ = Slice(offsets, sizes, [1] * len(sizes) if strides is None else strides)
        type_ = layouts.subview_type(source.type_as(MemRefType), slice_, dropped)
        super().__init__(source=source, result=type_, **slice_.fields)

    @property
    def unreduced_type(self) -> MemRefType:
        return layouts.subview_type(self.source.type_as(MemRefType), self.slice)

    @property
    def dropped_dims(self) -> tuple[int, ...]:
        """The dimensions of the source that the result lacks."""
        dropped = layouts.dropped_view_dims(self.unreduced_type, self.result.type_as(MemRefType))
        assert dropped is not None
        return dropped

    def verify(self) -> None:
        expected, result = self.unreduced_type, self.result.type_as(MemRefType)
        _check_same_memory_space(self)
        self.check_rank_reduction(result)
        if (
            layouts.dropped_view_dims(expected, result) is None
            or layouts.strides_of(expected).offset != layouts.strides_of(result).offset
        ):
            raise self.error(
                f"expected result type to be '{expected}' or a rank-reduced version. "
                "(mismatch of result layout)"
            )
        self.check_in_bounds()


class ReinterpretCastOp(SliceOp, _SourceView, Pure, name="memref.reinterpret_cast"):
    """A view with the given sizes and strides, at an offset from the base of the buffer."""

    result = Result(STRIDED)

    def __init__(
        self,
        source: Value,
        offset: Mixed,
        sizes: Sequence[Mixed],
        strides: Sequence[Mixed],
        type_: Type | None = None,
    ) -> None:
        if type_ is None:
            assert isinstance(source.type, ANY_MEMREF)
            layout = StridedLayout(static_part(strides), *static_part([offset]))
            space = source.type.memory_space
            type_ = MemRefType(static_part(sizes), source.type.element, layout, space)
        super().__init__(source=source, result=type_, **Slice([offset], sizes, strides).fields)

    @property
    def sliced_type(self) -> MemRefType:
        return self.result.type_as(MemRefType)

    @property
    def num_offsets(self) -> int:
        return 1

    def verify(self) -> None:
        _check_same_memory_space(self)
        _check_same_element(self)
        layout = layouts.strides_of(self.sliced_type)
        for what, in_type, stated in (
            ("size", self.sliced_type.shape, self.static_sizes),
            ("offset", (layout.offset,), self.static_offsets),
            ("stride", layout.strides, self.static_strides),
        ):
            for found, expected in zip(in_type, stated, strict=True):
                if found not in (None, expected):
                    raise self.error(
                        f"expected result type with {what} = "
                        f"{'dynamic' if expected is None else expected} instead of {found}"
                    )


class ExpandShapeOp(ExpandingOp, ViewLike, name="memref.expand_shape"):
    """A view in which dimensions are split."""

    src = Operand(STRIDED)
    result = Result(STRIDED)

    def __init__(self, src: Value, reassociation: Reassociation, sizes: Sequence[Mixed]) -> None:
        type_ = layouts.expanded_type(src.type_as(MemRefType), reassociation, static_part(sizes))
        super().__init__(
            src=src, reassociation=reassociation, result=type_, **output_shape_fields(sizes)
        )

    def verify(self) -> None:
        source, result = self.src.type_as(MemRefType), self.result.type_as(MemRefType)
        expected = layouts.expanded_type(source, self.reassociation, result.shape)
        if expected is not result:
            raise self.error(f"expected expanded type to be '{expected}' but found '{result}'")


class CollapseShapeOp(CollapsingOp, ViewLike, name="memref.collapse_shape"):
    """A view in which contiguous dimensions are merged."""

    src = Operand(STRIDED)
    result = Result(STRIDED)

    def __init__(self, src: Value, reassociation: Reassociation) -> None:
        type_ = layouts.collapsed_type(src.type_as(MemRefType), reassociation)
        assert type_ is not None, f"{src.type} is not contiguous"
        super().__init__(src=src, reassociation=reassociation, result=type_)

    def verify(self) -> None:
        expected = layouts.collapsed_type(self.src.type_as(MemRefType), self.reassociation)
        if expected is None:
            raise self.error("invalid source layout map or collapsing non-contiguous dims")
        if expected is not self.result.type:
            raise self.error(
                f"expected collapsed type to be '{expected}' but found '{self.result.type}'"
            )


class TransposeOp(_SourceView, Pure, name="memref.transpose"):
    """A view with the dimensions in another order."""

    source = Operand(STRIDED)
    permutation = Attr(instance_of(AffineMap))
    result = Result(STRIDED)

    def __init__(self, source: Value, order: Sequence[int]) -> None:
        super().__init__(
            source=source,
            permutation=AffineMap.projection(len(order), order),
            result=layouts.transposed_type(source.type_as(MemRefType), order),
        )

    @property
    def order(self) -> tuple[int, ...]:
        """For each dimension of the result, that of the source."""
        return self.permutation.dim_positions or ()

    def verify(self) -> None:
        source, result = self.source.type_as(MemRefType), self.result.type_as(MemRefType)
        if not len(self.order) == len(self.permutation.results) == self.permutation.num_dims:
            raise self.error("expected a permutation map")
        if len(self.order) != source.rank:
            raise self.error("expected a permutation map of same rank as the input")
        expected = layouts.transposed_type(source, self.order)
        if result.replace(layout=result.strided_layout) is not expected:
            raise self.error(
                f"result type '{result}' is not equivalent to the canonical transposed "
                f"input type '{expected}'"
            )


class ViewOp(_SourceView, Pure, name="memref.view"):
    """Bytes seen as a contiguous memref of any element type."""

    source = Operand(_BYTES)
    byte_shift = Operand(INDEX)
    sizes = Operands(INDEX)
    result = Result(MEMREF)

    def __init__(
        self, source: Value, byte_shift: Value, type_: Type, sizes: Iterable[Value] = ()
    ) -> None:
        super().__init__(source=source, byte_shift=byte_shift, sizes=sizes, result=type_)

    def verify(self) -> None:
        _check_identity_layouts(self)
        _check_same_memory_space(self)
        if len(self.sizes) != len(self.result.type_as(MemRefType).dynamic_dims):
            raise self.error(f"incorrect number of size operands for type '{self.result.type}'")


class ReshapeOp(_SourceView, name="memref.reshape"):
    """A contiguous memref under a shape that is read from memory."""

    shape = Operand(_SHAPE, READ)
    result = Result(MEMREF_OF_ANY_RANK)

    def __init__(self, source: Value, shape: Value, type_: Type) -> None:
        super().__init__(source=source, shape=shape, result=type_)

    def verify(self) -> None:
        _check_same_element(self)
        _check_identity_layouts(self)
        result, (length,) = self.result.type, self.shape.type_as(MemRefType).shape
        if isinstance(result, MemRefType) and length != result.rank:
            raise self.error("length of shape operand differs from the result's memref rank")
