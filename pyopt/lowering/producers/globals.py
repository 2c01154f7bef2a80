"""Makes a global of ml_program a constant, or if it is mutable a `memref.global`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.build.accesses import load, store
from pyopt.build.values import tensor_of
from pyopt.dialects import arith, bufferization, memref, ml_program
from pyopt.dialects.arrays import cast_to
from pyopt.ir import (
    UNIT,
    Attribute,
    DenseElementsAttr,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Operation,
    Rewriter,
    Symbols,
    TensorType,
    TypedAttr,
    shapes_are_compatible,
)


def lower_globals(ops: Sequence[Operation]) -> None:
    symbols = Symbols()
    for op in ops:
        if isinstance(op, ml_program.GlobalAccess):
            found = symbols.lookup(op, op.global_name)
            assert isinstance(found, ml_program.GlobalOp)
            (_access if found.is_mutable else _constant)(op, found, Rewriter.before(op))
    for op in ops:
        if isinstance(op, ml_program.GlobalOp):
            r = Rewriter.before(op)
            if op.is_mutable:
                type_, is_private = _buffer_type(op), not op.is_public
                r.insert(memref.GlobalOp(op.sym_name, type_, _elements(op), private=is_private))
            r.erase(op)


def _constant(op: Operation, found: ml_program.GlobalOp, r: Rewriter) -> None:
    r.replace(op, cast_to(r, r.value(arith.ConstantOp(_initial_value(found))), found.type))


def _access(op: Operation, found: ml_program.GlobalOp, r: Rewriter) -> None:
    buffer = r.value(memref.GetGlobalOp(found.sym_name, _buffer_type(found)))
    is_tensor = isinstance(found.type, TensorType)
    if op.results:
        r.replace(op, tensor_of(r, buffer) if is_tensor else load(r, buffer))
        return
    if is_tensor:
        r.insert(bufferization.MaterializeInDestinationOp(op.operands[0], buffer))
    else:
        store(r, op.operands[0], buffer)
    r.erase(op)


def _buffer_type(op: ml_program.GlobalOp) -> MemRefType:
    if isinstance(op.type, TensorType) and op.type.is_static:
        return MemRefType(op.type.shape, op.type.element)
    if isinstance(op.type, FloatType | IntegerType | IndexType):
        return MemRefType((), op.type)
    raise op.error("must hold a number or a tensor of known shape, to be both mutable and compiled")


def _initial_value(op: ml_program.GlobalOp) -> TypedAttr:
    match op.value:
        case TypedAttr(type=given) as value if given is op.type:
            return value
        case TypedAttr(type=TensorType() as given) as value if isinstance(op.type, TensorType):
            if given.element is op.type.element and shapes_are_compatible(
                given.shape, op.type.shape
            ):
                return value
    raise op.error(f"needs an initial value of type '{op.type}'")


def _elements(op: ml_program.GlobalOp) -> Attribute:
    value = UNIT if op.value is None else _initial_value(op)
    if isinstance(value, FloatAttr | IntegerAttr):
        return DenseElementsAttr.of(TensorType((), value.type), [value])
    return value
