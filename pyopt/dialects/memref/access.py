"""The ops that read and write the elements of a memref."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects import arith
from pyopt.dialects.prefetching import Prefetching
from pyopt.ir import (
    ALIGNMENT,
    BOOL_ATTR,
    FLOAT,
    INDEX,
    INTEGER,
    MEMREF,
    MEMREF_OF_ANY_RANK,
    READ,
    WRITE,
    AffineMap,
    Attr,
    Block,
    HasParent,
    IndexedAccess,
    LoadLike,
    MemRefType,
    NestedRegion,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Overwrites,
    Pure,
    Region,
    Result,
    ReturnLike,
    StoreLike,
    TypeConstraint,
    Value,
    element_type,
    has_no_effect,
    shapes_are_compatible,
)

_NUMBER = TypeConstraint(
    "signless integer or floating-point", lambda t: INTEGER.accepts(t) or FLOAT.accepts(t)
)


class ElementAccessOp(IndexedAccess):
    """Has a `memref` and one of `indices` for each of its dimensions."""

    memref: Operand
    indices: Operands

    @property
    def accessed_memref(self) -> Value:
        return self.memref

    @property
    def access(self) -> tuple[AffineMap, Sequence[Value]]:
        return AffineMap.identity(len(self.indices)), self.indices

    def verify_signature(self) -> None:
        rank = self.memref.type_as(MemRefType).rank
        if (count := len(self.indices)) != rank:
            kind = self.name.partition(".")[2]
            raise self.error(
                f"incorrect number of indices for {kind}, expected {rank} but got {count}"
            )

    def check_element(self, what: str, value: Value) -> None:
        if value.type is not element_type(self.memref.type):
            raise self.error(f"failed to verify that {what} type matches element type of 'memref'")


class _Hinted(Operation):
    nontemporal = Attr(BOOL_ATTR, default=False, stored=False)
    alignment = OptionalAttr(ALIGNMENT)


class LoadOp(ElementAccessOp, LoadLike, _Hinted, name="memref.load"):
    """Reads an element."""

    memref = Operand(MEMREF, READ)
    indices = Operands(INDEX)
    result = Result()

    def __init__(self, memref: Value, indices: Iterable[Value] = ()) -> None:
        super().__init__(memref=memref, indices=indices, result=element_type(memref.type))

    def verify_signature(self) -> None:
        self.check_element("result", self.result)


class StoreOp(ElementAccessOp, StoreLike, _Hinted, name="memref.store"):
    """Writes an element."""

    value = Operand()
    memref = Operand(MEMREF, WRITE)
    indices = Operands(INDEX)

    def __init__(self, value: Value, memref: Value, indices: Iterable[Value] = ()) -> None:
        super().__init__(value=value, memref=memref, indices=indices)

    def verify_signature(self) -> None:
        self.check_element("value", self.value)


class AtomicRMWOp(ElementAccessOp, name="memref.atomic_rmw"):
    """Combines a value into an element atomically, and gives the old element."""

    kind = Attr(arith.RMW_KIND)
    value = Operand(_NUMBER)
    memref = Operand(MEMREF, READ, WRITE)
    indices = Operands(INDEX)
    result = Result(_NUMBER)

    def __init__(self, kind: str, value: Value, memref: Value, indices: Iterable[Value]) -> None:
        super().__init__(kind=kind, value=value, memref=memref, indices=indices, result=value.type)

    def verify(self) -> None:
        self.check_element("value", self.value)
        self.check_element("result", self.result)
        takes_floats = self.kind.endswith("f")
        if self.kind != "assign" and takes_floats != FLOAT.accepts(self.value.type):
            expected = "a floating-point" if takes_floats else "an integer"
            raise self.error(f"with kind '{self.kind}' expects {expected} type")


class GenericAtomicRMWOp(ElementAccessOp, name="memref.generic_atomic_rmw"):
    """Atomically replaces an element with what its body computes from it."""

    memref = Operand(MEMREF, READ, WRITE)
    indices = Operands(INDEX)
    result = Result(_NUMBER)
    atomic_body = NestedRegion("one")

    def __init__(self, memref: Value, indices: Iterable[Value]) -> None:
        element = element_type(memref.type)
        body = Region(Block([element]))
        super().__init__(memref=memref, indices=indices, result=element, atomic_body=body)

    @property
    def body(self) -> Block:
        return self.atomic_body.entry

    def verify(self) -> None:
        self.check_element("result", self.result)
        if self.body.argument_types != self.result_types:
            raise self.error("expected a single block argument of the result type")
        if not isinstance(self.body.terminator, AtomicYieldOp):
            raise self.error("expects regions to end with 'memref.atomic_yield'")
        for op in self.atomic_body.walk():
            if not has_no_effect(op):
                raise op.error(
                    "has side effects, which the body of 'memref.generic_atomic_rmw' may not"
                )


class AtomicYieldOp(ReturnLike, Pure, HasParent, name="memref.atomic_yield"):
    """Ends a `generic_atomic_rmw` with the new element."""

    parents = ("memref.generic_atomic_rmw",)
    value = Operand()

    def __init__(self, value: Value) -> None:
        super().__init__(value=value)

    def verify(self) -> None:
        assert self.parent_op is not None
        if self.value.type is not (expected := self.parent_op.result.type):
            raise self.error(
                f"types mismatch between yield op: '{self.value.type}' and its parent: '{expected}'"
            )


class PrefetchOp(Prefetching, ElementAccessOp, name="memref.prefetch"):
    """Asks the cache for an element."""

    # It changes nothing, but an op that only read would be erased as dead.
    memref = Operand(MEMREF, READ, WRITE)
    indices = Operands(INDEX)

    def __init__(
        self,
        memref: Value,
        indices: Iterable[Value],
        is_write: bool = False,
        locality_hint: int = 3,
        is_data_cache: bool = True,
    ) -> None:
        super().__init__(
            memref=memref,
            indices=indices,
            is_write=is_write,
            locality_hint=locality_hint,
            is_data_cache=is_data_cache,
        )


class CopyOp(Overwrites, name="memref.copy"):
    """Copies every element between memrefs of one shape, whatever their layouts."""

    source = Operand(MEMREF_OF_ANY_RANK, READ)
    target = Operand(MEMREF_OF_ANY_RANK, WRITE)

    def __init__(self, source: Value, target: Value) -> None:
        super().__init__(source=source, target=target)

    @property
    def overwritten(self) -> Sequence[Value]:
        return [self.target]

    def verify_signature(self) -> None:
        source, target = self.operand_types
        if element_type(source) is not element_type(target):
            raise self.error("requires the same element type for all operands")
        shapes = [type_.shape for type_ in (source, target) if isinstance(type_, MemRefType)]
        if shapes and not shapes_are_compatible(shapes[0], shapes[-1]):
            raise self.error("requires the same shape for all operands")
