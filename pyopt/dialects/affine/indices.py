"""The affine ops that compute indices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.affine.validity import (
    IndexComputation,
    affine_scope,
    check_operand_count,
    is_valid_dim,
    is_valid_symbol,
)
from pyopt.ir import (
    FALSE,
    INDEX,
    STATIC_INDICES,
    TRUE,
    UNIT,
    AffineMap,
    Attr,
    AttrKind,
    Mixed,
    Operand,
    Operands,
    Operation,
    Pure,
    Result,
    Results,
    Value,
    instance_of,
    join_mixed,
    split_mixed,
)

AFFINE_MAP = instance_of(AffineMap)
# A flag that the generic form spells `= false` when it is not set.
_UNIT_PROPERTY: AttrKind[bool] = AttrKind(
    "unit or bool attribute",
    lambda a: a in (UNIT, TRUE, FALSE),
    lambda a: a is not FALSE,
    lambda is_set: UNIT if is_set else FALSE,
)


class MapOp(Pure):
    """Computes one index from the results of a map."""

    map = Attr(AFFINE_MAP)
    map_operands = Operands(INDEX)
    result = Result(INDEX)

    def __init__(self, map_: AffineMap, operands: Iterable[Value] = ()) -> None:
        super().__init__(map=map_, map_operands=operands, result=INDEX)

    def verify(self) -> None:
        check_operand_count(self, self.map, self.operands)
        if not self.map.results:
            raise self.error("affine map expect at least one result")


class ApplyOp(MapOp, IndexComputation, name="affine.apply"):
    """The value of an affine expression."""

    def verify(self) -> None:
        if len(self.map.results) != 1:
            raise self.error("mapping must produce one value")
        symbols = self.operands[self.map.num_dims :]
        scope = affine_scope(self) if symbols else None
        for value in symbols:
            if not is_valid_symbol(value, scope) and is_valid_dim(value, scope):
                error = self.error("dimensional operand cannot be used as a symbol")
                raise error.with_note(value.loc, "operand defined here")


class MinOp(MapOp, name="affine.min"):
    """The least of several affine expressions."""


class MaxOp(MapOp, name="affine.max"):
    """The greatest of several affine expressions."""


class HasBasis(Operation):
    """Converts between one index and its digits in a mixed radix, most significant first.

    The radix of the first digit may be left out; if given, it is only a promise.
    """

    static_basis = Attr(STATIC_INDICES)

    @property
    def basis(self) -> list[Mixed]:
        dynamic = self.operands[len(self.operands) - self.static_basis.count(None) :]
        return join_mixed(self.static_basis, dynamic)

    @property
    def digits(self) -> Sequence[Value]:
        raise NotImplementedError

    @property
    def has_outer_bound(self) -> bool:
        return len(self.static_basis) == len(self.digits)

    @property
    def effective_basis(self) -> list[Mixed]:
        """The radices of all digits but the first."""
        return self.basis[1:] if self.has_outer_bound else self.basis

    @property
    def padded_basis(self) -> list[Mixed | None]:
        """The radix of each digit, with None for a first that is left out."""
        return [*self.basis] if self.has_outer_bound else [None, *self.basis]

    def check_basis(self, dynamic: Sequence[Value]) -> None:
        if len(self.digits) - len(self.static_basis) not in (0, 1):
            raise self.error("should have an index for each basis element, and up to one extra")
        if self.static_basis.count(None) != len(dynamic):
            raise self.error("mismatch between dynamic and static basis")


class DelinearizeIndexOp(HasBasis, IndexComputation, name="affine.delinearize_index"):
    """Splits a linear index into one index for each dimension of a row-major shape."""

    linear_index = Operand(INDEX)
    dynamic_basis = Operands(INDEX)
    multi_index = Results(INDEX)

    def __init__(
        self, linear_index: Value, basis: Iterable[Mixed], has_outer_bound: bool = True
    ) -> None:
        static, dynamic = split_mixed(basis)
        super().__init__(
            linear_index=linear_index,
            static_basis=static,
            dynamic_basis=dynamic,
            multi_index=[INDEX] * (len(static) + (not has_outer_bound)),
        )

    @property
    def digits(self) -> Sequence[Value]:
        return self.results

    def verify(self) -> None:
        self.check_basis(self.dynamic_basis)
        if any(size is not None and size <= 0 for size in self.static_basis):
            raise self.error("no basis element may be statically non-positive")


class LinearizeIndexOp(HasBasis, IndexComputation, name="affine.linearize_index"):
    """Joins indices into a row-major linear one; `disjoint` promises that each is in bounds."""

    multi_index = Operands(INDEX)
    dynamic_basis = Operands(INDEX)
    disjoint = Attr(_UNIT_PROPERTY, default=False)
    linear_index = Result(INDEX)

    def __init__(
        self, multi_index: Iterable[Value], basis: Iterable[Mixed], disjoint: bool = False
    ) -> None:
        static, dynamic = split_mixed(basis)
        super().__init__(
            multi_index=multi_index,
            static_basis=static,
            dynamic_basis=dynamic,
            disjoint=disjoint,
            linear_index=INDEX,
        )

    @property
    def digits(self) -> Sequence[Value]:
        return self.multi_index

    def verify(self) -> None:
        self.check_basis(self.dynamic_basis)
