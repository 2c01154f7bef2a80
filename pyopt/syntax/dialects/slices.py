"""Custom syntax that memref and tensor ops share: slices, reshapes and sizes."""

from __future__ import annotations

from pyopt.dialects.reshapes import CollapsingOp, ExpandingOp, ReassociativeOp, output_shape_fields
from pyopt.dialects.slices import Slice, SliceOp
from pyopt.ir import INDEX, Attribute, FunctionType, Mixed, Operation, Type
from pyopt.syntax import Attrs, Printer, Reader, Token, rule, shape, with_attrs

SLICE_ATTRS = ("static_offsets", "static_sizes", "static_strides")


@rule
def slice(r: Reader, offsets: list[Mixed], sizes: list[Mixed], strides: list[Mixed]) -> Slice:
    return Slice(offsets, sizes, strides)


def print_slice(op: SliceOp, p: Printer) -> str:
    """`[offsets] [sizes] [strides]` and the attribute dictionary."""
    return " ".join(f"[{p.mixed(entries)}]" for entries in op.slice) + p.attrs(op, *SLICE_ATTRS)


@rule
def slice_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    slice_: Slice,
    attrs: Attrs,
    source: Type,
    result: Type,
) -> Operation:
    return with_attrs(cls.build(source=r.use(name, source), result=result, **slice_.fields), attrs)


def print_slice_op(op: SliceOp, p: Printer) -> str:
    """For `shape("SLICE_OP", ...)`."""
    source = op.operands[0]
    return f" {p.value(source)}{print_slice(op, p)} : {p.type_of(source)} to {p.type_of(op.result)}"


@rule
def collapse_shape_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    groups: Attribute,
    attrs: Attrs,
    source: Type,
    result: Type,
) -> Operation:
    return cls.create([r.use(name, source)], [result], attrs | {"reassociation": groups})


@rule
def expand_shape_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    groups: Attribute,
    sizes: list[Mixed],
    attrs: Attrs,
    source: Type,
    result: Type,
) -> Operation:
    op = cls.build(src=r.use(name, source), result=result, **output_shape_fields(sizes))
    return with_attrs(op, attrs | {"reassociation": groups})


@shape("COLLAPSE_SHAPE_OP", CollapsingOp)
@shape("EXPAND_SHAPE_OP", ExpandingOp)
def print_reassociation(op: ReassociativeOp, p: Printer) -> str:
    text = f" {p.value(op.src)} {p.attribute(op.attributes['reassociation'])}"
    if isinstance(op, ExpandingOp):
        text += f" output_shape [{p.mixed(op.mixed_output_shape)}]"
    text += p.attrs(op, "reassociation", "static_output_shape")
    return f"{text} : {p.type_of(op.src)} into {p.type_of(op.result)}"


@rule
def reshape_op(
    r: Reader, cls: type[Operation], source: Token, sizes: Token, attrs: Attrs, type_: FunctionType
) -> Operation:
    return cls.create(r.uses([source, sizes], type_.inputs), type_.results, attrs)


def print_reshape_op(op: Operation, p: Printer) -> str:
    """For `shape("RESHAPE_OP", ...)`."""
    source, sizes = map(p.value, op.operands)
    return f" {source}({sizes}){p.attrs(op)} : {p.functional_type(op)}"


@rule
def dim_op(
    r: Reader, cls: type[Operation], attrs: Attrs, source: Token, index: Token, type_: Type
) -> Operation:
    return cls.create([r.use(source, type_), r.index(index)], [INDEX], attrs)


def print_dim(op: Operation, p: Printer) -> str:
    """For `shape("DIM_OP", ...)`."""
    return f"{p.attrs(op)} {p.values(op.operands)} : {p.type_of(op.operands[0])}"
