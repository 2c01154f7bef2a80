"""A second version of a derivative, for buffers that are apart, and the test that chooses it.

Without `llvm.noalias` a store to one argument counts against all, and every read of them is taped.
"""

from __future__ import annotations

from itertools import combinations

from pyopt.analysis.memory.aliasing import Aliases, Origin, is_memref, origin_of
from pyopt.analysis.memory.spans import is_strided
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.context import Derivatives
from pyopt.autodiff.shadows import is_table
from pyopt.autodiff.shared_bytes import are_apart
from pyopt.build.control import if_else
from pyopt.dialects import func, memref, scf
from pyopt.ir import UNIT, Builder, DictAttr, Operation, Value

_MOST_BUFFERS = 24  # the test takes each pair of them and their shadows


def can_be_tested(function: func.FuncOp, callees: Callees) -> bool:
    """Whether its arguments may overlap, and all the memory that it uses is in sight."""
    buffers = list(filter(is_memref, function.arguments))
    may_clash = len(buffers) > 1 and callees.writes.arguments(function)
    ops = (op for f in (function, *callees.reachable(function)) for op in f.body.walk())
    return (
        bool(may_clash or _globals_of(function, callees))
        and len(buffers) <= _MOST_BUFFERS
        and any(origin_of(buffer) is Origin.ARGUMENT for buffer in buffers)
        and all(is_strided(buffer) and not is_table(buffer) for buffer in buffers)
        and not any(_hides_memory(op, callees) for op in ops)
    )


def _hides_memory(op: Operation, callees: Callees) -> bool:
    is_global_table = isinstance(op, memref.GetGlobalOp) and is_table(op.result)
    return is_global_table or callees.is_unknown_code(op)


def _globals_of(function: func.FuncOp, callees: Callees) -> list[memref.GlobalOp]:
    own = (callees.global_named(op.global_name) for op in function.find(memref.GetGlobalOp))
    used = dict.fromkeys((*own, *callees.mutable_globals(function)))
    return [definition for definition in used if not definition.constant]


def with_noalias(function: func.FuncOp) -> tuple[DictAttr, ...]:
    """The attributes of its arguments, with that promise for each memref."""

    def attributes(argument: Value, position: int) -> DictAttr:
        own = dict(function.argument_attributes(position).entries)
        return DictAttr.of(own | {"llvm.noalias": UNIT} if is_memref(argument) else own)

    return tuple(attributes(a, a.index) for a in function.arguments)


def choose_between(
    chooser: func.FuncOp, apart: func.FuncOp, overlapping: func.FuncOp, library: Derivatives
) -> None:
    """Fills the empty `chooser`, which has the type of both versions."""
    b, callees = Builder(chooser.body.entry, loc=chooser.loc), library.callees
    given = list[Value](filter(is_memref, chooser.arguments))
    named = [b.value(memref.GetGlobalOp(g.sym_name, g.type)) for g in _globals_of(apart, callees)]
    written = {*named, *(chooser.arguments[n] for n in callees.writes.arguments(apart))}
    aliases = Aliases()
    pairs = [
        pair
        for pair in combinations([*given, *named], 2)
        if not written.isdisjoint(pair) and aliases.may_alias(*pair)
    ]

    def call(b: Builder, version: func.FuncOp) -> tuple[Value, ...]:
        types = version.function_type.results
        return b.insert(func.CallOp(version.sym_name, chooser.arguments, types)).results

    condition = are_apart(b, pairs, library)
    results = if_else(b, condition, lambda b: call(b, apart), lambda b: call(b, overlapping))
    b.insert(func.ReturnOp(results))
    chooser.find(scf.IfOp)[-1].attributes[scf.FALLBACK] = UNIT
