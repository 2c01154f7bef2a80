"""The cf dialect: branches between blocks, and assertions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from pyopt.ir import (
    I1,
    I32_ARRAY,
    STRING_ATTR,
    WRITE,
    Attr,
    AttrKind,
    Block,
    BranchLike,
    DenseElementsAttr,
    Effect,
    IntegerAttr,
    IntegerType,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Pure,
    Value,
    VectorType,
    of_class,
)

# Marks an assertion, or a division that traps in its place, as a test of sizes or subscripts.
OUT_OF_BOUNDS = "pyopt.out_of_bounds"
# Names the exception that an assertion becomes in Python.
RAISES = "pyopt.raises"
# Marks an assertion on indices that may fail earlier than it stands, if it is sure to fail.
HOISTABLE = "pyopt.hoistable"


class AssertOp(Operation, name="cf.assert"):
    """Stops the program with a message unless a condition holds."""

    arg = Operand(I1)
    msg = Attr(STRING_ATTR)

    def __init__(self, condition: Value, message: str) -> None:
        super().__init__(arg=condition, msg=message)

    def effects(self) -> Sequence[Effect]:
        return (Effect(WRITE),)


class Jump(BranchLike, Pure):
    num_successors = 1
    dest_operands = Operands()

    def __init__(self, dest: Block, operands: Iterable[Value] = ()) -> None:
        super().__init__(successors=[dest], dest_operands=operands)

    @property
    def dest(self) -> Block:
        return self.successors[0]

    def successor_operands(self, index: int) -> Sequence[Value]:
        return self.operands

    def set_successor_operands(self, index: int, values: Sequence[Value]) -> None:
        self.set_operands(values)


class ConditionalJump(BranchLike, Pure):
    num_successors = 2
    condition = Operand(I1)
    true_dest_operands = Operands()
    false_dest_operands = Operands()
    branch_weights = OptionalAttr(I32_ARRAY)

    def __init__(
        self,
        condition: Value,
        true_dest: Block,
        true_operands: Iterable[Value],
        false_dest: Block,
        false_operands: Iterable[Value],
    ) -> None:
        super().__init__(
            successors=[true_dest, false_dest],
            condition=condition,
            true_dest_operands=true_operands,
            false_dest_operands=false_operands,
        )

    @property
    def true_dest(self) -> Block:
        return self.successors[0]

    @property
    def false_dest(self) -> Block:
        return self.successors[1]

    def successor_operands(self, index: int) -> Sequence[Value]:
        return self.false_dest_operands if index else self.true_dest_operands

    def set_successor_operands(self, index: int, values: Sequence[Value]) -> None:
        if index:
            self.false_dest_operands = values
        else:
            self.true_dest_operands = values

    def verify(self) -> None:
        if weights := self.branch_weights:
            if len(weights) != 2:
                raise self.error(
                    "expects number of branch weights to match number of successors: "
                    f"{len(weights)} vs 2"
                )
            if not any(weights):
                raise self.error("branch weights cannot all be zero")


class Case(NamedTuple):
    value: int
    dest: Block
    operands: Sequence[Value] = ()


_INTEGER_ELEMENTS: AttrKind[DenseElementsAttr] = AttrKind(
    "integer elements attribute",
    lambda a: isinstance(a, DenseElementsAttr) and isinstance(a.type.element, IntegerType),
    lambda a: a,
    lambda a: a,
)


class _SwitchFields(Operation):
    """A base of its own, so that its checks precede those of `BranchLike`, which rely on them."""

    num_successors = None
    flag = Operand(of_class("integer", IntegerType))
    default_operands = Operands()
    case_operands = Operands()
    case_values = OptionalAttr(_INTEGER_ELEMENTS)
    case_operand_segments = Attr(I32_ARRAY)

    def verify(self) -> None:
        values, segments = self.case_values, self.case_operand_segments
        count = 0 if values is None else values.type.num_elements
        if count != len(self.successors) - 1:
            raise self.error(
                f"number of case values ({count}) should match number of case destinations "
                f"({len(self.successors) - 1})"
            )
        if values is not None and values.type.element is not self.flag.type:
            raise self.error(
                f"'flag' type ('{self.flag.type}') should match case value type "
                f"('{values.type.element}')"
            )
        if (
            len(segments) != count
            or min(segments, default=0) < 0
            or sum(segments) != len(self.case_operands)
        ):
            raise self.error("'case_operand_segments' must divide the operands among the cases")


class MultiwayJump(BranchLike, Pure, _SwitchFields):
    def __init__(
        self,
        flag: Value,
        default_dest: Block,
        default_operands: Iterable[Value] = (),
        cases: Sequence[Case] = (),
    ) -> None:
        type_ = flag.type_as(IntegerType)
        values = [IntegerAttr(type_, case.value) for case in cases]
        super().__init__(
            successors=[default_dest, *(case.dest for case in cases)],
            flag=flag,
            default_operands=default_operands,
            case_operands=[value for case in cases for value in case.operands],
            case_values=DenseElementsAttr.of(VectorType((len(cases),), type_), values)
            if cases
            else None,
            case_operand_segments=[len(case.operands) for case in cases],
        )

    @property
    def default_dest(self) -> Block:
        return self.successors[0]

    @property
    def cases(self) -> list[Case]:
        values = [] if self.case_values is None else self.case_values.elements()
        operands = iter(self.case_operands)
        entries = zip(values, self.successors[1:], self.case_operand_segments, strict=True)
        return [Case(int(v.value), dest, tuple(islice(operands, n))) for v, dest, n in entries]

    def _case_span(self, index: int) -> slice:
        segments = self.case_operand_segments
        return slice(sum(segments[: index - 1]), sum(segments[:index]))

    def successor_operands(self, index: int) -> Sequence[Value]:
        return self.case_operands[self._case_span(index)] if index else self.default_operands

    def set_successor_operands(self, index: int, values: Sequence[Value]) -> None:
        if not index:
            self.default_operands = values
            return
        operands, segments = list(self.case_operands), list(self.case_operand_segments)
        operands[self._case_span(index)], segments[index - 1] = values, len(values)
        self.case_operands, self.case_operand_segments = operands, tuple(segments)


class BranchOp(Jump, name="cf.br"):
    """Jumps to a block."""


class CondBranchOp(ConditionalJump, name="cf.cond_br"):
    """Jumps to one of two blocks."""


class SwitchOp(MultiwayJump, name="cf.switch"):
    """Jumps to the block of the first case that equals an integer, or else to a default."""
