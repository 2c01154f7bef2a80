"""The structured op that spells out its maps, its loops and its body."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.linalg.structured import (
    AFFINE_MAPS,
    PARALLEL,
    REDUCTION,
    StructuredOp,
    VariadicOp,
    empty_body,
    tensor_types,
)
from pyopt.ir import STRING_ATTR, AffineMap, Attr, EnumAttr, OptionalAttr, Value, array_of, enum_of

# MLIR caches a named op's maps in this attribute, and shows it in the generic form alone.
MEMOIZED_MAPS = "linalg.memoized_indexing_maps"


class IteratorTypeAttr(EnumAttr):
    mnemonic = "linalg.iterator_type"
    cases = (PARALLEL, REDUCTION)


class GenericOp(VariadicOp, name="linalg.generic"):
    """A loop nest with any indexing maps and any body."""

    stated_maps = Attr(AFFINE_MAPS, key="indexing_maps")
    stated_iterators = Attr(array_of(enum_of(IteratorTypeAttr)), key="iterator_types")
    doc = OptionalAttr(STRING_ATTR)
    library_call = OptionalAttr(STRING_ATTR)

    def __init__(
        self,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        indexing_maps: Iterable[AffineMap],
        iterator_types: Iterable[str],
    ) -> None:
        super().__init__(
            ins=inputs,
            outs=outputs,
            stated_maps=indexing_maps,
            stated_iterators=iterator_types,
            result_tensors=tensor_types(outputs),
            region=empty_body([*inputs, *outputs]),
        )

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        return self.stated_maps

    @property
    def iterator_types(self) -> Sequence[str]:
        return self.stated_iterators

    def inherit_attributes(self, op: StructuredOp) -> None:
        """Takes the location and the marks of the op that this one stands in for."""
        self.loc = op.loc
        self.attributes.update(op.discardable_attributes)
        self.attributes.pop(MEMOIZED_MAPS, None)
        if isinstance(op, GenericOp):
            self.doc, self.library_call = op.doc, op.library_call
