"""Which of a function's buffers lose a derivative if they overlap, unless their shadows do too."""

from __future__ import annotations

from itertools import combinations

from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.flow_graph import Node, touched
from pyopt.autodiff.shadows import is_table
from pyopt.dialects import func
from pyopt.dialects.enzyme import Request
from pyopt.ir import READ, BlockArgument, Value

# The number of an argument, and that of a later one or the name of a global.
Conflict = tuple[int, int | str]


def find_conflicts(function: func.FuncOp, request: Request, activity: Activity) -> list[Conflict]:
    """The pairs of which one is written, and the other may show what was written."""
    aliases, changes = Aliases(), activity.graph.changes
    read, written = dict[Node, None](), dict[Node, None]()

    def note(found: dict[Node, None], buffers: list[Value]) -> None:
        roots = [root for buffer in buffers for root in aliases.roots(buffer)]
        found |= dict.fromkeys([*roots, *changes.global_names(roots)])

    for op in function.body.walk():
        note(read, touched(op, READ))
        note(written, changes.by(op))
        if isinstance(op, func.CallOp):
            read |= dict.fromkeys(changes.globals_of(op).named)
            written |= dict.fromkeys(changes.globals_of(op).written)
    kinds = zip(function.arguments, request.activity, strict=True)
    shown = {*read, *(a for a, kind in kinds if kind == "enzyme_dup" and a in written)}
    floats = activity.graph.float_nodes()

    def spoils(writer: Node, other: Node) -> bool:
        has_derivative = activity.is_varied(writer) or activity.is_varied(other)
        return writer in written and other in shown and activity.is_useful(other) and has_derivative

    buffers = [a for a in function.arguments if is_memref(a) and not is_table(a)]
    arguments = [a for a in buffers if activity.graph.find(a) in floats]
    names = [node for node in read | written if isinstance(node, str)]
    return [
        (a.index, b if isinstance(b, str) else b.index)
        for a, b in combinations(list[BlockArgument | str]([*arguments, *names]), 2)
        if not isinstance(a, str) and (spoils(a, b) or spoils(b, a))
    ]
