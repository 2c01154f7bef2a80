"""Properties that an op gains by naming them as base classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pyopt.ir.attributes.base import Attribute
from pyopt.ir.attributes.builtin import IntegerAttr
from pyopt.ir.attributes.elements import splat_scalar
from pyopt.ir.attributes.shaped import (
    ANY_TENSOR,
    ShapedType,
    VectorType,
    shapes_are_compatible,
)
from pyopt.ir.graph import Effect, Operation, Value


class NoEffect(Operation):
    """Touches no memory, so it may be erased or merged; but it may trap, as a division does."""

    def effects(self) -> Sequence[Effect]:
        return ()

    @property
    def is_speculatable(self) -> bool:
        """Whether it is safe to run where the program would not have run it."""
        return False


class Pure(NoEffect):
    """Touches no memory and is defined for all operands."""

    @property
    def is_speculatable(self) -> bool:
        return True


class RecursiveEffects(Operation):
    """Has the effects of the ops in its regions, besides any that its operands declare."""

    def effects(self) -> Sequence[Effect]:
        return super().effects() if self.schema.effectful else ()

    @property
    def is_speculatable(self) -> bool:
        """Whether it is safe to run where the program would not have, if all nested ops are."""
        return False


class ConstantLike(Pure):
    """Its one result is its `value` attribute."""


class Commutative(Operation):
    """The order of its two operands does not matter."""


class Terminator(Operation):
    """Ends a block."""


class NoTerminator(Operation):
    """Its blocks need no terminator."""


class GraphRegions(Operation):
    """In its regions a value may be used before its definition."""


class IsolatedFromAbove(Operation):
    """Its regions use no value from outside."""


class AffineScope(Operation):
    """The values defined directly in its regions are valid affine symbols."""


class AllocationScope(Operation):
    """Stack allocations inside it end when control leaves its region."""


class HasParent(Operation):
    """Stands only directly inside one of the ops named in `parents`."""

    parents: ClassVar[tuple[str, ...]]

    def verify(self) -> None:
        parent = self.parent_op
        if parent is None or parent.name not in self.parents:
            one_of = "to be one of " if len(self.parents) > 1 else ""
            raise self.error(f"expects parent op {one_of}'{', '.join(self.parents)}'")


class SameOperandsAndResultType(Operation):
    def verify_signature(self) -> None:
        if len({value.type for value in (*self.operands, *self.results)}) > 1:
            raise self.error("requires the same type for all operands and results")


class Elementwise(Operation):
    """On vectors and tensors it acts on each element alone; scalar operands are broadcast."""

    def verify_signature(self) -> None:
        types = {value.type for value in (*self.operands, *self.results)}
        containers = [t for t in types if isinstance(t, (VectorType, *ANY_TENSOR))]
        if len(types) == 1 or not containers:
            return
        if not all(t in containers for t in self.result_types):
            raise self.error("if an operand is non-scalar, then all results must be non-scalar")
        if not any(t in containers for t in self.operand_types):
            raise self.error("if a result is non-scalar, then at least one operand must be too")
        shapes = [t.shape for t in containers if isinstance(t, ShapedType)]
        kinds = {t.scalable_dims if isinstance(t, VectorType) else None for t in containers}
        if len(kinds) > 1 or not all(shapes_are_compatible(a, b) for a in shapes for b in shapes):
            raise self.error(
                "all non-scalar operands/results must have the same shape and base type"
            )


def constant_value(value: Value) -> Attribute | None:
    op = value.defining_op
    return op.attributes["value"] if isinstance(op, ConstantLike) else None


def constant_int(value: Value | int) -> int | None:
    """The value of an integer or index constant, scalar or splat. An int is its own."""
    if isinstance(value, int):
        return value
    scalar = splat_scalar(constant_value(value))
    return scalar.value if isinstance(scalar, IntegerAttr) else None
