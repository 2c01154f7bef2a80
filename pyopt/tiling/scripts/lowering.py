"""The steps that take tiles towards machine code: they pad, vectorize, hoist and bufferize."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from pyopt.dialects import bufferization, linalg, scf, tensor, transform
from pyopt.ir import IsolatedFromAbove, Operation, Rewriter, Value
from pyopt.lowering.vectors import simplification
from pyopt.passes.greedy import apply_patterns
from pyopt.passes.registry import find_pass
from pyopt.tiling.hoisting import hoist_subsets, hoist_transfers
from pyopt.tiling.interface import Refusal
from pyopt.tiling.padding import lower_pack, lower_unpack, pad_operands
from pyopt.tiling.scripts.interpreter import Failure, Interpreter, Ops, attempt, steps
from pyopt.tiling.vectorization import vectorize


def _numbers(step: Operation, sizes: Sequence[int | Value]) -> list[int]:
    numbers = []
    for size in sizes:
        parameter = None if isinstance(size, int) else size.defined_by(transform.ParamConstantOp)
        if parameter is None and not isinstance(size, int):
            raise Failure.of(step, "expects each size to be a number or a constant parameter")
        numbers.append(parameter.value.value if parameter else size)
    return numbers  # type: ignore[return-value]


@steps(transform.VectorizeOp)
def vectorize_each(
    step: transform.VectorizeOp, _: Interpreter, operands: Sequence[Ops]
) -> list[Ops]:
    for op in operands[0]:
        with attempt(step, "vectorize", op):
            vectorize(op, _numbers(step, step.mixed_sizes))
    return []


@steps(transform.VectorizeChildrenOp)
def vectorize_children(
    step: transform.VectorizeChildrenOp, _: Interpreter, operands: Sequence[Ops]
) -> Sequence[Ops]:
    tables = [simplification.through_slices]
    tables += [simplification.through_padding] * step.vectorize_padding
    tables += [simplification.into_contractions] * (not step.keeps_reductions)
    tables += [simplification.without_permutations] * (not step.keeps_permutations)
    for root in operands[0]:
        if not isinstance(root, IsolatedFromAbove):
            raise Failure.of(step, "expects a function or a module", root)
        for op in root.walk():
            is_wanted = isinstance(op, linalg.StructuredOp) or (
                step.vectorize_padding and isinstance(op, tensor.PadOp)
            )
            if is_wanted and root.contains(op):
                with suppress(Refusal):
                    vectorize(op)
        apply_patterns(root, *tables)
    return operands


@steps(transform.PadOp)
def pad_each(step: transform.PadOp, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    twins, pads, copies = Ops(), Ops(), Ops()
    for op in operands[0]:
        with attempt(step, "pad", op):
            if not isinstance(op, linalg.StructuredOp):
                raise Refusal("it is no structured op")
            loops = step.padding_dimensions or range(op.num_loops)
            multiples = _numbers(step, step.mixed_multiples) or [1] * len(loops)
            if len(multiples) != len(loops):
                raise Refusal("it needs one multiple for each padding dimension")
            padded = pad_operands(op, dict(zip(loops, multiples, strict=True)), step.padding_values)
        r, results = Rewriter.before(op), list(padded.corners)
        for number, output in enumerate(op.outputs if step.copy_back_op != "none" else ()):
            is_copy = step.copy_back_op == linalg.CopyOp.name
            cls = linalg.CopyOp if is_copy else bufferization.MaterializeInDestinationOp
            copies.append(r.insert(cls(results[number], output)))
            results[number] = copies[-1].result
        r.replace(op, results)
        twins.append(padded.op)
        pads += padded.pads
    return [twins, pads, copies]


@steps(transform.LowerPackOp, transform.LowerUnPackOp)
def lower_relayouts(step: Operation, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    handles: list[Ops] = [[] for _ in step.results]
    for op in operands[0]:
        if isinstance(step, transform.LowerPackOp) and isinstance(op, linalg.PackOp):
            parts = lower_pack(op, Rewriter.before(op))
        elif isinstance(step, transform.LowerUnPackOp) and isinstance(op, linalg.UnPackOp):
            parts = lower_unpack(op, Rewriter.before(op))
        else:
            raise Failure.of(step, f"cannot lower '{op.name}'", op)
        for handle, part in zip(handles, parts, strict=True):
            handle.append(part)
    return handles


@steps(transform.HoistTransfersOp)
def hoist_all_transfers(step: Operation, _: Interpreter, operands: Sequence[Ops]) -> Sequence[Ops]:
    for root in operands[0]:
        for loop in reversed(root.find(scf.ForOp)):
            hoist_transfers(loop)
    return operands


@steps(transform.HoistSubsetsOp)
def hoist_each_subset(step: Operation, _: Interpreter, operands: Sequence[Ops]) -> list[Ops]:
    for loop in operands[0]:
        if isinstance(loop, scf.ForOp):
            hoist_subsets(loop)
    return []


@steps(transform.OneShotBufferizeOp)
def bufferize_each(
    step: transform.OneShotBufferizeOp, state: Interpreter, operands: Sequence[Ops]
) -> Sequence[Ops]:
    options = {
        "bufferize_function_boundaries": step.bufferize_function_boundaries,
        "allow_unknown_ops": step.allow_unknown_ops,
        "test_analysis_only": step.test_analysis_only,
        "print_conflicts": step.print_conflicts,
        "function_boundary_type_conversion": _LAYOUTS[step.layout or "InferLayoutMap"],
    }
    for op in operands[0]:
        if not isinstance(op, IsolatedFromAbove):
            raise Failure.of(step, "expects a function or a module", op)
        find_pass("one-shot-bufferize").function(op, state.options, **options)
    return operands


_LAYOUTS = {
    "InferLayoutMap": "infer-layout-map",
    "IdentityLayoutMap": "identity-layout-map",
    "FullyDynamicLayoutMap": "fully-dynamic-layout-map",
}
