"""Brings a program to the form in which the Loop IR can read its nests."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pyopt.dialects import arith, memref
from pyopt.ir import ANY_TENSOR, Builder, FloatType, Operation
from pyopt.passes import CompileOptions, run_pipeline

_LOWER_TENSORS = (
    "convert-elementwise-to-linalg,linalg-decompose,linalg-fuse-elementwise-ops{only-profitable},"
    "lower-tensors,convert-bufferization-to-memref"
)
_ANY_ORDER = arith.FastMathAttr(frozenset({"reassoc"}))


def lower_to_loops(root: Operation, options: CompileOptions) -> None:
    dialects = {op.dialect for op in root.walk()}
    has_tensors = any(isinstance(t, ANY_TENSOR) for op in root.walk() for t in op.result_types)
    steps = {
        "enzyme": "enzyme" in dialects,
        "inline{only-profitable}": True,
        # The functions that kernels call must be copied before their own loops become launches.
        "gpu-kernel-outlining": "gpu" in dialects,
        _LOWER_TENSORS: has_tensors,
        "convert-linalg-to-affine-loops": has_tensors or "linalg" in dialects,
        "stamp-fast-math": options.fast_math,
        "fold-memref-alias-ops{only-linear},canonicalize,cse": True,
        "affine-scalrep,eliminate-dead-stores": True,
    }
    run_pipeline(root, ",".join(step for step, is_needed in steps.items() if is_needed), options)


@contextmanager
def atomics_as_reductions(function: Operation) -> Iterator[None]:
    """Spells out each atomic update whose result is unused; those left on the CPU are restored."""
    spelled = []
    for op in function.find(memref.AtomicRMWOp):
        if op.is_unused and (combiner := arith.RMW_OPS[op.kind]):
            b = Builder.before(op)
            load = b.insert(memref.LoadOp(op.memref, op.indices))
            update = b.insert(combiner(load.result, op.value))
            if isinstance(op.value.type, FloatType):
                update.attributes["fastmath"] = _ANY_ORDER
            store = b.insert(memref.StoreOp(update.result, op.memref, op.indices))
            spelled.append((op.kind, load, update, store))
            op.erase()
    yield
    for kind, load, update, store in spelled:
        if store.parent is not None:
            atomic = memref.AtomicRMWOp(kind, update.operands[1], store.memref, store.indices)
            Builder.before(store).insert(atomic)
            for part in (store, update, load):
                part.erase()
