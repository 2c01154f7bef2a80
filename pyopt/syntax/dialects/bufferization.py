"""Custom syntax of the bufferization dialect."""

from __future__ import annotations

from pyopt.dialects.bufferization import (
    AllocTensorOp,
    CloneOp,
    MaterializeInDestinationOp,
    ToBufferOp,
    ToTensorOp,
)
from pyopt.ir import INDEX, UNIT, FunctionType, Operation, Type
from pyopt.syntax import Attrs, Printer, Reader, Token, print_cast, rule, shape, with_attrs

shape("CAST_OP", CloneOp)(print_cast)


def _read_flags(cls: type[Operation], words: list[str]) -> Attrs:
    known = [field.key for field in cls.schema.attributes]
    if words != [key for key in known if key in words]:
        raise ValueError(f"expected some of '{' '.join(known)}', not '{' '.join(words)}'")
    return dict.fromkeys(words, UNIT)


def _spell_flags(op: Operation) -> str:
    return "".join(f" {field.key}" for field in op.schema.attributes if field.key in op.attributes)


@rule
def bufferization_alloc_op(
    r: Reader,
    _: type,
    sizes: list[Token],
    copy: Token | None,
    hint: Token | None,
    attrs: Attrs,
    type_: Type,
) -> Operation:
    op = AllocTensorOp(type_, r.uses(sizes, INDEX), None if copy is None else r.use(copy, type_))
    op.size_hint = None if hint is None else r.index(hint)
    return with_attrs(op, attrs)


@shape("BUFFERIZATION_ALLOC_OP", AllocTensorOp)
def print_alloc_tensor(op: AllocTensorOp, p: Printer) -> str:
    copy = f" copy({p.value(op.copy)})" if op.copy else ""
    hint = f" size_hint={p.value(op.size_hint)}" if op.size_hint else ""
    return f"({p.values(op.dynamic_sizes)}){copy}{hint}{p.attrs(op)} : {p.type_of(op.result)}"


@rule
def bufferization_convert_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    flags: list[str],
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    return cls.create([r.use(value, source)], [target], _read_flags(cls, flags) | attrs)


@shape("BUFFERIZATION_CONVERT_OP", ToTensorOp, ToBufferOp)
def print_conversion(op: Operation, p: Printer) -> str:
    head = f" {p.values(op.operands)}{_spell_flags(op)}{p.attrs(op, *op.schema.inherent)}"
    return f"{head} : {p.types_of(op.operands)} to {p.type_of(op.result)}"


@rule
def bufferization_materialize_op(
    r: Reader,
    cls: type[Operation],
    source: Token,
    flags: list[str],
    dest: Token,
    attrs: Attrs,
    type_: FunctionType,
) -> Operation:
    operands = r.uses([source, dest], type_.inputs)
    return cls.create(operands, type_.results, _read_flags(cls, flags) | attrs)


@shape("BUFFERIZATION_MATERIALIZE_OP", MaterializeInDestinationOp)
def print_materialize(op: MaterializeInDestinationOp, p: Printer) -> str:
    head = f" {p.value(op.source)} in{_spell_flags(op)} {p.value(op.dest)}"
    return f"{head}{p.attrs(op, *op.schema.inherent)} : {p.functional_type(op)}"
