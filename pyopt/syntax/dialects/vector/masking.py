"""Custom syntax of `vector.mask`."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.ir import Operation, Region, Type
from pyopt.syntax import Attrs, Printer, Reader, Token, op_format, rule, shape, with_attrs
from pyopt.syntax.rules.regions import terminated

op_format("TYPED_OPERANDS_OP", vector.YieldOp, "{ $operands}$attrs{ : type($operands)}")


@rule
def vector_mask_op(
    r: Reader,
    _: type,
    mask: Token,
    passthru: Token | None,
    region: Region,
    attrs: Attrs,
    mask_type: Type,
    types: list[Type],
) -> Operation:
    if passthru is not None and not types:
        raise ValueError("expects a result if passthru operand is provided")
    masked = region.entry.last if region.blocks else None
    op = vector.MaskOp.build(
        mask=r.use(mask, mask_type),
        passthru=passthru and r.use(passthru, types[0]),
        outputs=types,
        region=terminated(region, lambda: vector.YieldOp(masked.results if masked else ())),
    )
    return with_attrs(op, attrs)


@shape("VECTOR_MASK_OP", vector.MaskOp)
def print_mask(op: vector.MaskOp, p: Printer) -> str:
    inner = op.region.entry.ops[0]
    text = p.op(inner)
    text = text.partition(" = ")[2] if inner.results else text
    results = f" -> {p.types_of(op.results)}" if op.results else ""
    return f" {p.values(op.operands)} {{ {text} }}{p.attrs(op)} : {p.type_of(op.mask)}{results}"
