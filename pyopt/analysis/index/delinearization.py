"""Takes flat subscripts such as `i * n + j` apart into dimensions again."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pyopt.analysis.index.algebra import ONE, ZERO, Index, Term, factors_of, maximum, product

# A split is tried only if it holds when some symbol is this many times larger than the others.
_WIDEST_RATIO = 8
_LARGE = 1024
_MOST_LAYOUTS = 12  # that are tried for one buffer
_MOST_QUOTIENT_TERMS = 32


class FlatAccess(NamedTuple):
    subscript: Index
    varies: Callable[[Index], bool]
    # What an index never exceeds at this access, in terms that do not vary.
    upper_limit: Callable[[Index], Index | None]

    def lower_limit(self, index: Index) -> Index | None:
        limit = self.upper_limit(-index)
        return limit and -limit


class FlatLayout(NamedTuple):
    """Each stride is a multiple of the next, and the last is 1."""

    offset: Index
    strides: tuple[Index, ...]

    @property
    def extents(self) -> list[Index]:
        """Of each dimension but the first."""
        return [divide(outer, inner)[0] for outer, inner in pairwise(self.strides)]


class Split(NamedTuple):
    subscripts: list[Index]
    tests: list[Index]  # where none is negative, each subscript but the first is within its extent


class Enclosure(NamedTuple):
    sizes: list[Index]
    is_whole: bool  # whether it is all of the buffer
    tests: tuple[Index, ...] = ()  # where none is negative, it lies within the buffer


def delinearize(accesses: Sequence[FlatAccess]) -> Iterator[tuple[FlatLayout, dict[int, Split]]]:
    """Few layouts that serve the accesses of one buffer, with the splits by the access's number."""
    proposed = dict.fromkeys(layout for access in accesses for layout in _layouts(access))
    layouts = sorted(proposed, key=lambda layout: -len(layout.strides))[:_MOST_LAYOUTS]
    served = {
        layout: {n: split for n, a in enumerate(accesses) if (split := _split(a, layout))}
        for layout in layouts
    }
    while any(served.values()):
        best = max(served, key=lambda layout: len(served[layout]))
        yield best, (taken := served.pop(best))
        served = {
            layout: {n: split for n, split in splits.items() if n not in taken}
            for layout, splits in served.items()
        }


def divide(dividend: Index, divisor: Index) -> tuple[Index, Index]:
    """The quotient and the remainder of polynomials. A number is divided towards zero."""
    if divisor == 1:
        return dividend, ZERO
    lead, lead_number = max(_monomials(divisor), key=lambda monomial: len(monomial[0]))
    quotient = ZERO
    for _ in range(_MOST_QUOTIENT_TERMS):
        for factors, number in _monomials(dividend):
            times = int(number / lead_number) if not factors or not number % lead_number else 0
            if times and (others := _without(factors, lead)) is not None:
                step = product(others) * times
                quotient, dividend = quotient + step, dividend - step * divisor
                break
        else:
            break
    return quotient, dividend


def _is_plausible(test: Index) -> bool:
    """Whether `test` may well be natural for the large sizes that are worth optimizing for."""
    choices = test.alternatives("min")
    if len(choices) > 1:
        return all(map(_is_plausible, choices))
    if len(choices := test.alternatives("max")) > 1:
        return any(map(_is_plausible, choices))
    parts = [Index(0, {term: n}).estimate(lambda _: _LARGE) for term, n in test.terms.items()]
    gain = sum(part for part in (test.constant, *parts) if part > 0)
    loss = sum(-part for part in (test.constant, *parts) if part < 0)
    return loss <= gain * (_WIDEST_RATIO if parts else 1)


def _monomials(index: Index) -> list[tuple[tuple[Index, ...], int]]:
    constant: list[tuple[tuple[Index, ...], int]] = [((), index.constant)] if index.constant else []
    return [*((factors_of(term), number) for term, number in index.terms.items()), *constant]


def _without(factors: Sequence[Index], divisors: Sequence[Index]) -> list[Index] | None:
    left = list(factors)
    for divisor in divisors:
        if divisor not in left:
            return None
        left.remove(divisor)
    return left


