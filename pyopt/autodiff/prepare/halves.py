"""Has derivatives of f16 and bf16 values computed and summed in f32.

The rules see a function whose active values are f32. Its arithmetic carries a mark, by which
`restore_rounding` later makes it the 16-bit arithmetic that it was, so results keep their bits.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import get_args

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.analysis.memory.flows import Flows
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.marks import ROUNDED, is_inactive
from pyopt.dialects import arith, bufferization, func, linalg, memref, scf, tensor, vector
from pyopt.dialects.enzyme import Mode
from pyopt.ir import (
    BF16,
    F16,
    F32,
    Builder,
    Elementwise,
    FunctionType,
    IndexedAccess,
    Operation,
    ParallelLike,
    Rewriter,
    TensorType,
    Terminator,
    Type,
    Value,
    ViewLike,
    element_type,
    stores,
    with_element_type,
)
from pyopt.lowering.linalg_generalize import convert_elementwise

SUMS_IN_16_BITS = "would sum many adjoints in one element of 16-bit memory, and lose most of them"
ADVICE = "hold these numbers in f32"

# What may use a buffer whose elements are to be widened.
_BUFFER_USERS = (
    *(IndexedAccess, linalg.GenericOp, memref.DimOp, memref.DeallocOp, memref.CastOp),
    *(memref.SubViewOp, memref.ExpandShapeOp, memref.CollapseShapeOp, memref.TransposeOp),
    *(bufferization.ToTensorOp, bufferization.MaterializeInDestinationOp),
)
_ATOMICS = (memref.AtomicRMWOp, memref.GenericAtomicRMWOp)
_ARITHMETIC = (Elementwise, vector.ReductionOp, vector.FMAOp)


def is_half(value: Value) -> bool:
    return element_type(value.type) in (F16, BF16)


def can_widen(buffer: Value, callees: Callees) -> bool:
    """Whether only ops that work on any element type see it, here and in callees."""
    flows, views = Flows(), {buffer: None}
    for view in (pending := [buffer]):  # grows as it goes
        for user, position in view.uses():
            made = list(flows.targets(view, user))
            if isinstance(user, func.CallOp) and _has_wide_version(user, callees):
                made = [callees.callee(user).arguments[position]]
            elif is_inactive(user) or not (made or _takes_any_element(user, view)):
                return False
            made += user.results if isinstance(user, ViewLike) else ()
            pending += (value for value in made if value not in views)
            views |= dict.fromkeys(made)
    return True


def _takes_any_element(user: Operation, buffer: Value) -> bool:
    is_stored = stores(user, buffer)
    return isinstance(user, _BUFFER_USERS) and not isinstance(user, _ATOMICS) and not is_stored


def _has_wide_version(call: func.CallOp, callees: Callees) -> bool:
    """Not if it names a 16-bit global, which may be the buffer that it is given."""
    is_open = all(callees.is_differentiated(call, mode) for mode in get_args(Mode))
    has_globals = any(g.type.element in (F16, BF16) for g in callees.mutable_globals(call))
    return is_open and not has_globals and not any(map(is_memref, call.results))


def wide_buffers(function: func.FuncOp, activity: Activity, callees: Callees) -> set[Value]:
    """The views of the active 16-bit allocations that can become f32."""
    aliases = Aliases()
    allocated = (op.result for op in function.find(memref.AllocLikeOp))
    active = (buffer for buffer in allocated if is_half(buffer) and buffer in activity)
    roots = set[Value](buffer for buffer in active if can_widen(buffer, callees))
    while mixed := [root for root in roots if not _are_apart([root], roots, aliases)]:
        roots.difference_update(mixed)
    return {view for root in roots for view in aliases.views(root)}


def _are_apart(buffers: Iterable[Value], wide: set[Value], aliases: Aliases) -> bool:
    """Whether no memref stands for one of them, or else for a buffer that is not `wide`."""
    views = (view for buffer in buffers for view in aliases.views(buffer))
    return all(wide.issuperset(aliases.roots(view)) for view in views)


class WideVersions:
    """Versions of callees that take and give f32 for 16-bit floats, with the same results."""

    def __init__(self, callees: Callees) -> None:
        self.callees = callees
        self._versions: dict[tuple[func.FuncOp, FunctionType], func.FuncOp] = {}

    def redirect(self, call: func.CallOp) -> None:
        """To the version that has the types which the call has now."""
        callee = self.callees.callee(call)
        key = _, type_ = callee, FunctionType(call.operand_types, call.result_types)
        if type_ is callee.function_type:
            return
        if key not in self._versions:
            self._versions[key] = version = func.private_copy(callee, "wide_", self.callees.symbols)
            version.function_type, aliases = type_, Aliases()
            given = [a for a, t in zip(version.arguments, type_.inputs, strict=True) if a.type != t]
            buffers = set[Value](filter(is_memref, given))
            if not _are_apart(buffers, buffers, aliases):
                raise call.error(f"{SUMS_IN_16_BITS}; {ADVICE}")
            views = {view for buffer in buffers for view in aliases.views(buffer)}
            _Widening(version, None, views, self).run(given)
        call.callee = self._versions[key].sym_name


def widen_halves(function: func.FuncOp, activity: Activity, versions: WideVersions) -> None:
    buffers = wide_buffers(function, activity, versions.callees)
    _Widening(function, activity, buffers, versions).run()


class _Widening:
    """Without `activity` it makes a wide version, whose own arithmetic stays as it is."""

    def __init__(
        self,
        function: func.FuncOp,
        activity: Activity | None,
        buffers: set[Value],
        versions: WideVersions,
    ) -> None:
        self._activity, self._buffers, self._versions = activity, buffers, versions
        self._ops = function.walk()[1:]
        self._narrow: dict[Value, Type] = {}  # the former types of the values that are now f32
        self._extended: dict[Value, Value] = {}

    def run(self, arguments: Iterable[Value] = ()) -> None:
        wanted = {op: self._wide_operands(op) for op in self._ops}
        active = set(filter(self._is_active, self._ops))
        retyped = [(op, value) for op in self._ops for value in self._wide_values(op)]
        for op, value in retyped:
            if isinstance(op, _ARITHMETIC) and not isinstance(op, arith.SelectOp):
                op.attributes[ROUNDED] = element_type(value.type)
        for value in {*arguments, *self._buffers, *(value for _, value in retyped)}:
            self._narrow[value], value.type = value.type, with_element_type(value.type, F32)
        for op in self._ops:
            pairs = zip(op.operands, wanted[op], strict=True)
            op.set_operands([self._fit(v, op, is_wide, op in active) for v, is_wide in pairs])
            if isinstance(op, func.CallOp):
                self._versions.redirect(op)

    def _is_active(self, item: Operation | Value) -> bool:
        if self._activity is None:
            return False
        return item in self._activity if isinstance(item, Value) else self._activity.is_active(item)

    def _is_wide(self, op: Operation) -> bool:
        """Whether all its 16-bit operands and results become f32, but for buffers."""
        if isinstance(op, Terminator):
            return op.parent_op is not None and self._is_wide(op.parent_op)
        if isinstance(op, func.FuncOp):
            return self._activity is None
        if isinstance(op, func.CallOp):
            callees = self._versions.callees
            recurs = callees.is_recursive(callees.callee(op)) and _has_wide_version(op, callees)
            return recurs or not self._buffers.isdisjoint(op.operands)
        buffers = [v for v in (*op.operands, *op.results) if is_memref(v) and is_half(v)]
        if buffers and not op.regions:
            return self._buffers.issuperset(buffers)
        if isinstance(op, ParallelLike | scf.ReduceOp | arith.CastOp):
            return False
        is_known = op.dialect in ("affine", "scf", "tensor", "vector", "bufferization")
        is_known |= isinstance(op, Elementwise | linalg.GenericOp)
        return is_known and self._is_active(op)

    def _is_widened(self, operand: Value, op: linalg.GenericOp) -> bool:
        """An input without a derivative is left as it is, and extended element by element."""
        if is_memref(operand):
            return operand in self._buffers
        return self._is_wide(op) and (self._is_active(operand) or operand in op.outs)

    def _wide_operands(self, op: Operation) -> list[bool]:
        if not any(map(is_half, op.operands)):
            return [False] * len(op.operands)
        if isinstance(op, linalg.GenericOp):
            return [self._is_widened(operand, op) for operand in op.operands]
        if isinstance(op, Terminator) and isinstance(generic := op.parent_op, linalg.GenericOp):
            return [self._is_widened(output, generic) for output in generic.outs]
        return [self._is_wide(op)] * len(op.operands)

    def _wide_values(self, op: Operation) -> list[Value]:
        """Those of its results and block arguments that become f32."""
        values: list[Value] = [*op.results]
        values += (a for region in op.regions for block in region.blocks for a in block.arguments)
        if not any(map(is_half, values)):
            return []
        if isinstance(op, linalg.GenericOp):
            sources = (*op.outs[: len(op.results)], *op.operands)
            values = [v for v, s in zip(values, sources, strict=True) if self._is_widened(s, op)]
        elif not self._is_wide(op):
            return []
        return [v for v in values if is_half(v) and not is_memref(v)]

    def _fit(self, value: Value, user: Operation, is_wide: bool, is_active: bool) -> Value:
        """All active uses start from one f32 value, which so collects their adjoints."""
        if is_memref(value) or isinstance(user, tensor.DimOp):
            return value
        if value in self._narrow:
            wide, narrow = value, self._narrow[value]
        elif is_half(value) and (is_wide or (is_active and self._is_active(value))):
            if value not in self._extended:
                self._extended[value] = _cast(Builder.after_definition(value), value, F32)
            wide, narrow = self._extended[value], value.type
        else:
            return value
        return wide if is_wide else _cast(Builder.before(user), wide, element_type(narrow))


def _cast(b: Builder, value: Value, element: Type) -> Value:
    cls = arith.ExtFOp if element is F32 else arith.TruncFOp
    op = b.insert(cls(value, with_element_type(value.type, element)))
    return convert_elementwise(op).result if isinstance(value.type, TensorType) else op.result


def restore_rounding(function: func.FuncOp) -> None:
    for op in function.walk():
        if isinstance(half := op.attributes.pop(ROUNDED, None), Type):
            r = Rewriter.before(op)
            operands = [
                _cast(r, v, half) if element_type(v.type) is F32 else v for v in op.operands
            ]
            twin = r.insert(op.recreate(operands, [with_element_type(op.result.type, half)]))
            r.replace(op, _cast(r, twin.result, F32))
