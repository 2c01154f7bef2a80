"""`vector.mask`, which switches off some lanes of the op inside it."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.dialects.vector.arithmetic import (
    ContractionOp,
    MultiDimReductionOp,
    OuterProductOp,
    ReductionOp,
)
from pyopt.dialects.vector.base import MASK, dims_of, vector_of
from pyopt.dialects.vector.memory import GatherOp
from pyopt.dialects.vector.transfers import TransferOp, transfer_mask_type
from pyopt.ir import (
    I1,
    NestedRegion,
    Operand,
    Operands,
    Operation,
    OptionalOperand,
    Pure,
    RecursiveEffects,
    Results,
    ReturnLike,
    Type,
    Value,
)
from pyopt.ir.declarations.structured import check_types, expect_terminator


class YieldOp(ReturnLike, Pure, name="vector.yield"):
    """Gives the results of `vector.mask`."""

    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)


class MaskOp(RecursiveEffects, name="vector.mask"):
    """Runs one op on the lanes where a mask is true; without an op, selects."""

    mask = Operand(MASK)
    passthru = OptionalOperand()
    outputs = Results()
    region = NestedRegion("one")

    @property
    def masked_op(self) -> Operation | None:
        return self.region.entry.terminator.prev

    def verify(self) -> None:
        end, masked = expect_terminator(self, self.region.entry, YieldOp), self.masked_op
        if self.region.entry.arguments or len(self.region.entry.ops) > 2:
            raise self.error("expects only one operation to mask, and no block arguments")
        check_types(self, "yielded values", end.operands, "results", self.result_types)
        if masked is None:
            if self.passthru is not None and self.result_types != (self.passthru.type,):
                raise self.error("expects passthru type to match result type")
            return
        if (expected := _mask_type(masked)) is None:
            raise self.error("expects a MaskableOpInterface within the mask region")
        if end.operands != masked.results:
            raise self.error("expects all the results of the masked op to be yielded, in order")
        if self.mask.type is not expected:
            raise self.error(f"expects a '{expected}' mask for the maskable operation")
        if self.passthru is not None:
            raise self.error("doesn't expect a passthru argument for this maskable operation")


def _mask_type(op: Operation) -> Type | None:
    match op:
        case TransferOp():
            return transfer_mask_type(op.vector_type, op.permutation_map)
        case ReductionOp() | MultiDimReductionOp():
            return vector_of(dims_of(op.operands[0].type), I1)
        case GatherOp() | OuterProductOp():
            return vector_of(dims_of(op.result.type), I1)
        case ContractionOp():
            factors = zip(op.iterators, (op.lhs, op.rhs), strict=False)
            dims = {
                it: d for its, v in factors for it, d in zip(its, dims_of(v.type), strict=False)
            }
            return vector_of([dims[iterator] for iterator in sorted(dims)], I1)
    return None
