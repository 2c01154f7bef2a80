"""The base of the ops whose name implies their maps and their body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import new_class
from typing import ClassVar, Self

from pyopt.dialects.linalg.structured import (
    AFFINE_MAPS,
    VariadicOp,
    YieldOp,
    empty_body,
    tensor_types,
)
from pyopt.ir import (
    AffineMap,
    Attribute,
    Block,
    Builder,
    EnumAttr,
    Operation,
    OptionalAttr,
    Type,
    Value,
    enum_of,
)
from pyopt.ir.registry import DEFERRED_OPS


class TypeFnAttr(EnumAttr):
    mnemonic = "linalg.type_fn"
    cases = ("cast_signed", "cast_unsigned")


class NamedOp(VariadicOp):
    """It has one output, and fills its own body."""

    arity: ClassVar[int]

    def __init__(self, *operands: Value) -> None:
        """Takes the inputs and then the output."""
        *inputs, output = operands
        super().__init__(
            ins=inputs,
            outs=[output],
            result_tensors=tensor_types([output]),
            region=empty_body(operands),
        )
        self._complete()

    @classmethod
    def from_parts(
        cls,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        result_types: Sequence[Type],
        attributes: Mapping[str, Attribute],
    ) -> Self:
        """Raises ValueError if no body can be made for these."""
        body = empty_body([*inputs, *outputs])
        op = cls.build(ins=inputs, outs=outputs, result_tensors=result_types, region=body)
        op.attributes = {**attributes, **op.attributes}
        for field in cls.schema.attributes:
            given = op.attributes.get(field.key)
            if field.required if given is None else not field.kind.accepts(given):
                raise ValueError(f"expected '{field.key}' to be {field.kind.description}")
        if fault := op._arity_fault():
            raise ValueError(fault)
        op._complete()
        return op

    @property
    def expected_inputs(self) -> int:
        return self.arity

    def compute(self, b: Builder, *elements: Value) -> Value:
        """The new element of the output, from the current element of each operand."""
        raise NotImplementedError

    @property
    def implies_a_body(self) -> bool:
        """The generic form may give a body for element types that `compute` does not know."""
        scratch = Block(self.body.argument_types)
        try:
            self.compute(Builder(scratch), *scratch.arguments)
        except ValueError:
            return False
        return True

    def _complete(self) -> None:
        b = Builder(self.body)
        b.insert(YieldOp([self.compute(b, *self.body.arguments)]))

    def _arity_fault(self) -> str | None:
        if (len(self.ins), len(self.outs)) == (self.expected_inputs, 1):
            return None
        return (
            f"expected {self.expected_inputs} input(s) and 1 output, "
            f"but got {len(self.ins)} and {len(self.outs)}"
        )

    def verify_own_fields(self) -> None:
        if fault := self._arity_fault():
            raise self.error(fault)
        if not self.indexing_maps:
            raise self.error("expected an indexing map for each operand")


class HasCast(Operation):
    """Converts its inputs to the output's type, as signed numbers unless `cast` says otherwise."""

    cast = OptionalAttr(enum_of(TypeFnAttr))


class HasStatedMaps(NamedOp):
    """An attribute may replace its default maps, to transpose or broadcast operands."""

    stated_maps = OptionalAttr(AFFINE_MAPS, key="indexing_maps")

    @property
    def default_maps(self) -> Sequence[AffineMap]:
        raise NotImplementedError

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        return self.stated_maps or self.default_maps

    def _complete(self) -> None:
        self.stated_maps = tuple(self.indexing_maps)
        super()._complete()


def define(name: str, base: type[NamedOp], summary: str, **members: object) -> None:
    """Registers the op for one row of a table."""
    class_name = f"{name.title().replace('_', '')}Op"
    members |= {"__doc__": summary, "__module__": base.__module__}
    DEFERRED_OPS[f"linalg.{name}"] = lambda: new_class(
        class_name, (base,), {"name": f"linalg.{name}"}, lambda body: body.update(members)
    )
