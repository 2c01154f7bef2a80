"""Enzyme's atomic updates, which are `memref.atomic_rmw` with more attributes."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import (
    I32,
    INDEX,
    MEMREF,
    READ,
    WRITE,
    AffineMap,
    Attr,
    MemRefType,
    Operand,
    Operands,
    OptionalAttr,
    Result,
    instance_of,
    numbered_cases,
)

# By LLVM's numbers, of which 3 is not in use.
_ORDERINGS = "not_atomic unordered monotonic consume acquire release acq_rel seq_cst"


class AtomicUpdate(arith.HasFastMath):
    kind = Attr(arith.RMW_KIND)
    ordering = OptionalAttr(numbered_cases(*_ORDERINGS.split(), type_=I32))
    value = Operand()
    memref = Operand(MEMREF, READ, WRITE)
    indices = Operands(INDEX)
    result = Result()

    @property
    def position(self) -> AffineMap:
        return AffineMap.identity(len(self.indices))

    def verify(self) -> None:
        type_, position = self.memref.type_as(MemRefType), self.position
        if (position.num_inputs, len(position.results)) != (len(self.indices), type_.rank):
            raise self.error("expects a subscript for each dimension of the memref")
        if not self.value.type is self.result.type is type_.element:
            raise self.error("expects a value and a result of the memref's element type")
        numbers = arith.RMW_OPS[self.kind]
        if numbers and not numbers.schema.operands[0].constraint.accepts(type_.element):
            raise self.error(f"cannot update '{type_.element}' by '{self.kind}'")


class AtomicRMWOp(AtomicUpdate, name="enzyme.atomic_rmw"):
    """Combines a value into an element atomically, and gives the old element."""


class AffineAtomicRMWOp(AtomicUpdate, name="enzyme.affine_atomic_rmw"):
    """The same, at a position that an affine map gives."""

    map = Attr(instance_of(AffineMap))

    @property
    def position(self) -> AffineMap:
        return self.map
