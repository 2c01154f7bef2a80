"""The affine ops that access memory."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.affine.indices import AFFINE_MAP
from pyopt.dialects.affine.validity import check_dims_and_symbols
from pyopt.dialects.prefetching import Prefetching
from pyopt.ir import (
    INDEX,
    MEMREF,
    READ,
    WRITE,
    AffineMap,
    Attr,
    IndexedAccess,
    LoadLike,
    MemRefType,
    Operand,
    Operands,
    Result,
    StoreLike,
    Type,
    TypeConstraint,
    Value,
    VectorType,
    element_type,
)

_VECTOR = TypeConstraint(
    "vector of rank 1 or more", lambda t: isinstance(t, VectorType) and t.rank > 0
)


class AffineAccess(IndexedAccess):
    """Its position is `map` applied to `indices`. Constructors take the identity by default."""

    memref: Operand
    indices: Operands
    map = Attr(AFFINE_MAP)

    def __init__(
        self, memref: Value, indices: Sequence[Value], map_: AffineMap | None, **fields: object
    ) -> None:
        map_ = map_ or AffineMap.identity(len(indices))
        super().__init__(memref=memref, indices=indices, map=map_, successors=(), **fields)

    @property
    def accessed_memref(self) -> Value:
        return self.memref

    @property
    def access(self) -> tuple[AffineMap, Sequence[Value]]:
        return self.map, self.indices

    def check_element(self, type_: Type) -> None:
        if type_ is not (element := element_type(self.memref.type)):
            raise self.error(f"accesses '{type_}' in a memref of '{element}'")

    def verify(self) -> None:
        if len(self.map.results) != self.memref.type_as(MemRefType).rank:
            raise self.error("affine map num results must equal memref rank")
        check_dims_and_symbols(self, self.map, self.indices)


class LoadOp(AffineAccess, LoadLike, name="affine.load"):
    """Reads an element at an affine position."""

    memref = Operand(MEMREF, READ)
    indices = Operands(INDEX)
    result = Result()

    def __init__(
        self, memref: Value, indices: Sequence[Value] = (), map_: AffineMap | None = None
    ) -> None:
        super().__init__(memref, indices, map_, result=element_type(memref.type))

    def verify(self) -> None:
        self.check_element(self.result.type)


class _Store(AffineAccess, StoreLike):
    def __init__(
        self,
        value: Value,
        memref: Value,
        indices: Sequence[Value] = (),
        map_: AffineMap | None = None,
    ) -> None:
        super().__init__(memref, indices, map_, value=value)


class StoreOp(_Store, name="affine.store"):
    """Writes an element at an affine position."""

    value = Operand()
    memref = Operand(MEMREF, WRITE)
    indices = Operands(INDEX)

    def verify(self) -> None:
        self.check_element(self.value.type)


class VectorLoadOp(AffineAccess, LoadLike, name="affine.vector_load"):
    """Reads the vector that starts at an affine position."""

    memref = Operand(MEMREF, READ)
    indices = Operands(INDEX)
    result = Result(_VECTOR)

    def __init__(
        self,
        type_: VectorType,
        memref: Value,
        indices: Sequence[Value] = (),
        map_: AffineMap | None = None,
    ) -> None:
        super().__init__(memref, indices, map_, result=type_)

    def verify(self) -> None:
        self.check_element(element_type(self.result.type))


class VectorStoreOp(_Store, name="affine.vector_store"):
    """Writes a vector from an affine position on."""

    value = Operand(_VECTOR)
    memref = Operand(MEMREF, WRITE)
    indices = Operands(INDEX)

    def verify(self) -> None:
        self.check_element(element_type(self.value.type))


class PrefetchOp(Prefetching, AffineAccess, name="affine.prefetch"):
    """Hints that the element at an affine position is about to be used."""

    memref = Operand(MEMREF)
    indices = Operands(INDEX)

    def __init__(
        self,
        memref: Value,
        indices: Sequence[Value] = (),
        map_: AffineMap | None = None,
        is_write: bool = False,
        locality_hint: int = 3,
        is_data_cache: bool = True,
    ) -> None:
        super().__init__(
            memref,
            indices,
            map_,
            is_write=is_write,
            locality_hint=locality_hint,
            is_data_cache=is_data_cache,
        )
