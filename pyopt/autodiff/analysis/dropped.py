"""Refuses the programs in which a derivative would pass where it has no shadow to follow it."""

from __future__ import annotations

from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.raw_memory import RAW_MEMORY
from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import func
from pyopt.dialects.enzyme import DUPLICATED, Mode, Request, holds_floats
from pyopt.ir import ANY_MEMREF, Block, CompileError, Operation


def may_precede(first: Operation, second: Operation, scope: Block) -> bool:
    """Whether `first` may run before `second` in one execution of `scope`."""
    a, b = scope.ancestor_of(first), scope.ancestor_of(second)
    return a is None or b is None or a is b or a.is_before(b)


def check_duplicated_values(primal: func.FuncOp, request: Request, user: Operation) -> None:
    rows = enumerate(zip(primal.function_type.inputs, request.activity, strict=True))
    for number, (type_, kind) in rows if request.mode == "reverse" else ():
        if kind in DUPLICATED and holds_floats(type_) and not isinstance(type_, ANY_MEMREF):
            raise user.error(
                f"argument #{number} of type '{type_}' cannot be {kind} in reverse mode, as it has "
                "no memory to take a gradient; use enzyme_active, which returns one, or "
                "enzyme_const, and pass no shadow"
            )


def check_shadowless_stores(function: func.FuncOp, activity: Activity) -> None:
    """Nothing tells which memory an inactive op gives, so it cannot be given a shadow."""
    for buffer in activity.graph.inactive_memrefs:
        for writer in activity.writers(buffer) if activity.is_useful(buffer) else ():
            readers = activity.readers(buffer)
            if any(may_precede(writer, reader, function.body.entry) for reader in readers):
                raise writer.error(
                    "stores an active value in memory that has no shadow, and the value is read "
                    "back; allocate the buffer in active code, or pass it as an argument"
                ).with_note(buffer.loc, "the memory comes from this inactive op")


def check_raw_loads(activity: Activity) -> None:
    for op in activity.graph.raw_accesses:
        if op.name == "llvm.load" and op.result in activity:
            error = op.error(
                "cannot be differentiated: it may read an active value through a raw pointer, "
                "which has no shadow; keep such values in a memref"
            )
            for writer in activity.writers(RAW_MEMORY)[:1]:
                error = error.with_note(writer.loc, "an active value may be stored here")
            raise error


def check_globals_of_rules(
    function: func.FuncOp, activity: Activity, callees: Callees, mode: Mode
) -> None:
    """A custom rule has no argument for a global that takes active values to or from its call."""
    if not activity.written_globals:
        return
    differentiated: list[Operation] = []
    ruled: list[func.CallOp] = []
    for caller in (functions := [function]):  # grows as it goes
        differentiated += caller.body.walk()
        for call in caller.find(func.CallOp):
            callee = callees.callee(call)
            if callees.is_differentiated(call, mode):
                functions += [callee] if callee not in functions else []
            elif not any(map(is_inactive, (callee, call, *call.ancestors()))):
                ruled.append(call)
    changes = activity.graph.changes
    seen = changes.globals_in(differentiated if ruled else ())
    for call in ruled:
        uses = changes.globals_of(call)
        others = (changes.globals_of(other).named for other in ruled if other.callee != call.callee)
        readable = set(seen.named).union(*others)
        for name in uses.named:
            is_passed = name in seen.written or (name in uses.written and name in readable)
            if is_passed and name in activity:
                raise CompileError(
                    call.loc,
                    f"@{call.callee} uses the active global @{name}, to which its custom rule can "
                    "give no derivative; pass the global as an argument",
                )
