"""func: calls. Definitions and returns belong to `functions`."""

from __future__ import annotations

from pyopt.backend.abi.functions import flattened
from pyopt.backend.abi.signatures import NativeSignature
from pyopt.backend.abi.unranked import move_to_stack
from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.values import Val
from pyopt.backend.runtime.faults import recovers
from pyopt.backend.runtime.stack import check_depth
from pyopt.backend.translation.lifetimes import may_escape
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import func
from pyopt.ir import CallLike, FunctionType, UnrankedMemRefType


def _call(
    t: Translator, op: CallLike, signature: NativeSignature, callee: Val, tail: str = ""
) -> Parts:
    inputs = signature.encode(t, signature.type.inputs, t.parts(op.call_arguments))
    results = signature.decode(t, op.result_types, signature.call(t, callee, inputs, tail))
    return flattened(
        move_to_stack(t, parts, may_escape(result))
        if isinstance(result.type, UnrankedMemRefType)
        else parts
        for result, parts in zip(op.results, results, strict=True)
    )


@translates(func.CallOp)
def _direct_call(t: Translator, op: func.CallOp) -> Parts:
    callee = t.program.lookup(op, op.callee)
    assert isinstance(callee, func.FuncOp)
    if recovers(t) and op in t.program.recursive_calls:
        check_depth(t, op)
    # Whatever its name, LLVM is not to take the callee for a function that it knows.
    tail = "nobuiltin noinline" if op.no_inline else "nobuiltin"
    return _call(t, op, *t.program.callee(callee), tail)


@translates(func.CallIndirectOp)
def _indirect_call(t: Translator, op: func.CallIndirectOp) -> Parts:
    check_depth(t, op)
    signature = t.program.signature_of(op.callee.type_as(FunctionType))
    return _call(t, op, signature, t[op.callee], "nobuiltin")


@translates(func.ConstantOp)
def _function_address(t: Translator, op: func.ConstantOp) -> Val:
    return t.program.address(t.program.lookup(op, op.value))
