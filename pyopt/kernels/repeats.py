"""Has the layers that a network repeats lowered and scheduled once.

Alike stretches of a function become calls of one function. Once its nests are calls of kernels,
little is left of it, and that goes back to where the stretches were.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.dialects import func, linalg, memref
from pyopt.ir import (
    UNIT,
    Block,
    Builder,
    CallLike,
    MemRefType,
    NoEffect,
    Operation,
    Symbols,
    SymbolTable,
    Value,
    ViewLike,
    static_product,
)
from pyopt.ir.declarations.loops import PINNED
from pyopt.ir.nesting import nested_ops
from pyopt.kernels.calls import may_fail
from pyopt.kernels.outlining import Kernel, Site, function_of, site_of
from pyopt.loops.regions import passes_often_over
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.inline import inline_call
from pyopt.passes.symbol_dce import unreachable_symbols

_FEWEST_REPEATS = 3  # fewer are lowered in about the time that it takes to share them


class _Stretch(NamedTuple):
    site: Site
    frees: list[Operation]  # of outside buffers, which stand between its ops


@register_pass("outline-repeats")
def outline_repeats(root: Operation, options: CompileOptions) -> None:
    """Make one function of the alike stretches of code from one linalg contraction to the next."""
    if not isinstance(root, SymbolTable):
        return
    symbols = Symbols()
    for caller in nested_ops(root):
        if not isinstance(caller, func.FuncOp) or len(caller.body.blocks) != 1:
            continue
        for number, stretches in enumerate(_repeats_in(caller.body.entry), 1):
            first = stretches[0].site
            function = function_of(first.flat, first.kernel.facts)
            function.sym_name, function.loc = f"{caller.sym_name}.layer{number}", first.ops[0].loc
            function.sym_visibility = caller.sym_visibility  # which tells how often it may run
            function.attributes[function.REPEAT] = UNIT
            symbols.add(root, function, caller)
            for stretch in stretches:
                _call_instead(stretch, function)


@register_pass("inline-repeats")
def inline_repeats(root: Operation, options: CompileOptions) -> None:
    """Put the functions that --outline-repeats has made back in the place of their calls."""
    functions = (op for op in nested_ops(root) if isinstance(op, func.FuncOp))
    repeats = {op.sym_name: op for op in functions if op.REPEAT in op.attributes}
    for call in root.find(func.CallOp):
        if call.callee in repeats and call.enclosing(SymbolTable) is root:
            inline_call(call, repeats[call.callee])
    for function in repeats.values():
        function.sym_visibility = "private"
    for unused in unreachable_symbols(root, lambda op: op in repeats.values()):
        unused.erase()


def _repeats_in(block: Block) -> list[list[_Stretch]]:
    aliases, alike = Aliases(), defaultdict[Kernel, list[_Stretch]](list)
    ops = block.ops[:-1]
    for start, end in pairwise([*_starts_of_contractions(ops), len(ops)]):
        if stretch := _stretch_of(ops[start:end], aliases):
            alike[stretch.site.kernel].append(stretch)
    return [stretches for stretches in alike.values() if len(stretches) >= _FEWEST_REPEATS]


def _starts_of_contractions(ops: Sequence[Operation]) -> Iterator[int]:
    """Where the scheduler will cut in any case, so that no fusion of loops is lost."""
    nests = [(place, op) for place, op in enumerate(ops) if op.regions]
    for (earlier, before), (place, op) in pairwise([(0, None), *nests]):
        if _is_contraction(op):
            is_start = _written_by(before) == _written_by(op)
            yield earlier if is_start and not _is_contraction(before) else place


def _written_by(op: Operation | None) -> Sequence[Value]:
    return op.outputs if isinstance(op, linalg.StructuredOp) else ()


def _is_contraction(op: Operation | None) -> bool:
    if not isinstance(op, linalg.StructuredOp) or op.num_outputs != 1 or op.results:
        return False
    arrays = set(filter(is_memref, op.operands))
    return passes_often_over(arrays, static_product(op.static_loop_ranges))


def _stretch_of(ops: Sequence[Operation], aliases: Aliases) -> _Stretch | None:
    """It leaves out the buffers that others use too, and what computes only from outside values."""
    inside = {nested for op in ops for nested in op.walk()}
    members: dict[Operation, None] = {}
    frees: list[Operation] = []
    for op in ops:
        if any(value.defining_op in members for value in op.operands):
            members[op] = None
        elif isinstance(op, memref.DeallocOp):
            frees.append(op)
        elif isinstance(op, memref.AllocOp):
            may_be_own = inside.issuperset(op.result.users)
            if may_be_own and all(inside.issuperset(v.users) for v in aliases.views(op.result)):
                members[op] = None
        elif op.regions or not isinstance(op, NoEffect):
            members[op] = None
    if not all(_may_be_shared(nested) for op in members for nested in op.walk()):
        return None
    site = site_of(list(members), aliases, with_views=True)
    is_static = all(t.is_static for t in site.kernel.structure.inputs if isinstance(t, MemRefType))
    return _Stretch(site, frees) if is_static and not site.outputs else None


def _may_be_shared(op: Operation) -> bool:
    """Whether all that it does is in sight, and no message or schedule is tied to its place."""
    if isinstance(op, (CallLike, memref.AllocaOp)) or op.successors or PINNED in op.attributes:
        return False
    is_traced = op.regions or isinstance(op, (memref.AllocOp, ViewLike))
    if op.dialect == "gpu" or may_fail(op) or (any(map(is_memref, op.results)) and not is_traced):
        return False
    return all(value is not None and is_memref(value) for _, value in op.effects())


def _call_instead(stretch: _Stretch, function: func.FuncOp) -> None:
    site, frees = stretch
    call = Builder.after(site.ops[-1]).insert(func.CallOp(function.sym_name, site.inputs, ()))
    for free in reversed(frees):
        if free.is_before(call):
            free.move_after(call)
    site.replace([], [])
