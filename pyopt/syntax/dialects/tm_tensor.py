"""Custom syntax of the tm_tensor dialect."""

from __future__ import annotations

from pyopt.dialects import tm_tensor
from pyopt.ir import Attribute, IntegerAttr, Operation, Region, Type, Value
from pyopt.syntax import Attrs, Printer, Reader, print_yield, rule, shape, with_attrs

_CLAUSES = ("dimension", "inclusive", "unique_indices")

shape("YIELD_OP", tm_tensor.YieldOp)(print_yield)


@rule
def tm_tensor_op(
    r: Reader,
    cls: type[Operation],
    attrs: Attrs,
    dimension: Attribute | None,
    inclusive: Attribute | None,
    unique_indices: Attribute | None,
    inputs: list[Value],
    outputs: list[Value],
    region: Region,
    results: list[Type],
) -> Operation:
    op = cls.build(inputs=inputs, outputs=outputs, updated=results, region=region)
    clauses = zip(_CLAUSES, (dimension, inclusive, unique_indices), strict=True)
    return with_attrs(op, attrs | {name: value for name, value in clauses if value is not None})


@shape("TM_TENSOR_OP", tm_tensor.ScanOp, tm_tensor.ScatterOp, tm_tensor.SortOp, tm_tensor.TopkOp)
def print_updating_op(op: tm_tensor.UpdatingOp, p: Printer) -> str:
    text = p.attrs(op, *_CLAUSES, "operandSegmentSizes")
    for name in _CLAUSES:
        if isinstance(clause := op.attributes.get(name), IntegerAttr):
            text += f" {name}({p.attribute(clause).removesuffix(' : i64')})"
    text += f" ins({p.typed_values(op.inputs)})" if op.inputs else ""
    text += f" outs({p.typed_values(op.outputs)}) {p.region(op.region)}"
    return f"{text} -> {p.types(op.result_types)}"
