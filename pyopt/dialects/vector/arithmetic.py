"""Products and reductions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pyopt.dialects import arith
from pyopt.dialects.vector.base import (
    FLOAT_VECTOR,
    NONZERO_RANK,
    check_result_type,
    check_same_element,
    dims_of,
    shape_of,
    type_of,
    vector_of,
    vector_or_scalar,
)
from pyopt.ir import (
    I64_ARRAY,
    VECTOR,
    AffineMap,
    Attr,
    EnumAttr,
    FloatType,
    IndexType,
    IntegerType,
    Operand,
    OptionalOperand,
    Pure,
    Result,
    Type,
    Value,
    VectorType,
    array_of,
    element_type,
    enum_of,
    instance_of,
)

_INTEGER_COMBINERS: dict[str, type[arith.SameTypeOp]] = {
    "add": arith.AddIOp,
    "mul": arith.MulIOp,
    "minui": arith.MinUIOp,
    "minsi": arith.MinSIOp,
    "maxui": arith.MaxUIOp,
    "maxsi": arith.MaxSIOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
}
_FLOAT_COMBINERS: dict[str, type[arith.SameTypeOp]] = {
    "add": arith.AddFOp,
    "mul": arith.MulFOp,
    "minnumf": arith.MinNumFOp,
    "maxnumf": arith.MaxNumFOp,
    "minimumf": arith.MinimumFOp,
    "maximumf": arith.MaximumFOp,
}


class CombiningKindAttr(EnumAttr):
    mnemonic = "vector.kind"
    cases = tuple(_INTEGER_COMBINERS | _FLOAT_COMBINERS)


class IteratorTypeAttr(EnumAttr):
    mnemonic = "vector.iterator_type"
    cases = ("parallel", "reduction")


def combiner_of(kind: str, type_: Type) -> type[arith.SameTypeOp] | None:
    """The arith op that a combining kind stands for on a scalar or vector type, if any."""
    scalar = type_.element if isinstance(type_, VectorType) else type_
    if isinstance(scalar, FloatType):
        return _FLOAT_COMBINERS.get(kind)
    return _INTEGER_COMBINERS.get(kind) if isinstance(scalar, IntegerType | IndexType) else None


class Combining(Pure):
    """Joins values by the operation that `kind` names."""

    kind = Attr(enum_of(CombiningKindAttr))

    @property
    def combiner(self) -> type[arith.SameTypeOp]:
        """The arith op for `kind`; an error if there is none for the result's type."""
        if (combiner := combiner_of(self.kind, self.result.type)) is None:
            raise self.error(
                f"unsupported reduction type '{self.result.type}' for kind '{self.kind}'"
            )
        return combiner

    def check_kind(self) -> None:
        _ = self.combiner


class FMAOp(arith.SameTypeOp, Pure, name="vector.fma"):
    """lhs * rhs + acc, element by element."""

    lhs = Operand(FLOAT_VECTOR)
    rhs = Operand(FLOAT_VECTOR)
    acc = Operand(FLOAT_VECTOR)
    result = Result(FLOAT_VECTOR)


class ReductionOp(Combining, arith.HasFastMath, name="vector.reduction"):
    """Combines the elements of a row, in order, starting from an accumulator if there is one."""

    vector = Operand(VECTOR)
    acc = OptionalOperand()
    result = Result()

    def __init__(
        self, kind: str, vector: Value, acc: Value | None = None, **attributes: Any
    ) -> None:
        super().__init__(
            kind=kind, vector=vector, acc=acc, result=element_type(vector.type), **attributes
        )

    def verify(self) -> None:
        source = type_of(self.vector)
        check_result_type(self, source.element)
        if self.acc is not None and self.acc.type is not source.element:
            raise self.error("failed to verify that dest and acc have the same type")
        if source.rank > 1:
            raise self.error(f"unsupported reduction rank: {source.rank}")
        self.check_kind()


class MultiDimReductionOp(Combining, name="vector.multi_reduction"):
    """Combines along some dimensions of a vector, into an accumulator that has the others."""

    source = Operand(NONZERO_RANK)
    acc = Operand()
    reduction_dims = Attr(I64_ARRAY)
    result = Result()

    def __init__(self, kind: str, source: Value, acc: Value, dims: Iterable[int]) -> None:
        super().__init__(kind=kind, source=source, acc=acc, reduction_dims=dims, result=acc.type)

    @property
    def kept_dims(self) -> list[int]:
        return [dim for dim in range(type_of(self.source).rank) if dim not in self.reduction_dims]

    def verify(self) -> None:
        dims = dims_of(self.source.type)
        if self.acc.type is not self.result.type:
            raise self.error("failed to verify that all of {dest, acc} have same type")
        kept = [dims[dim] for dim in self.kept_dims]
        check_result_type(self, vector_or_scalar(kept, element_type(self.source.type)))


