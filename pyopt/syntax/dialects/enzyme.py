"""Custom syntax of the enzyme dialect."""

from __future__ import annotations

from pyopt.dialects.enzyme import (
    AutoDiffOp,
    ForwardDiffOp,
    IgnoreDerivativesOp,
    JacobianOp,
    atomics,
    batches,
)
from pyopt.ir import (
    I64_ARRAY,
    I64_ATTR,
    FunctionType,
    Operation,
    array_of,
)
from pyopt.syntax import Attrs, Reader, Token, op_format, rule, with_attrs
from pyopt.syntax.dialects.arith import FLAGS


@rule
def enzyme_properties(r: Reader, properties: Attrs, attrs: Attrs) -> Attrs:
    return {**properties, **attrs}


op_format(
    "ENZYME_DIFF_OP", (AutoDiffOp, ForwardDiffOp, JacobianOp), " $fn($inputs)$attrs : type($op)"
)
op_format("ENZYME_IGNORE_OP", IgnoreDerivativesOp, " $input$attrs : type($input) -> type($output)")
op_format("ENZYME_BATCH_OP", batches.BatchOp, " $fn($inputs)$attrs : type($op)")
op_format("ENZYME_CONCAT_OP", batches.ConcatOp, "($inputs)$attrs : type($op)")
op_format("ENZYME_EXTRACT_OP", batches.ExtractOp, " $input[$index]$attrs : type($op)")

_UPDATE = "{ $ordering}$flags$attrs : (type($value), type($memref)) -> type($result)"
op_format(
    "ENZYME_ATOMIC_OP",
    atomics.AtomicRMWOp,
    " $kind $value, $memref[$indices]" + _UPDATE,
    flags=FLAGS,
)
op_format(
    "ENZYME_AFFINE_ATOMIC_OP",
    atomics.AffineAtomicRMWOp,
    " $kind $value, $memref, ($map) [$indices]" + _UPDATE,
    flags=FLAGS,
)


@rule
def enzyme_batch_op(
    r: Reader, _: type, fn: str, names: list[Token], attrs: Attrs, type_: FunctionType
) -> Operation:
    """Enzyme itself prints the shape as a plain list."""
    if (shape := attrs.get("batch_shape")) and (listed := array_of(I64_ATTR)).accepts(shape):
        attrs = {**attrs, "batch_shape": I64_ARRAY.encode(listed.decode(shape))}
    inputs = r.uses(names, type_.inputs)
    return with_attrs(batches.BatchOp.build(fn=fn, inputs=inputs, outputs=type_.results), attrs)
