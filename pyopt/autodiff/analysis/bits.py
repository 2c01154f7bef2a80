"""Refuses the programs in which an active float travels as integers, or as other floats."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from itertools import permutations
from math import prod

from pyopt.analysis.index import Index, index_of, is_natural, sizes_of
from pyopt.analysis.memory.aliasing import (
    Aliases,
    Origin,
    is_memref,
    origin_of,
    underlying,
    viewed_value,
)
from pyopt.analysis.memory.spans import spans_meet
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.flow_graph import Edge, FlowGraph, Node, is_bytes
from pyopt.autodiff.marks import ON_STACK, is_inactive
from pyopt.autodiff.shadows import is_table
from pyopt.dialects import func, memref, ub
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import INDEX, CompileError, MemRefType, Operation, Value, element_type
from pyopt.target.costs import element_bytes

BITS_ADVICE = "a derivative cannot follow a float through its bits"


def check_bits(function: func.FuncOp, activity: Activity, callees: Callees) -> None:
    may_pun = any(map(_may_pun, function.walk())) or callees.runs(function, _may_pun)
    if not may_pun and not any(map(is_bytes, function.arguments)):
        return
    punning = _Punning(callees)
    graph = punning.graph(function)
    _check_float_views(function, graph, activity)
    leaks = [e for e in graph.edges if activity.is_varied(e.source) and punning.leaks(e, function)]
    returns = [
        e for e in graph.edges if activity.is_useful(e.target) and punning.takes(e, function)
    ]
    among_integers = [e[:2] for e in graph.edges if _is_integer(e.source) and _is_integer(e.target)]
    floats = {graph.find(value) for value in graph.values if holds_floats(value.type)}
    for leak in leaks if returns else ():
        bits = graph.reach([leak.target], among_integers, floats)
        for edge in returns:
            if edge is leak or graph.find(edge.source) in bits:
                raise edge.op.error(
                    f"cannot be differentiated: {BITS_ADVICE}. Move the float as a float, or stop "
                    "its derivative with enzyme.ignore_derivatives"
                ).with_note(leak.op.loc, "an active float may become an integer here")


class _Punning:
    """The places at which floats and integers turn into each other."""

    def __init__(self, callees: Callees) -> None:
        self._callees = callees
        self.graph = cache(lambda function: FlowGraph(function, callees, with_indices=True))
        self._over_floats = cache(self._integer_views_over_floats)
        self._in_callee = cache(self._callee_puns)

    def leaks(self, edge: Edge, function: func.FuncOp) -> bool:
        """Whether the target may get the bits of a float."""
        source, target, op = edge
        if not _is_integer(target):
            return False
        if _casts_bits(op):
            return not _is_integer(source)
        # Bytes have a shadow too, which a copy takes along and a callee's derivative looks after.
        if isinstance(op, func.CallOp | memref.CopyOp) and _is_byte_buffer(target):
            return False
        if isinstance(op, func.CallOp) and self._in_callee(op)[0]:
            return True
        is_passed_on = isinstance(op, func.CallOp) and _is_byte_buffer(source)
        return not is_passed_on and source in self._over_floats(function)

    def takes(self, edge: Edge, function: func.FuncOp) -> bool:
        """Whether the bits of the source may become those of a float."""
        source, target, op = edge
        if isinstance(source, str) or not _is_integer(source):
            return False
        if _casts_bits(op):
            return not _is_integer(target)
        if isinstance(op, func.CallOp):
            if not _is_byte_buffer(source) and self._in_callee(op)[1]:
                return True
            if _is_byte_buffer(target):
                return False
        if isinstance(target, str) or target not in self._over_floats(function):
            return False
        return source.type is not INDEX or element_type(target.type) is INDEX  # not a subscript

    def _callee_puns(self, call: Operation) -> tuple[bool, bool]:
        """Whether it may make integers of floats, and whether floats of integers."""
        functions = [f for f in self._callees.reachable(call) if not is_inactive(f)]
        own = [(e, f) for f in functions for e in self.graph(f).edges if e.op.name != "func.call"]
        return any(self.leaks(*pair) for pair in own), any(self.takes(*pair) for pair in own)

    def _integer_views_over_floats(self, function: func.FuncOp) -> set[Value]:
        found = set[Value]()
        for views in _views_of_bytes(self.graph(function)):
            floats = [view for view in views if _is_float_view(view)]
            is_handed = self._callees.views_bytes_as_floats and any(
                underlying(view).defined_by(memref.AllocLikeOp) is None
                or any(isinstance(user, func.CallOp) for user in view.users)
                for view in filter(is_bytes, views)
            )
            # Without a view of floats here, it is another function that knows where they are.
            found.update(
                view
                for view in filter(_may_be_integer_view, views)
                if any(_may_meet(view, other) for other in floats) or (is_handed and not floats)
            )
        return found


def _check_float_views(function: func.FuncOp, graph: FlowGraph, activity: Activity) -> None:
    """Bytes may serve floats of one type and then of another, but each reads what it has stored."""
    classes = [[view for view in views if _is_float_view(view)] for views in _views_of_bytes(graph)]
    rivals = defaultdict[Node, list[Value]](list)
    for views in classes:
        for a, b in permutations(views, 2) if len(set(map(_number_type, views))) > 1 else ():
            if a in activity and _may_meet(a, b):
                rivals[a].append(b)
    last_stores: dict[Node, Edge] = {}
    for edge in graph.edges if rivals else ():  # in the order of the text
        source, target, op = edge
        stored = last_stores.get(source)
        is_other = stored is not None and _number_type(stored.target) != _number_type(source)
        if stored and is_other and activity.is_varied(stored.source) and activity.is_useful(target):
            raise CompileError(
                op.loc,
                f"this reads floats as those of another type, and {BITS_ADVICE}; "
                "read them through a view of the type that they were stored as",
            ).with_note(stored.op.loc, "stored here")
        is_same_op = (earlier := last_stores.get(target)) is not None and earlier.op is op
        if target in rivals and (activity.is_varied(source) or not is_same_op):
            last_stores |= dict.fromkeys([target, *rivals[target]], edge)


def _views_of_bytes(graph: FlowGraph) -> list[list[Value]]:
    """The memrefs of each class that has a buffer of bytes in it."""
    classes = {graph.find(value): list[Value]() for value in graph.values if is_bytes(value)}
    for value in filter(is_memref, graph.values):
        classes.get(graph.find(value), []).append(value)
    return list(classes.values())


def _may_meet(a: Value, b: Value) -> bool:
    are_ranked = isinstance(a.type, MemRefType) and isinstance(b.type, MemRefType)
    if are_ranked and spans_meet(a, b) is False:
        return False
    first, second = _carved_by(a), _carved_by(b)
    if any(view and ON_STACK in view.attributes for view in (first, second)):
        return False
    if first is None or second is None or first.source is not second.source:
        return True
    return not (_ends_before(first, second) or _ends_before(second, first))


def _carved_by(view: Value | None) -> memref.ViewOp | None:
    while view is not None and not view.defined_by(memref.ViewOp):
        view = viewed_value(view)
    return None if view is None else view.defined_by(memref.ViewOp)


def _ends_before(first: memref.ViewOp, second: memref.ViewOp) -> bool:
    width = Index(element_bytes(element_type(first.result.type)))
    end = index_of(first.byte_shift) + prod(sizes_of(first.result), start=width)
    return is_natural(index_of(second.byte_shift) - end)


def _may_pun(op: Operation) -> bool:
    return isinstance(op, memref.ViewOp) or _casts_bits(op)


def _casts_bits(op: Operation) -> bool:
    return op.name.endswith((".bitcast", ".unrealized_conversion_cast"))


def _is_integer(node: Node) -> bool:
    """Whether it is, or holds, numbers that are no floats."""
    return not isinstance(node, str) and not holds_floats(node.type) and not is_table(node)


def _may_be_integer_view(view: Value) -> bool:
    """A buffer that goes to a call beside a table of bytes is in its class, but in no bytes.

    If an argument is a view of bytes, the caller is refused.
    """
    if (carver := _carved_by(view)) is not None:
        return _is_integer(view) and ON_STACK not in carver.attributes
    sources = (root for root in Aliases().roots(view) if not root.defined_by(ub.PoisonOp))
    is_unknown = any(is_bytes(root) or origin_of(root) is Origin.UNKNOWN for root in sources)
    return _is_integer(view) and (is_bytes(view) or is_unknown)


def _is_byte_buffer(node: Node) -> bool:
    return not isinstance(node, str) and is_bytes(node)


def _is_float_view(view: Value) -> bool:
    return holds_floats(view.type) and not is_table(view)


def _number_type(node: Node) -> object:
    return node if isinstance(node, str) else element_type(element_type(node.type))
