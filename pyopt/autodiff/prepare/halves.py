"""Has derivatives of f16 and bf16 values computed and summed in f32.

The rules see a function whose active values are f32. Its arithmetic carries a mark, by which
`restore_rounding` later makes it the 16-bit arithmetic that it was, so results keep their bits.
"""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.marks import ROUNDED, is_inactive
from pyopt.dialects import arith, bufferization, func, linalg, memref, scf, tensor, vector
from pyopt.ir import (
    BF16,
    F16,
    F32,
    Builder,
    Elementwise,
    IndexedAccess,
    Operation,
    ParallelLike,
    Rewriter,
    TensorType,
    Terminator,
    Type,
    Value,
    element_type,
    with_element_type,
)
from pyopt.lowering.linalg_generalize import convert_elementwise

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


def can_widen(buffer: Value, aliases: Aliases) -> bool:
    """Whether only ops that work on any element type see it."""
    return all(
        isinstance(user, _BUFFER_USERS) and not isinstance(user, _ATOMICS) and not is_inactive(user)
        for view in aliases.views(buffer)
        for user in view.users
    ) and not aliases.escapes(buffer)


def widen_halves(function: func.FuncOp, activity: Activity) -> None:
    _Widening(function, activity).run()


class _Widening:
    def __init__(self, function: func.FuncOp, activity: Activity) -> None:
        self._activity, aliases = activity, Aliases()
        self._ops = function.walk()[1:]
        allocated = (op.result for op in self._ops if isinstance(op, memref.AllocLikeOp))
        buffers = (b for b in allocated if is_half(b) and b in activity and can_widen(b, aliases))
        self._buffers = {view for buffer in buffers for view in aliases.views(buffer)}
        self._narrow: dict[Value, Type] = {}  # the former types of the values that are now f32
        self._extended: dict[Value, Value] = {}

    def run(self) -> None:
        wanted = {op: self._wide_operands(op) for op in self._ops}
        active = set(filter(self._activity.is_active, self._ops))
        retyped = [(op, value) for op in self._ops for value in self._wide_values(op)]
        for op, value in retyped:
            if isinstance(op, _ARITHMETIC) and not isinstance(op, arith.SelectOp):
                op.attributes[ROUNDED] = element_type(value.type)
            self._narrow[value], value.type = value.type, with_element_type(value.type, F32)
        for op in self._ops:
            pairs = zip(op.operands, wanted[op], strict=True)
            op.set_operands([self._fit(v, op, is_wide, op in active) for v, is_wide in pairs])

    def _is_wide(self, op: Operation) -> bool:
        """Whether all its 16-bit operands and results become f32."""
        if isinstance(op, Terminator):
            return op.parent_op is not None and self._is_wide(op.parent_op)
        buffers = [v for v in (*op.operands, *op.results) if is_memref(v) and is_half(v)]
        if buffers and not op.regions:
            return self._buffers.issuperset(buffers)
        if isinstance(op, ParallelLike | scf.ReduceOp | arith.CastOp | func.FuncOp):
            return False
        is_known = op.dialect in ("affine", "scf", "tensor", "vector", "bufferization")
        is_known |= isinstance(op, Elementwise | linalg.GenericOp)
        return is_known and self._activity.is_active(op)

    def _is_widened(self, operand: Value, op: linalg.GenericOp) -> bool:
        """An input without a derivative is left as it is, and extended element by element."""
        if is_memref(operand):
            return operand in self._buffers
        return self._is_wide(op) and (operand in self._activity or operand in op.outs)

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
        return [v for v in values if is_half(v) and (not is_memref(v) or v in self._buffers)]

    def _fit(self, value: Value, user: Operation, is_wide: bool, is_active: bool) -> Value:
        """All active uses start from one f32 value, which so collects their adjoints."""
        if is_memref(value) or isinstance(user, tensor.DimOp):
            return value
        if value in self._narrow:
            wide, narrow = value, self._narrow[value]
        elif is_half(value) and (is_wide or (is_active and value in self._activity)):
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
