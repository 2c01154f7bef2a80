"""Passes that spell single ops with simpler ones, for tools that take only those."""

from __future__ import annotations

from typing import Annotated

from pyopt.analysis.index import Index, minimum, product
from pyopt.build.accesses import copy_elements
from pyopt.build.indices import emit_all
from pyopt.build.scalars import Scalar
from pyopt.build.values import typed_sizes
from pyopt.dialects import affine, arith, bufferization, memref, tensor
from pyopt.dialects.affine.expansion import expand_delinearize, expand_linearize
from pyopt.ir import Builder, MemRefType, Mixed, Operation, Rewriter
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.passes import CompileOptions, register_pass, run_pipeline

# The comparison by which each gives its first operand.
_EXTREMA: dict[type[Operation], str] = {
    arith.MaxSIOp: "sgt",
    arith.MinSIOp: "slt",
    arith.MaxUIOp: "ugt",
    arith.MinUIOp: "ult",
}


@register_pass("arith-expand")
def expand_arith(
    root: Operation,
    options: CompileOptions,
    *,
    include_bf16: Annotated[bool, "accepted; bf16 is always converted by its bits"] = False,
    include_f4e2m1: Annotated[bool, "also arithmetic on floats of 8 bits or fewer"] = False,
    include_f8e8m0: Annotated[bool, "the same"] = False,
) -> None:
    """Write divisions that round up or down, and integer extrema, with simpler ops."""
    for op in root.find(arith.IntegerBinaryOp):
        r = Rewriter.before(op)
        lhs, rhs = Scalar(r, op.lhs), Scalar(r, op.rhs)
        if type(op) in _EXTREMA:
            r.replace(op, lhs.compare(_EXTREMA[type(op)], rhs).select(lhs, rhs).value)
        elif isinstance(op, arith.CeilDivUIOp | arith.CeilDivSIOp | arith.FloorDivSIOp):
            r.replace(op, _rounded_quotient(op, lhs, rhs).value)
    if include_f4e2m1 or include_f8e8m0:
        run_pipeline(root, "convert-arith-to-apfloat", options)


def _rounded_quotient(op: Operation, lhs: Scalar, rhs: Scalar) -> Scalar:
    is_unsigned = isinstance(op, arith.CeilDivUIOp)
    quotient = lhs.apply(arith.DivUIOp if is_unsigned else arith.DivSIOp, rhs)
    is_inexact, one = quotient * rhs != lhs, lhs.lift(1)
    if is_unsigned:
        return is_inexact.select(quotient + one, quotient)
    is_negative = (lhs ^ rhs).compare("slt", 0)
    if isinstance(op, arith.FloorDivSIOp):
        return (is_inexact & is_negative).select(quotient - one, quotient)
    return (is_inexact & (lhs ^ rhs).compare("sge", 0)).select(quotient + one, quotient)


@register_pass("memref-expand")
def expand_memref(root: Operation, options: CompileOptions) -> None:
    """Write each memref.reshape to a known rank as a memref.reinterpret_cast."""
    for op in root.find(memref.ReshapeOp):
        if isinstance(type_ := op.result.type, MemRefType):
            r, sizes = Rewriter.before(op), list[Mixed]()
            for dim, size in enumerate(type_.shape):
                if size is None:
                    loaded = Scalar(
                        r, r.value(memref.LoadOp(op.shape, [arith.index_value(r, dim)]))
                    )
                    sizes.append(loaded.to("index").value)
                else:
                    sizes.append(size)
            strides = [product(map(Index.of, sizes[dim + 1 :])) for dim in range(type_.rank)]
            r.replace(
                op, memref.ReinterpretCastOp(op.source, 0, sizes, emit_all(r, strides), type_)
            )


@register_pass("expand-realloc")
def expand_reallocs(
    root: Operation,
    options: CompileOptions,
    *,
    emit_deallocs: Annotated[bool, "free the old buffer"] = True,
) -> None:
    """Write each memref.realloc as an allocation and a copy."""
    for op in root.find(memref.ReallocOp):
        expand_realloc(op, Rewriter.before(op), emit_deallocs)
    legalize_affine(root)


def expand_realloc(op: memref.ReallocOp, r: Rewriter, frees: bool = True) -> None:
    sizes = [op.dynamic_result_size] if op.dynamic_result_size else []
    new = r.value(memref.AllocOp(op.result.type, sizes, alignment=op.alignment))
    kept = minimum(*(Index.of(typed_sizes(buffer)[0]) for buffer in (op.source, new)))
    copy_elements(r, [kept], (op.source,), (new,))
    if frees:
        r.insert(memref.DeallocOp(op.source))
    r.replace(op, new)


@register_pass("affine-expand-index-ops")
def expand_index_ops(root: Operation, options: CompileOptions) -> None:
    """Write affine.linearize_index and affine.delinearize_index with arith."""
    for joined in root.find(affine.LinearizeIndexOp):
        Rewriter.before(joined).replace(joined, expand_linearize(Builder.before(joined), joined))
    for split in root.find(affine.DelinearizeIndexOp):
        Rewriter.before(split).replace(split, expand_delinearize(Builder.before(split), split))
    legalize_affine(root)


@register_pass("empty-tensor-to-alloc-tensor")
def allocate_empty_tensors(root: Operation, options: CompileOptions) -> None:
    """Replace each tensor.empty with a bufferization.alloc_tensor."""
    for op in root.find(tensor.EmptyOp):
        Rewriter.before(op).replace(op, bufferization.AllocTensorOp(op.result.type, op.operands))
