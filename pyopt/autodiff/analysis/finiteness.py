"""Where a function may make an infinity or a NaN of finite inputs, in its values or its slopes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.analysis.memory.spans import buffer_of
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.flow_graph import touched
from pyopt.autodiff.analysis.intervals import (
    ANYTHING,
    Interval,
    finite_numbers,
    interval_of,
    union,
)
from pyopt.autodiff.analysis.primal_memory import summed_load
from pyopt.autodiff.marks import is_inactive, rounded_type
from pyopt.dialects import arith, func, linalg, math, memref, tensor, vector
from pyopt.dialects import complex as cx
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import (
    F16,
    READ,
    WRITE,
    CallLike,
    ComplexType,
    Elementwise,
    FloatType,
    LoopLike,
    Operation,
    Terminator,
    Value,
    element_type,
)
from pyopt.ir.nesting import nested_ops

# Their slopes are infinite at points where their values are finite.
_STEEP = (math.PowFOp, math.CbrtOp, math.AsinOp, math.AcosOp, math.AcoshOp, cx.PowOp)
_FUSED = (math.FmaOp, vector.FMAOp)
_PRODUCTS = (arith.MulFOp, cx.MulOp, *_FUSED)
_COPIES = (arith.NegFOp, arith.ExtFOp, cx.NegOp, cx.ConjOp, cx.ReOp, cx.ImOp)  # but for a sign
_SUMS = (*cx.ADDITIONS, *cx.SUBTRACTIONS, *_COPIES, cx.CreateOp, vector.ReductionOp, *_FUSED)
_ARITHMETIC = (Elementwise, cx.UnaryOp, cx.BinaryOp, cx.RealValuedOp, cx.PowiOp)
_LOOPS = (LoopLike, linalg.StructuredOp)
_STORAGE_DIALECTS = ("affine", "bufferization", "memref", "tensor", "vector")


class Finiteness:
    """A callee's arguments and globals may hold anything, and its caller may drop any result."""

    def __init__(self, function: func.FuncOp, activity: Activity, is_callee: bool) -> None:
        self._is_callee, self._graph, self._aliases = is_callee, activity.graph, Aliases()
        ops = function.walk()[1:]
        targets = (target for op in ops for target in touched(op, WRITE))
        self._written = {buffer_of(root) for t in targets for root in self._aliases.roots(t)}
        self._intervals: dict[Value, Interval] = {a: self._of_input(a) for a in function.arguments}
        self._originals: dict[Value, Value] = {}
        for op in nested_ops(function):
            self._bound(op)
        active = [op for op in ops if not op.regions and activity.is_active(op)]
        steep = (op for op in active if isinstance(op, _STEEP))
        self._is_before_steep = self._flow((op.operands[0] for op in steep), backward=True)
        products = [
            op for op in active if isinstance(op, (*_PRODUCTS, arith.DivFOp)) and _is_in_loop(op)
        ]
        self._exempt = set(self._exempt_factors(products, ops, active)) if products else set()

    def extend(self, mapping: Mapping[Value, Value]) -> None:
        """Treats copies of values as their originals."""
        self._originals.update((new, self._original(old)) for old, new in mapping.items())

    def interval(self, value: Value) -> Interval:
        return self._intervals.get(self._original(value), ANYTHING)

    def as_factor(self, operand: Value, op: Operation) -> Interval:
        """What the rule of `op` may assume of an operand, or of its result."""
        return _any_finite(operand) if self._is_exempt(operand, op) else self.interval(operand)

    def may_overflow_if_regrouped(self, op: Operation) -> bool:
        """Whether finite factors are still unsafe, as `(0 * x) * x` may become `0 * (x * x)`."""
        is_product = isinstance(op, _PRODUCTS) and not self._is_plain(op)
        return is_product and not self.interval(op.result).is_finite

    def tangent_may_be_infinite(self, operand: Value, op: Operation) -> bool:
        return not self.as_factor(operand, op).is_finite

    def adjoint_may_be_infinite(self, op: Operation) -> bool:
        return not self._is_plain(op) and self._is_before_steep(self._original(op.result))

    def _is_plain(self, op: Operation) -> bool:
        return all(self._is_exempt(operand, op) for operand in op.operands[:2])

    def _original(self, value: Value) -> Value:
        return self._originals.get(value, value)

    def _is_exempt(self, operand: Value, op: Operation) -> bool:
        return (self._original(operand), self._original(op.result)) in self._exempt

    def _of_input(self, value: Value) -> Interval:
        is_given = not self._is_callee and buffer_of(value) not in self._written
        return _any_finite(value) if is_given else ANYTHING

    def _bound(self, op: Operation) -> None:
        if isinstance(op, linalg.StructuredOp):
            inputs = map(self.interval, op.inputs)
            self._intervals.update(zip(op.body.arguments, inputs, strict=False))
        for nested in nested_ops(op):
            self._bound(nested)
        for result in op.results:
            if holds_floats(result.type):
                self._intervals[result] = self._of_result(op, result.index)

    def _of_result(self, op: Operation, number: int) -> Interval:
        if isinstance(op, memref.GetGlobalOp):
            return self._of_input(op.result)
        if isinstance(op, linalg.StructuredOp) and op.overwrites(op.num_inputs + number):
            return self.interval(op.body.terminator.operands[number])
        if _only_moves(op):
            sources = [self.interval(value) for value in op.operands if holds_floats(value.type)]
            return union(*sources) if sources else ANYTHING
        return interval_of(op, list(map(self.interval, op.operands)))

    def _flow(self, starts: Iterable[Value], backward: bool) -> Callable[[Value], bool]:
        """A test for the values that `starts` affect; or if `backward`, for those affecting one."""
        graph, listed = self._graph, list(starts)
        edges = ((t, s) if backward else (s, t) for s, t, _ in graph.edges)
        reached = graph.reach(listed, edges) if listed else set()
        return lambda value: graph.find(value) in reached

    def _exempt_factors(
        self, products: Sequence[Operation], ops: list[Operation], active: list[Operation]
    ) -> Iterable[tuple[Value, Value]]:
        """The factors that take no guard in loops, where it would cost most; each with its product.

        They are what a contraction loads; the difference of two inputs; and polynomials of which
        only polynomials are made, so that an overflow shows in the function's own results. So does
        that of their quotients, which are factors in their own rules.
        """
        results = (r for op in ops if _is_beyond_polynomial(op) for r in op.results)
        wild = (r for r in results if not self.interval(r).is_finite and _varies(r))
        is_wild = self._flow(filter(lambda r: holds_floats(r.type), wild), backward=False)
        users = (*active, *(op for op in ops if isinstance(op, Terminator)))
        droppers = (op for op in users if _is_beyond_polynomial(op) or _is_conditional(op))
        may_be_dropped = self._flow((v for op in droppers for v in op.operands), backward=True)
        for op in products:
            shows = not self._is_callee and not may_be_dropped(op.result)
            if isinstance(op, arith.DivFOp):
                if shows and not is_wild(op.lhs) and self.interval(op.rhs).is_safe_divisor:
                    yield op.result, op.result
                continue
            is_contracted = self._is_summed(op.result)
            for factor in op.operands[:2]:
                if (
                    (is_contracted and _is_loaded(factor))
                    or (shows and not is_wild(factor))
                    or self._is_difference_of_inputs(factor)
                ):
                    yield factor, op.result

    def _is_difference_of_inputs(self, value: Value) -> bool:
        op = value.defined_by(arith.SubFOp)
        if op is None or rounded_type(op) is F16:
            return False
        return all(_is_loaded(term) and self.interval(term).is_finite for term in op.operands)

    def _is_summed(self, term: Value) -> bool:
        while len(term.users) == 1:
            (user,) = term.users
            if isinstance(user, Terminator):
                loop = user.parent_op
                if isinstance(loop, linalg.StructuredOp):
                    return linalg.REDUCTION in loop.iterator_types
                return isinstance(loop, LoopLike)
            if isinstance(user, LoopLike) and term in user.carried_inits:
                term = user.iter_args[user.carried_inits.index(term)]
            elif isinstance(user, _SUMS):
                term = user.result
            else:
                is_atomic = isinstance(user, memref.AtomicRMWOp)
                return is_atomic or summed_load(user, self._aliases) is not None
        return False


