"""Carries `enzyme.inactive` through passes that know nothing of it.

A pass may fold a marked op away, look through it, or rebuild it without its attributes. So for the
time of a pass the op stands between two fences, and its results go through barriers:

    %y = op {inactive}    ->    "begin"; %x = op {inactive}; "end"; %y = ignore_derivatives %x

Afterwards whatever writes between the fences gets the mark, and a barrier whose operand has lost
the mark becomes a marked identity. If the pass has left the op alone, nothing changes.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.dialects import enzyme, math, memref, tensor
from pyopt.ir import (
    I64,
    UNIT,
    WRITE,
    Builder,
    ConstantLike,
    IntegerAttr,
    MemRefType,
    Operation,
    Rewriter,
    Symbol,
    TensorType,
    Terminator,
    UnrankedType,
    Value,
    all_effects,
)
from pyopt.ir.nesting import captured_values, nested_ops
from pyopt.passes.marks.pins import insert_pin
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

# On an op, or on a function for all its calls: no derivative passes through it.
INACTIVE = "enzyme.inactive"

_BEGIN, _END = "pin.begin", "pin.end"
_OWNER, _NUMBER, _HELD = "enzyme.fence", "number", "held"
_owners = count()  # a pass that runs within another leaves the outer one's fences alone


@register_pass("drop-inactive-marks")
def drop_inactive_marks(root: Operation, options: CompileOptions) -> None:
    """Remove `enzyme.inactive`, which holds ops back for a later differentiation."""
    unfence(root)
    for op in root.walk():
        op.attributes.pop(INACTIVE, None)


def stop_derivative(b: Builder, value: Value) -> Value:
    """An identity that no pass removes, so that a later differentiation still stops."""
    if not enzyme.holds_floats(value.type):
        return value
    identity: Operation
    if isinstance(value.type, MemRefType):
        identity = memref.AssumeAlignmentOp(value, 1)
    elif isinstance(value.type, TensorType):
        identity = tensor.CastOp.create([value], [value.type])
    else:
        identity = math.CopySignOp(value, value)
    identity.attributes[INACTIVE] = UNIT
    return b.value(identity)


def outermost_inactive(op: Operation) -> list[Operation]:
    found = []
    for nested in nested_ops(op):
        is_marked = INACTIVE in nested.attributes and not isinstance(nested, Symbol)
        found += [nested] if is_marked else outermost_inactive(nested) if nested.regions else []
    return found


@contextmanager
def fencing_inactive_ops(root: Operation) -> Iterator[None]:
    marked = [
        op for op in outermost_inactive(root) if not isinstance(op, Terminator | ConstantLike)
    ]
    owner = IntegerAttr(I64, next(_owners))
    for number, op in enumerate(marked):
        _fence(op, owner, IntegerAttr(I64, number))
    try:
        yield
    finally:
        _take_down(
            [op for op in root.walk() if op.attributes.get(_OWNER) is owner] if marked else []
        )


def unfence(root: Operation) -> None:
    """For a pass that reads the marks itself, though it may run within another."""
    _take_down([op for op in root.walk() if _OWNER in op.attributes])


def _writes(op: Operation) -> bool:
    return any(kind is WRITE for kind, _ in all_effects(op))


def _fence(op: Operation, owner: IntegerAttr, number: IntegerAttr) -> None:
    after = Builder.after(op)
    if op.regions or _writes(op):
        # Given the buffers, the fences stop even a store to a private one from being forwarded.
        buffers = list(filter(is_memref, (*op.operands, *captured_values(op))))
        held = {_OWNER: owner, _NUMBER: number, _HELD: op.attributes[INACTIVE]}
        insert_pin(Builder.before(op), _BEGIN, held, buffers)
        insert_pin(after, _END, held, buffers)
    for result in op.results:
        if enzyme.holds_floats(result.type) and result.users:
            barrier = enzyme.IgnoreDerivativesOp(result)
            barrier.attributes[_OWNER] = owner
            result.replace_uses_with(barrier.result)
            after.insert(barrier).set_operands([result])


def _take_down(pins: list[Operation]) -> None:
    for begin in (pin for pin in pins if pin.name == _BEGIN):
        for op in _fenced_ops(begin):
            if _writes(op):
                op.attributes[INACTIVE] = begin.attributes[_HELD]
    for pin in pins:
        if not isinstance(pin, enzyme.IgnoreDerivativesOp):
            pin.erase()
            continue
        r, source = Rewriter.before(pin), pin.input.defining_op
        if source and (INACTIVE in source.attributes or isinstance(source, ConstantLike)):
            r.replace(pin, pin.input)
        elif isinstance(pin.input.type, UnrankedType):  # there is no identity for it
            del pin.attributes[_OWNER]
        else:
            r.replace(pin, stop_derivative(r, pin.input))


def _fenced_ops(begin: Operation) -> Iterator[Operation]:
    """Those up to its other fence, which branches may have put in another block."""
    starts = [begin.next]
    for op in starts:  # grows as it goes
        while op is not None and not (op.name == _END and op.attributes == begin.attributes):
            starts += (block.first for block in op.successors if block.first not in starts)
            yield from () if op.name in (_BEGIN, _END) else (op,)
            op = op.next
