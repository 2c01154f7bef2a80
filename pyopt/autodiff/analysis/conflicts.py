"""Which of a function's buffers lose a derivative if they overlap, unless their shadows do too."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.analysis.memory.footprints import Footprints
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.flow_graph import Node, touched
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.analysis.rivals import Rivals
from pyopt.autodiff.shadows import is_table
from pyopt.dialects import func
from pyopt.dialects.enzyme import Request
from pyopt.ir import READ, BlockArgument, LoadLike, StoreLike, Value

# The number of an argument, and that of a later one or the name of a global.
Conflict = tuple[int, int | str]


def find_conflicts(
    function: func.FuncOp, request: Request, activity: Activity, callees: Callees
) -> list[Conflict]:
    """The pairs of which one is written, and the other may show what was written.

    A table stands for the memrefs in it, and so may be in conflict with itself.
    """
    aliases, changes = Aliases(), activity.graph.changes
    read, written = dict[Node, None](), dict[Node, None]()

    def note(found: dict[Node, None], buffers: list[Value]) -> None:
        roots = [root for buffer in buffers for root in _holders(buffer, aliases)]
        found |= dict.fromkeys([*roots, *changes.global_names(roots)])

    for op in function.body.walk():
        note(read, touched(op, READ))
        note(written, changes.by(op))
        if isinstance(op, StoreLike) and is_memref(op.stored_value):
            note(read, [op.stored_value])
        if isinstance(op, func.CallOp):
            read |= dict.fromkeys(changes.globals_of(op).named)
            written |= dict.fromkeys(changes.globals_of(op).written)
    kinds = zip(function.arguments, request.activity, strict=True)
    shown = {*read, *(a for a, kind in kinds if kind == "enzyme_dup" and a in written)}
    floats = activity.graph.float_nodes()

    def spoils(writer: Node, other: Node) -> bool:
        has_derivative = activity.is_varied(writer) or activity.is_varied(other)
        return writer in written and other in shown and activity.is_useful(other) and has_derivative

    refilled = _refilled_tables(function, callees)
    refilled |= {*changes.global_names(t for t in refilled if isinstance(t, Value))}
    buffers = [a for a in function.arguments if is_memref(a) and a not in refilled]
    arguments = [a for a in buffers if activity.graph.find(a) in floats]
    names = [node for node in read | written if isinstance(node, str) and node not in refilled]
    pairs = [*combinations(list[BlockArgument | str]([*arguments, *names]), 2)]
    return [
        (a.index, b if isinstance(b, str) else b.index)
        for a, b in (*pairs, *((table, table) for table in filter(is_table, arguments)))
        if not isinstance(a, str) and (spoils(a, b) or spoils(b, a))
    ]


def _holders(buffer: Value, aliases: Aliases) -> Iterator[Value]:
    """Its roots, with a table in place of the memrefs that are loaded from it."""
    seen, pending = {buffer}, [buffer]
    for value in pending:  # grows as it goes
        for root in aliases.roots(value):
            if (load := root.defined_by(LoadLike)) is None:
                yield root
            elif load.accessed_memref not in seen:
                seen.add(load.accessed_memref)
                pending.append(load.accessed_memref)


def _refilled_tables(function: func.FuncOp, callees: Callees) -> set[Node]:
    """Those of which it loads only the entries that it has stored. The others may be unset."""
    entry = function.body.entry
    if not (stores := [op for op in function.find(StoreLike) if is_table(op.accessed_memref)]):
        return set()
    memory = PrimalMemory(entry, entry.ops, callees)
    fills = Rivals(
        (a for op in stores for a in memory.under(op)), Footprints(entry), memory.aliases
    )
    reads = (access for access in memory.accesses if access.kind is READ)
    given = [a.memref for a in reads if a.memref and is_table(a.memref) and not fills.cover(a)]
    given += (v for call in function.find(func.CallOp) for v in call.operands if is_table(v))
    tables = {root for op in stores for root in memory.aliases.roots(op.accessed_memref)}
    return {*tables.difference(*map(memory.aliases.roots, given))}