def _any_finite(value: Value) -> Interval:
    element = element_type(value.type)
    element = element.element if isinstance(element, ComplexType) else element
    return finite_numbers(element) if isinstance(element, FloatType) else ANYTHING


def _only_moves(op: Operation) -> bool:
    computes = isinstance(op, vector.Combining | vector.FMAOp) or op.name.endswith("bitcast")
    return op.dialect in _STORAGE_DIALECTS and not op.regions and not computes


def _is_beyond_polynomial(op: Operation) -> bool:
    if isinstance(op, (*_SUMS, *_PRODUCTS, arith.TruncFOp)):
        return False
    return isinstance(op, (*_ARITHMETIC, CallLike)) or is_inactive(op)


def _is_in_loop(op: Operation) -> bool:
    return any(isinstance(parent, _LOOPS) for parent in op.ancestors())


def _varies(result: Value) -> bool:
    """Whether it stands for many numbers. If one that scales them all is infinite, they all are."""
    assert result.defining_op is not None
    return not isinstance(result.type, FloatType) or _is_in_loop(result.defining_op)


def _is_conditional(op: Operation) -> bool:
    around = takewhile(lambda parent: not isinstance(parent, func.FuncOp), op.ancestors())
    return not all(isinstance(parent, _LOOPS) for parent in around)


def _is_loaded(value: Value) -> bool:
    """A loop's result counts, since a structured op would have stored it."""
    op = value.defining_op
    if op is None:
        return isinstance(value.block.parent_op, linalg.StructuredOp)
    if isinstance(op, tensor.ExtractOp | LoopLike) or any(map(is_memref, touched(op, READ))):
        return True
    is_copy = isinstance(op, _COPIES) or _only_moves(op)
    return is_copy and bool(op.operands) and _is_loaded(op.operands[0])
