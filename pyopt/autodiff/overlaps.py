"""Sees to it, at the call of a derivative, that buffers which overlap have shadows to match.

A mismatch that shows at compile time is an error. Where it may be, it is tested once at run time.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, reduce
from itertools import chain, permutations, zip_longest
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import Aliases, is_memref, lies_within, underlying
from pyopt.analysis.memory.spans import buffer_of, is_strided, spans_meet
from pyopt.analysis.memory.summaries import written_arguments
from pyopt.autodiff.analysis.changes import Changes
from pyopt.autodiff.analysis.conflicts import Conflict
from pyopt.autodiff.context import Derivatives
from pyopt.autodiff.shadows import is_table
from pyopt.autodiff.shared_bytes import Extent, extent_of, is_dense, share_memory
from pyopt.build.accesses import load
from pyopt.build.control import for_each, if_then
from pyopt.build.values import typed_sizes
from pyopt.dialects import arith, cf, func, memref
from pyopt.dialects.enzyme import DUPLICATED, Request
from pyopt.ir import I1, Builder, CompileError, Location, MemRefType, Value


class Hazards(NamedTuple):
    """What a derivative assumes of its buffers."""

    conflicts: list[Conflict]
    copied: list[int]  # the arguments on whose shadows it works in copies


class _Buffer(NamedTuple):
    primal: Value
    shadow: Value | None


def guard_overlaps(
    b: Builder,
    operands: Sequence[Value],
    primal: func.FuncOp,
    request: Request,
    hazards: Hazards,
    library: Derivatives,
) -> None:
    """`operands` are those of a call of the derivative, which comes after `b`."""
    given = iter(operands)
    buffers = [
        _Buffer(next(given), next(given) if k in DUPLICATED else None) for k in request.activity
    ]
    _check_named_globals(b, buffers, primal, library)
    guard, named = _Guard(b, library, request.width), list[memref.GetGlobalOp]()
    for first, second in hazards.conflicts:
        numbers = [n for n in (first, second) if isinstance(n, int)]
        if isinstance(second, str):
            named.append(memref.GetGlobalOp(second, library.callees.global_named(second).type))
            other = _Buffer(b.value(named[-1]), None)
            what, advice = f"argument #{first} and @{second}", "use it through the argument alone"
        else:
            other, what = buffers[second], f"arguments #{first} and #{second}"
            advice = "make both enzyme_dup, with shadows that overlap in the same way"
        if first == second:
            what, advice = f"memrefs in argument #{first}", "make those overlap in the same way"
        is_copied = not set(numbers).isdisjoint(hazards.copied)
        advice = "at this width, pass buffers that are apart" if is_copied else advice
        message = f"{what} of @{primal.sym_name} overlap, but their shadows do not match; {advice}"
        if _is_mismatch(buffers[first], other):
            raise CompileError(b.loc, message)
        if not any(primal.argument_attributes(n).get("llvm.noalias") for n in numbers):
            guard.test(buffers[first], other, is_copied, message)
    for op in named:
        if op.is_unused:
            op.erase()


def check_shadows_apart(
    loc: Location, operands: Sequence[Value], request: Request, derivative: func.FuncOp
) -> None:
    """Refuses a shadow that is plainly a primal buffer too, if the derivative changes either."""
    roles = [
        (number, is_shadow)
        for number, kind in enumerate(request.activity)
        for is_shadow in (False, True)[: 1 + (kind in DUPLICATED)]
    ]
    used: dict[Hashable, list[int]] = defaultdict(list)
    for argument in filter(is_memref, derivative.arguments):
        if not all(isinstance(user, memref.DimOp) for user in argument.users):
            used[buffer_of(operands[argument.index])].append(argument.index)
    for i, j in (pair for alike in used.values() for pair in permutations(alike, 2)):
        is_mixed = roles[i][1] and not roles[j][1] and _surely_meet(operands[i], operands[j])
        if is_mixed and {i, j} & written_arguments(derivative):
            raise CompileError(
                loc,
                f"the shadow of argument #{roles[i][0]} overlaps argument #{roles[j][0]} itself; "
                "give it a buffer of its own",
            )


def _check_named_globals(
    b: Builder, buffers: Sequence[_Buffer], primal: func.FuncOp, library: Derivatives
) -> None:
    changes = Changes(library.callees)
    for number, (value, shadow) in enumerate(buffers):
        for name in changes.global_names([underlying(value)] if shadow else []):
            functions = (primal, *library.callees.reachable(primal))
            if name in changes.globals_in(op for f in functions for op in f.body.walk()).named:
                raise CompileError(
                    b.loc,
                    f"argument #{number} is @{name}, and what @{primal.sym_name} does with it by "
                    "that name misses the argument's shadow; use it through the argument alone",
                )


def _is_mismatch(a: _Buffer, b: _Buffer) -> bool:
    """Whether that is certain."""
    if a.shadow is None or b.shadow is None:
        return _surely_meet(a.primal, b.primal)
    pairs = (a.primal, b.primal), (a.shadow, b.shadow)
    return any(_surely_meet(*x) and _are_apart(*y) for x, y in (pairs, pairs[::-1]))


def _uncast(value: Value) -> Value:
    """Before a cast, the type may say more about where it lies."""
    while cast := value.defined_by(memref.CastOp):
        value = cast.source
    return value


def _ranked(value: Value) -> Value:
    return value if isinstance(value.type, MemRefType) else _uncast(value)


def _surely_meet(a: Value, b: Value) -> bool:
    a, b = _uncast(a), _uncast(b)
    if not is_strided(a) or not is_strided(b):
        return a is b
    are_dense = is_dense(a) and is_dense(b)
    return bool(spans_meet(a, b)) if are_dense else lies_within(a, b) or lies_within(b, a)


def _are_apart(a: Value, b: Value) -> bool:
    """Taking two arguments of the caller to be two buffers."""
    aliases = Aliases()
    roots = [set(map(buffer_of, aliases.roots(value))) for value in (a, b)]
    return roots[0].isdisjoint(roots[1]) or not _may_meet(a, b)


def _may_meet(a: Value, b: Value) -> bool:
    a, b = _uncast(a), _uncast(b)
    are_ranked = is_strided(a) and is_strided(b)
    return Aliases().may_alias(a, b) and not (are_ranked and spans_meet(a, b) is False)


class _Guard:
    def __init__(self, b: Builder, library: Derivatives, width: int) -> None:
        self._b, self._library, self._width = b, library, width
        self._extent = cache(lambda value: extent_of(b, value))

    def test(self, first: _Buffer, second: _Buffer, is_copied: bool, message: str) -> None:
        for table, other in ((first, second), (second, first)):
            if is_table(table.primal) and isinstance(_ranked(table.primal).type, MemRefType):
                each = for_each(self._b, typed_sizes(_ranked(table.primal), self._b))
                primal, shadow = (t and load(each.b, _ranked(t), *each.counters) for t in table)
                assert primal is not None
                inner = _Guard(each.b, self._library, self._width)
                inner.test(_Buffer(primal, shadow), other, is_copied, message)
                return
        pairs = [(_ranked(first.primal), _ranked(second.primal))]
        if first.shadow and second.shadow:
            pairs.append((_ranked(first.shadow), _ranked(second.shadow)))
        doubtful = [pair for pair in pairs if _may_meet(*pair)]
        can_match = len(pairs) == 2 and not is_copied
        is_certain = not doubtful or (can_match and all(x is y for x, y in pairs))
        if is_certain:
            return
        b, extents = self._b, [list(map(self._extent, pair)) for pair in doubtful]
        if can_match:
            matches = self._match(*(self._extent(value) for pair in pairs for value in pair))
            b = if_then(b, self._negate(b, matches))
        for x, y in extents:
            is_shared = share_memory(b, x, y, self._library)
            b.insert(cf.AssertOp(self._negate(b, is_shared), message))

    def _match(self, x: Extent, y: Extent, d_x: Extent, d_y: Extent) -> Value:
        """Both are the same view twice, or the shadows lie just as the buffers do."""
        b = self._b
        same = self._all_equal([(x.first, y.first), (d_x.first, d_y.first)], (x, y), (d_x, d_y))
        if self._width > 1:
            return same
        gaps = [b.value(arith.SubIOp(p.first, q.first)) for p, q in ((x, y), (d_x, d_y))]
        return b.value(arith.OrIOp(same, self._all_equal([(gaps[0], gaps[1])], (x, d_x), (y, d_y))))

    def _all_equal(
        self, pairs: Iterable[tuple[Value, Value]], *alike: tuple[Extent, Extent]
    ) -> Value:
        b = self._b
        zero = arith.index_value(b, 0)  # a dimension that one lacks does not move it
        strides = chain(*(zip_longest(x.strides, y.strides, fillvalue=zero) for x, y in alike))
        tests = [b.folded(arith.CmpIOp("eq", *pair)) for pair in (*pairs, *strides)]
        return reduce(lambda x, y: b.folded(arith.AndIOp(x, y)), tests)

    @staticmethod
    def _negate(b: Builder, condition: Value) -> Value:
        return b.value(arith.XOrIOp(condition, arith.constant(b, I1, 1)))