class OuterProductOp(Combining, name="vector.outerproduct"):
    """Each element of a row times a second row or a scalar, combined into an accumulator."""

    lhs = Operand(NONZERO_RANK)
    rhs = Operand()
    acc = OptionalOperand(NONZERO_RANK)
    kind = Attr(enum_of(CombiningKindAttr), default="add")
    result = Result(NONZERO_RANK)

    def __init__(self, lhs: Value, rhs: Value, acc: Value | None = None, kind: str = "add") -> None:
        result = self.product_type(lhs.type, rhs.type)
        super().__init__(lhs=lhs, rhs=rhs, acc=acc, kind=kind, result=result)

    @staticmethod
    def product_type(lhs: Type, rhs: Type) -> VectorType:
        return vector_of(dims_of(lhs) + dims_of(rhs), element_type(lhs))

    def verify(self) -> None:
        check_same_element(self, self.lhs, self.rhs)
        for number, type_ in enumerate(self.operand_types[:2], 1):
            if isinstance(type_, VectorType) and type_.rank != 1:
                raise self.error(f"expected 1-d vector for operand #{number}")
        check_result_type(self, self.product_type(self.lhs.type, self.rhs.type))
        if [dim.is_scalable for dim in dims_of(self.result.type)] == [True, False]:
            raise self.error("expected either both or only #2 operand dim to be scalable")
        if self.acc is not None and self.acc.type is not self.result.type:
            raise self.error("expected operand #3 of same type as result type")
        self.check_kind()


class ContractionOp(Combining, name="vector.contract"):
    """Combines products of two vectors into an accumulator, as three indexing maps describe."""

    lhs = Operand(NONZERO_RANK)
    rhs = Operand(NONZERO_RANK)
    acc = Operand()
    indexing_maps = Attr(array_of(instance_of(AffineMap)))
    iterator_types = Attr(array_of(enum_of(IteratorTypeAttr)))
    kind = Attr(enum_of(CombiningKindAttr), default="add")
    result = Result()

    def __init__(
        self,
        lhs: Value,
        rhs: Value,
        acc: Value,
        indexing_maps: Iterable[AffineMap],
        iterator_types: Iterable[str],
        kind: str = "add",
    ) -> None:
        super().__init__(
            lhs=lhs,
            rhs=rhs,
            acc=acc,
            indexing_maps=indexing_maps,
            iterator_types=iterator_types,
            kind=kind,
            result=acc.type,
        )

    @property
    def iterators(self) -> list[tuple[int, ...]]:
        """For each operand, the iterator that runs along each of its dimensions."""
        return [map_.dim_positions or () for map_ in self.indexing_maps]

    @property
    def extents(self) -> dict[int, int]:
        """The number of steps of each iterator."""
        lhs, rhs, _ = self.iterators
        return dict(zip(rhs + lhs, shape_of(self.rhs) + shape_of(self.lhs), strict=True))

    def verify(self) -> None:
        factor = element_type(self.lhs.type)
        if factor is not element_type(self.rhs.type):
            raise self.error("failed to verify that lhs and rhs have same element type")
        if isinstance(factor, IntegerType) and factor.sign:
            raise self.error("only supports signless integer types")
        if self.acc.type is not self.result.type:
            raise self.error("invalid accumulator/result vector shape")
        self._check_maps()
        self._check_extents()
        self.check_kind()

    def _check_maps(self) -> None:
        if len(self.indexing_maps) != 3:
            raise self.error("expected an indexing map for each vector operand")
        count = len(self.iterator_types)
        for index, (map_, operand) in enumerate(
            zip(self.indexing_maps, self.operands, strict=True)
        ):
            expected, rank = f"expected indexing map {index} to", len(shape_of(operand))
            if map_.num_symbols:
                raise self.error(f"{expected} have no symbols")
            if map_.num_dims != count:
                raise self.error(f"{expected} have {count} number of inputs")
            if len(map_.results) != rank:
                raise self.error(f"{expected} have {rank} number of outputs")
            if map_.dim_positions is None:
                raise self.error(f"{expected} be a projected permutation of its inputs")

    def _check_extents(self) -> None:
        (lhs, rhs, acc), extents, kinds = self.iterators, self.extents, self.iterator_types
        contracted = [it for it in lhs if it in rhs and kinds[it] == "reduction"]
        if not contracted:
            raise self.error("expected at least one contracting dimension pair")
        if len(extents) != len(kinds):
            raise self.error("expected all dimensions to be either a LHS or a RHS dimension")
        if shape_of(self.rhs) != tuple(extents[it] for it in rhs):
            raise self.error("invalid contracting or batch dimension map")
        is_vector = len(contracted) < len(kinds)
        fits = shape_of(self.acc) == tuple(extents[it] for it in acc)
        if not fits or is_vector != isinstance(self.acc.type, VectorType):
            raise self.error("invalid accumulator/result vector shape")
