"""Simplifies `affine.linearize_index` and `affine.delinearize_index`, alone and in pairs."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine, arith
from pyopt.dialects.affine import DelinearizeIndexOp, LinearizeIndexOp
from pyopt.dialects.affine.builders import composed_product
from pyopt.ir import (
    Mixed,
    OpResult,
    Rewriter,
    Value,
    canonicalizes,
    constant_int,
)
from pyopt.ir.carried import without

# A radix for each digit; only the first may be None, for a digit without a bound.
Basis = Sequence[Mixed | None]


def _delinearize(r: Rewriter, index: Value, basis: Basis) -> Sequence[Value]:
    if len(basis) <= 1:
        return [index] * len(basis)
    radices = [radix for radix in basis if radix is not None]
    return r.insert(DelinearizeIndexOp(index, radices, basis[0] is not None)).results


def _linearize(r: Rewriter, digits: Sequence[Value], basis: Basis, disjoint: bool) -> Value:
    radices = [radix for radix in basis if radix is not None]
    return r.folded(LinearizeIndexOp(digits, radices, disjoint))


@canonicalizes(DelinearizeIndexOp)
def drop_unit_results(op: DelinearizeIndexOp, r: Rewriter) -> bool:
    basis = op.padded_basis
    if not (units := [position for position, radix in enumerate(basis) if radix == 1]):
        return False
    digits, zero = (
        iter(_delinearize(r, op.linear_index, without(basis, units))),
        arith.index_value(r, 0),
    )
    r.replace(op, [zero if radix == 1 else next(digits) for radix in basis])
    return True


@canonicalizes(LinearizeIndexOp)
def drop_zero_digits(op: LinearizeIndexOp, r: Rewriter) -> bool:
    """Drops a leading zero, and each digit of radix one that is known to be zero."""
    digits, basis = op.multi_index, op.padded_basis
    dropped = [
        position
        for position, (digit, radix) in enumerate(zip(digits, basis, strict=True))
        if (radix == 1 and op.disjoint)
        or ((radix == 1 or not position) and constant_int(digit) == 0)
    ]
    if dropped:
        r.replace(op, _linearize(r, without(digits, dropped), without(basis, dropped), op.disjoint))
    return bool(dropped)


@canonicalizes(DelinearizeIndexOp)
def cancel_last_digit(op: DelinearizeIndexOp, r: Rewriter) -> bool:
    """Takes the last digits straight from the last in-bounds index that was linearized."""
    source = op.linear_index.defined_by(LinearizeIndexOp)
    if source is None or not source.disjoint or not source.static_basis:
        return False
    basis = op.padded_basis
    if not (count := _digits_spanning(basis, source.basis[-1])):
        return False
    rest = _linearize(r, source.multi_index[:-1], source.padded_basis[:-1], disjoint=True)
    leading = _delinearize(r, rest, basis[:-count])
    r.replace(op, [*leading, *_delinearize(r, source.multi_index[-1], basis[-count:])])
    return True


def _digits_spanning(basis: Basis, size: Mixed) -> int:
    """How many of the last radices, never the first, have `size` as their product; 0 if none."""
    product = 1
    for count, radix in enumerate(reversed(basis[1:]), 1):
        if not isinstance(radix, int):
            return int(count == 1 and radix is size)
        product *= radix
        if product == size:
            return count
    return 0


@canonicalizes(LinearizeIndexOp)
def cancel_run_of_digits(op: LinearizeIndexOp, r: Rewriter) -> bool:
    """Takes consecutive digits of one delinearized index as a single digit."""
    for start, digit in enumerate(op.multi_index):
        source = digit.defined_by(DelinearizeIndexOp)
        if source is None or not isinstance(digit, OpResult):
            continue
        if (length := _run_length(op, start, source, digit.index)) > 1:
            _merge_digits(op, start, source, digit.index, length, r)
            return True
    return False


def _run_length(op: LinearizeIndexOp, start: int, source: DelinearizeIndexOp, first: int) -> int:
    """How many digits match. The radix of the first takes no part in their combined value."""
    ours, theirs = op.padded_basis[start:], source.padded_basis[first:]
    length = 0
    for digit, result, a, b in zip(
        op.multi_index[start:], source.results[first:], ours, theirs, strict=False
    ):
        if (
            digit is not result
            or (length and a != b)
            or _is_loop_dependent(a)
            or _is_loop_dependent(b)
        ):
            break
        length += 1
    return length


def _is_loop_dependent(radix: Mixed | None) -> bool:
    """A product of such radices would not be affine."""
    return (
        isinstance(radix, Value)
        and affine.is_valid_dim(radix)
        and not affine.is_valid_symbol(radix)
    )


def _merge_digits(
    op: LinearizeIndexOp,
    start: int,
    source: DelinearizeIndexOp,
    first: int,
    length: int,
    r: Rewriter,
) -> None:
    basis = _merged_basis(r, op.padded_basis, start, length)
    if length == len(source.results):
        merged = source.linear_index
    else:
        above, fine = r.at_op(source), source.padded_basis
        coarse = _delinearize(above, source.linear_index, _merged_basis(above, fine, first, length))
        merged = coarse[first]
        parts = _delinearize(above, merged, fine[first : first + length])
        r.replace(source, [*coarse[:first], *parts, *coarse[first + 1 :]])
    digits = [*op.multi_index[:start], merged, *op.multi_index[start + length :]]
    r.replace(op, _linearize(r, digits, basis, op.disjoint))


def _merged_basis(r: Rewriter, basis: Basis, start: int, length: int) -> Basis:
    factors = [radix for radix in basis[start : start + length] if radix is not None]
    size = composed_product(r, factors) if len(factors) == length else None
    return [*basis[:start], size, *basis[start + length :]]
