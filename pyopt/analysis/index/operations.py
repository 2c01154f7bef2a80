"""What each op of integer arithmetic computes, as a function of its operands' indices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

from pyopt.analysis.index.algebra import ZERO, Index, evaluate_map, maximum, minimum, product
from pyopt.dialects import affine, arith, index
from pyopt.ir import Mixed, Operation, OpResult, Type, Value, bit_width, constant_int


class Meaning(NamedTuple):
    compute: Callable[..., Index | None]
    is_natural: bool = False  # whether it holds only if no operand is negative
    may_wrap: bool = False


def arith_class(op: Operation) -> type[Operation]:
    """The class of `op`, or that of the arith op that does the same."""
    return (
        op.counterpart if isinstance(op, index.BinaryOp) else _COUNTERPARTS.get(type(op), type(op))
    )


def meaning_of(op: Operation) -> Meaning | None:
    return _MEANINGS.get(arith_class(op))


def comparison_of(op: Operation) -> str | None:
    """The predicate, if `op` compares integers."""
    return op.predicate if isinstance(op, arith.CmpIOp | index.CmpOp) else None


def affine_result(result: OpResult, read: Callable[[Mixed], Index]) -> Index | None:
    """A result of the affine dialect's arithmetic, given how to `read` the op's operands."""
    match op := result.defining_op:
        case affine.ApplyOp() | affine.MinOp() | affine.MaxOp():
            results = evaluate_map(op.map, list(map(read, op.operands)))
            return maximum(*results) if isinstance(op, affine.MaxOp) else minimum(*results)
        case affine.LinearizeIndexOp():
            radices = list(map(read, op.effective_basis))
            digits = enumerate(map(read, op.multi_index))
            return sum((digit * product(radices[place:]) for place, digit in digits), ZERO)
        case affine.DelinearizeIndexOp():
            radices, place = list(map(read, op.effective_basis)), result.index
            digit = read(op.linear_index) // product(radices[place:])
            return digit % radices[place - 1] if place else digit
    return None


def range_of_type(type_: Type) -> tuple[int, int]:
    half = 1 << bit_width(type_) - 1
    return -half, half - 1


def range_of_result(value: Value) -> tuple[int, int]:
    """The least and greatest signed value, whatever the operands of its op are."""
    low, high = range_of_type(value.type)
    if (op := value.defining_op) is None or not op.operands:
        return low, high
    cls, number = arith_class(op), constant_int(op.operands[-1]) or 0
    if cls in (arith.ExtUIOp, arith.IndexCastUIOp):
        greatest = (1 << bit_width(op.operands[0].type)) - 1
    elif cls in (arith.RemUIOp, arith.AndIOp, arith.MinUIOp) and number > 0:
        greatest = number - (cls is arith.RemUIOp)
    elif cls in (arith.DivUIOp, arith.ShRUIOp) and number > 0:
        greatest = (high - low) // number if cls is arith.DivUIOp else (high - low) >> number
    else:
        return low, high
    return (0, greatest) if greatest <= high else (low, high)


def _by_power_of_two(compute: Callable[[Index, int], Index]) -> Callable[..., Index | None]:
    return lambda x, bits: compute(x, 1 << bits.constant) if bits.static in range(63) else None


def _with_number(compute: Callable[[Index, int], Index | None]) -> Callable[..., Index | None]:
    def either_way(a: Index, b: Index) -> Index | None:
        x, number = (b, a.constant) if b.terms else (a, b.constant)
        return None if a.terms and b.terms else compute(x, number)

    return either_way


def _masked(x: Index, mask: int) -> Index | None:
    if mask >= 0:
        return x % (mask + 1) if mask & (mask + 1) == 0 else None
    return x // -mask * -mask if mask.bit_count() == 1 else None


def _with_bits_set(x: Index, bits: int) -> Index | None:
    return x + bits if bits >= 0 and x % (1 << bits.bit_length()) == 0 else None


def _rounded_up(x: Index, by: Index) -> Index | None:
    return x.ceildiv(by) if (by.static or 0) > 0 else -(-x // by)


def _same(x: Index) -> Index:
    return x


_COUNTERPARTS: dict[type[Operation], type[Operation]] = {
    index.CmpOp: arith.CmpIOp,
    index.CastSOp: arith.IndexCastOp,
    index.CastUOp: arith.IndexCastUIOp,
}
_MEANINGS: dict[type[Operation], Meaning] = {
    arith.AddIOp: Meaning(operator.add, may_wrap=True),
    arith.SubIOp: Meaning(operator.sub, may_wrap=True),
    arith.MulIOp: Meaning(operator.mul, may_wrap=True),
    arith.ShLIOp: Meaning(_by_power_of_two(operator.mul), may_wrap=True),
    arith.ShRSIOp: Meaning(_by_power_of_two(operator.floordiv)),
    arith.ShRUIOp: Meaning(_by_power_of_two(operator.floordiv), is_natural=True),
    arith.AndIOp: Meaning(_with_number(_masked)),
    arith.OrIOp: Meaning(_with_number(_with_bits_set)),
    arith.XOrIOp: Meaning(_with_number(lambda x, bits: -x - 1 if bits == -1 else None)),
    arith.MinSIOp: Meaning(minimum),
    arith.MaxSIOp: Meaning(maximum),
    arith.MinUIOp: Meaning(minimum, is_natural=True),
    arith.MaxUIOp: Meaning(maximum, is_natural=True),
    arith.FloorDivSIOp: Meaning(operator.floordiv),
    arith.CeilDivSIOp: Meaning(_rounded_up),
    arith.CeilDivUIOp: Meaning(Index.ceildiv, is_natural=True),
    arith.DivSIOp: Meaning(operator.floordiv, is_natural=True),
    arith.DivUIOp: Meaning(operator.floordiv, is_natural=True),
    arith.RemSIOp: Meaning(operator.mod, is_natural=True),
    arith.RemUIOp: Meaning(operator.mod, is_natural=True),
    arith.ExtSIOp: Meaning(_same),
    arith.ExtUIOp: Meaning(_same, is_natural=True),
    arith.TruncIOp: Meaning(_same, may_wrap=True),
    arith.IndexCastOp: Meaning(_same, may_wrap=True),
    arith.IndexCastUIOp: Meaning(_same, is_natural=True, may_wrap=True),
}
