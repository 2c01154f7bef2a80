"""Refuses to return a buffer that the caller could not free through its one pointer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import func, memref
from pyopt.ir import (
    BlockArgument,
    MemRefType,
    Operation,
    OpResult,
    Symbols,
    Value,
    ViewLike,
    constant_int,
)


class _Trace(NamedTuple):
    """A memref that a returned one comes from."""

    value: Value
    shifted_by: Operation | None = None  # an op on the way that moves the data pointer
    from_base: bool = False  # whether an op on the way discards this memref's offset
    calls: tuple[func.CallOp, ...] = ()  # those through whose results the way leads


class ReturnedViews:
    def __init__(self, abi: str) -> None:
        self._abi = abi
        self._symbols = Symbols()
        self._flows = Flows()

    def check(self, function: func.FuncOp) -> None:
        for exit_ in function.find(func.ReturnOp):
            returned = [v for v in exit_.values if isinstance(v.type, MemRefType)]
            pending = [_Trace(value) for value in returned]
            seen = set(pending)
            while pending:
                trace = pending.pop()
                if (cause := self._shift_from_allocation(trace)) is not None:
                    raise exit_.error(
                        f"returns a shifted view of a buffer that the caller has to free, but "
                        f"'--memref-abi={self._abi}' passes only the data pointer; return the "
                        "whole buffer or a copy"
                    ).with_note(cause.loc, "the data pointer may leave the buffer's start here")
                earlier = [step for step in self._steps_back(trace) if step not in seen]
                seen.update(earlier)
                pending += earlier

    def _callee(self, op: Operation | None) -> func.FuncOp | None:
        """The function with a body that `op` calls."""
        callee = self._symbols.lookup(op, op.callee) if isinstance(op, func.CallOp) else None
        return callee if isinstance(callee, func.FuncOp) and not callee.is_declaration else None

    def _shift_from_allocation(self, trace: _Trace) -> Operation | None:
        op, type_ = trace.value.defining_op, trace.value.type
        if isinstance(op, memref.AllocOp | memref.ReallocOp) and isinstance(type_, MemRefType):
            has_offset = type_.strided_layout is not None and type_.strided_layout.offset != 0
            return trace.shifted_by or (op if has_offset and not trace.from_base else None)
        is_foreign = isinstance(op, func.CallOp | func.CallIndirectOp) and not self._callee(op)
        return trace.shifted_by if is_foreign else None

    def _steps_back(self, trace: _Trace) -> Iterator[_Trace]:
        value, op = trace.value, trace.value.defining_op
        for source in self._flows.sources(value) or ():
            yield trace._replace(value=source)
        if isinstance(op, ViewLike):
            yield _through_view(trace, op)
        elif isinstance(op, func.CallOp) and (callee := self._callee(op)) and op not in trace.calls:
            assert isinstance(value, OpResult)
            for exit_ in callee.find(func.ReturnOp):
                yield trace._replace(value=exit_.values[value.index], calls=(*trace.calls, op))
        elif isinstance(value, BlockArgument) and trace.calls:
            callee = self._callee(trace.calls[-1])
            if callee is not None and value.block is callee.body.entry:
                passed = trace.calls[-1].arguments[value.index]
                yield trace._replace(value=passed, calls=trace.calls[:-1])


def _through_view(trace: _Trace, op: ViewLike) -> _Trace:
    shifts: list[int | Value] = []
    if isinstance(op, memref.ViewOp):  # it moves the base as well
        shifts = [op.byte_shift]
    elif isinstance(op, memref.SubViewOp | memref.ReinterpretCastOp) and not trace.from_base:
        shifts = list(op.mixed_offsets)
    moves = any(constant_int(shift) != 0 for shift in shifts)
    rebases = isinstance(op, memref.ReinterpretCastOp | memref.ExtractStridedMetadataOp)
    return trace._replace(
        value=op.view_source,
        shifted_by=trace.shifted_by or (op if moves else None),
        from_base=trace.from_base or rebases,
    )