def _layouts(access: FlatAccess) -> Iterator[FlatLayout]:
    """The readings of one subscript, from the one with the most dimensions."""
    coefficients: dict[Index, Index] = {}
    fixed: list[Index] = []
    for factors, number in _monomials(access.subscript):
        match [factor for factor in factors if access.varies(factor)]:
            case []:
                fixed.append(product(factors))
            case [counter]:
                others = product(factor for factor in factors if factor is not counter)
                coefficients[counter] = coefficients.get(counter, ZERO) + others * number
            case _:
                return
    whole = [_positive(stride) for stride in coefficients.values()]
    # In `(4 * i + 2) * n + j` no counter has the stride `n`.
    between = [s for s in fixed if any(divide(stride, s)[1] == 0 for stride in whole)]
    # In `(2 * i + p) * n + 2 * j + q` the twos are steps, and in `i * (n + 1) + j` a diagonal.
    primitive = [stride // math.gcd(stride.constant, *stride.terms.values()) for stride in whole]
    monomials = [product(factors) for stride in whole for factors, _ in _monomials(stride)]
    for strides in ([*whole, *between], whole, primitive, monomials):
        chain = tuple(sorted(dict.fromkeys([*strides, ONE]), key=_magnitude, reverse=True))
        if len(chain) > 1 and all(divide(a, b)[1] == 0 for a, b in pairwise(chain)):
            yield FlatLayout(_start(access, _digits(access.subscript, chain)[-1]), chain)


def _magnitude(stride: Index) -> float:
    return stride.estimate(lambda _: _LARGE)


def _positive(stride: Index) -> Index:
    return stride if _magnitude(stride) > 0 else -stride


def _digits(subscript: Index, strides: Sequence[Index]) -> list[Index]:
    digits = []
    for stride in strides:
        digit, subscript = divide(subscript, stride)
        digits.append(digit)
    return digits


def _start(access: FlatAccess, last: Index) -> Index:
    """Where the array begins in its buffer: `at` in `at + i * n + j`, but not `m` in `m - j`."""
    if not access.varies(last) or (least := access.lower_limit(last)) is None:
        return ZERO
    shared: dict[Term, int] = {t: n for t, n in last.terms.items() if least.terms.get(t) == n}
    return Index(0, shared)


def _split(access: FlatAccess, layout: FlatLayout) -> Split | None:
    digits = _digits(access.subscript - layout.offset, layout.strides)
    if not all(digit.is_affine_in(lambda leaf: access.varies(Index.of(leaf))) for digit in digits):
        return None
    tests: list[Index] = []
    for dim, extent in reversed(list(enumerate(layout.extents, 1))):
        # Division leaves `i * n + n - 1 - j` as `i + 1` and `-1 - j`, which has to borrow.
        for carry in (0, -1, 1):
            digit = digits[dim] - extent * carry
            least, most = access.lower_limit(digit), access.upper_limit(digit)
            if least and most and all(map(_is_plausible, needs := [least, extent - 1 - most])):
                break
        else:
            return None
        digits[dim - 1 : dim + 1] = digits[dim - 1] + carry, digit
        tests += needs
    return Split(digits, tests) if _start(access, digits[-1]) == 0 else None


def box_around(
    length: Index, layout: FlatLayout, served: Sequence[tuple[FlatAccess, Split]]
) -> Enclosure | None:
    """An array that holds the subscripts, and lies within a buffer of `length` elements."""
    pitch, (rows, rest) = layout.strides[0], divide(length, layout.strides[0])
    if layout.offset == 0 and rest == 0:
        return Enclosure([rows, *layout.extents], is_whole=True)
    firsts = [access.lower_limit(split.subscripts[0]) for access, split in served]
    height, width = (_extent(dim, served) for dim in (0, 1))
    if height and width and all(first and _is_plausible(first) for first in firsts):
        # The last row may be cut short, as that of a block in the corner of a larger matrix is.
        room = length - layout.offset - (height - 1) * pitch - width * layout.strides[1]
        tests = (layout.offset, room, *filter(None, firsts))
        return Enclosure([height, width, *layout.extents[1:]], is_whole=False, tests=tests)
    if layout.offset != 0:
        return None
    # The rows are chosen by data, so all count.
    rows = length // maximum(pitch, 1)
    return Enclosure([rows, *layout.extents], is_whole=False, tests=(rows * pitch - length,))


def _extent(dim: int, served: Sequence[tuple[FlatAccess, Split]]) -> Index | None:
    limits = [access.upper_limit(split.subscripts[dim]) for access, split in served]
    is_known = all(limit and limit.constant < 2**62 for limit in limits)  # not just by its type
    return maximum(*filter(None, limits)) + 1 if is_known else None
