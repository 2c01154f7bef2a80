"""Which memrefs may refer to the same memory, and which ops may touch it."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from itertools import product, starmap
from typing import NamedTuple

from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import memref
from pyopt.ir import (
    ALLOCATE,
    ANY_MEMREF,
    ANY_TENSOR,
    FREE,
    READ,
    WRITE,
    BlockArgument,
    Concurrent,
    Effect,
    FunctionLike,
    MemRefType,
    NoEffect,
    Operation,
    OpResult,
    ReturnLike,
    Symbols,
    Terminator,
    Value,
    ViewLike,
    element_type,
)

# The views that hold each element at the indices where their source does.
_SAME_ELEMENTS = (memref.CastOp, memref.MemorySpaceCastOp, memref.AssumeAlignmentOp)
# The views that hold all the elements of their source, and no others.
_ALL_ELEMENTS = (*_SAME_ELEMENTS, memref.CollapseShapeOp, memref.ExpandShapeOp, memref.TransposeOp)
# Certainty is sought through this many views, which bounds the cost of a question.
_LONGEST_CHAIN = 8


class Origin(enum.Enum):
    """Where a root, which is a memref that is no view or copy of another, gets its memory."""

    ALLOCATION = enum.auto()
    NOALIAS_ARGUMENT = enum.auto()
    ARGUMENT = enum.auto()
    GLOBAL = enum.auto()
    UNKNOWN = enum.auto()  # loaded, returned by a call, or made by an op that does not say

    __hash__ = object.__hash__  # Enum's own is written in Python


def origin_of(root: Value) -> Origin:
    if (op := root.defining_op) is not None:
        if isinstance(op, memref.GetGlobalOp):
            return Origin.GLOBAL
        return Origin.ALLOCATION if Effect(ALLOCATE, root) in op.effects() else Origin.UNKNOWN
    function = root.block.parent_op
    if not isinstance(function, FunctionLike) or root not in function.arguments:
        return Origin.UNKNOWN
    assert isinstance(root, BlockArgument)
    is_marked = function.argument_attributes(root.index).get("llvm.noalias") is not None
    return Origin.NOALIAS_ARGUMENT if is_marked else Origin.ARGUMENT


def viewed_value(value: Value) -> Value | None:
    """The memref that `value` is a view of, if it is one."""
    op = value.defining_op
    return op.view_source if isinstance(op, ViewLike) and value is op.result else None


def is_memref(value: Value) -> bool:
    return isinstance(value.type, ANY_MEMREF)


def underlying(value: Value) -> Value:
    """The start of the chain of views that leads to `value`."""
    seen = {value}  # unreachable code may hold a cycle
    while (source := viewed_value(value)) is not None and source not in seen:
        seen.add(value := source)
    return value


def must_alias(a: Value, b: Value) -> bool:
    """Whether both hold the same element at each index, wherever both are defined."""
    for _ in range(_LONGEST_CHAIN):
        a, b = (_sources(value, _SAME_ELEMENTS)[-1] for value in (a, b))
        if a is b:
            return True
        first, second = a.defining_op, b.defining_op
        if not isinstance(first, ViewLike | memref.GetGlobalOp) or type(second) is not type(first):
            return False
        assert second is not None
        recipes = [(op.attributes, op.operands[1:], op.result_types) for op in (first, second)]
        if recipes[0] != recipes[1] or first.effects():
            return False
        if not first.operands:
            return True
        a, b = first.operands[0], second.operands[0]
    return False


def lies_within(part: Value, whole: Value) -> bool:
    """Whether each element of `part` is certainly an element of `whole`."""
    whole = _sources(whole, _ALL_ELEMENTS)[-1]
    is_dense = isinstance(whole.type, MemRefType) and whole.type.layout is None
    if is_dense and origin_of(whole) is Origin.ALLOCATION:
        return whole in _sources(part, (ViewLike,))
    return any(must_alias(v, whole) for v in _sources(part, (*_ALL_ELEMENTS, memref.SubViewOp)))


def _sources(value: Value, kinds: tuple[type[ViewLike], ...]) -> list[Value]:
    """`value`, and each memref before it in a chain of views of these kinds."""
    chain = [value]
    while isinstance(op := chain[-1].defining_op, kinds) and len(chain) < _LONGEST_CHAIN:
        chain.append(op.view_source)
    return chain


def _global_name(root: Value) -> str | None:
    return op.global_name if (op := root.defined_by(memref.GetGlobalOp)) else None


class _Reach(NamedTuple):
    views: list[Value]
    is_captured: bool  # code that is out of sight may get hold of it while the function runs
    is_returned: bool
    is_shared: bool  # with other threads, or with work that the function has only started


class Aliases:
    """Answers for the memrefs of one function at a time, whatever the order of their ops.

    An answer holds across iterations too. Each is worked out when first asked for and then kept,
    so make a new analysis after giving a buffer new views or new ways to escape.
    """

    def __init__(self) -> None:
        self._flows = Flows()
        self._symbols = Symbols()
        self._roots: dict[Value, dict[Value, Origin]] = {}
        self._reaches: dict[Value, _Reach] = {}

    def roots(self, value: Value) -> dict[Value, Origin]:
        """The memrefs whose memory `value` may refer to, each with its origin."""
        if value not in self._roots:
            found: dict[Value, Origin] = {}
            seen, pending = {value}, [value]
            while pending:
                current = pending.pop()
                if current in self._roots:
                    found |= self._roots[current]
                    continue
                viewed = viewed_value(current)
                sources = self._flows.sources(current) if viewed is None else [viewed]
                if sources is None:
                    found[current] = origin_of(current)
                pending += (source for source in sources or () if source not in seen)
                seen.update(sources or ())
            self._roots[value] = found
        return self._roots[value]

    def views(self, root: Value) -> Sequence[Value]:
        """`root` and all its views and copies."""
        return self._reach(root).views

    def escapes(self, value: Value) -> bool:
        """Whether the function may pass on, store or return the memory, or take its address."""
        reaches = map(self._reach, self.roots(value))
        return any(reach.is_captured or reach.is_returned for reach in reaches)

    def is_local(self, value: Value) -> bool:
        """Whether the function allocates the memory, and nothing outside ever sees it."""
        origins = self.roots(value).values()
        return all(origin is Origin.ALLOCATION for origin in origins) and not self.escapes(value)

    def is_constant(self, value: Value) -> bool:
        """Whether the memory is that of constant globals."""
        return all(map(self._is_constant_global, self.roots(value)))

    def may_alias(self, a: Value, b: Value) -> bool:
        if a is b:
            return True
        pairs = product(self.roots(a).items(), self.roots(b).items())
        return any(starmap(self._may_overlap, pairs)) and not _are_distinct_objects(a, b)

    def may_share(self, a: Value | None, b: Value | None) -> bool:
        """As `may_alias`, where None is any memory that other code can reach."""
        if a is None:
            return b is None or self.may_affect(Effect(READ), b)
        return self.may_affect(Effect(READ, b), a)

    def may_write(self, op: Operation, value: Value) -> bool:
        """Whether `op`, or an op nested in it, may change or free the memory of `value`."""
        changes = (effect for effect in nested_effects(op) if effect.kind in (WRITE, FREE))
        return any(self.may_affect(e, value) for e in changes) and not self.is_constant(value)

    def may_affect(self, effect: Effect, value: Value) -> bool:
        """Whether `effect` may be on the memory of `value`."""
        if effect.value is not None:
            return self.may_alias(effect.value, value)
        return not all(self._is_private(*root) for root in self.roots(value).items())

    def _may_overlap(self, first: tuple[Value, Origin], second: tuple[Value, Origin]) -> bool:
        (a, origin_a), (b, origin_b) = first, second
        origins = {origin_a, origin_b}
        if a is b:
            return True
        if Origin.UNKNOWN in origins:
            return not self._is_private(*first) and not self._is_private(*second)
        if origins == {Origin.GLOBAL}:
            return _global_name(a) == _global_name(b)
        return origins <= {Origin.ARGUMENT, Origin.GLOBAL}

    def _is_private(self, root: Value, origin: Origin) -> bool:
        """Whether only the views of `root` reach its memory while the function runs."""
        is_exclusive = origin in (Origin.ALLOCATION, Origin.NOALIAS_ARGUMENT)
        return is_exclusive and not (self._reach(root).is_captured or self._reach(root).is_shared)

    def _is_constant_global(self, root: Value) -> bool:
        op = root.defined_by(memref.GetGlobalOp)
        definition = None if op is None else self._symbols.lookup(op, op.global_name)
        return isinstance(definition, memref.GlobalOp) and definition.constant

    def _reach(self, root: Value) -> _Reach:
        if root not in self._reaches:
            views, seen = [root], {root}
            is_captured = is_returned = False
            for value in views:  # grows as it goes
                for user in value.users:
                    targets = self._flows.targets(value, user)
                    if isinstance(user, ViewLike) and user.view_source is value:
                        targets = [user.result]
                    elif isinstance(user, ReturnLike) and isinstance(user.parent_op, FunctionLike):
                        is_returned = True
                    elif not targets:
                        is_captured |= _may_capture(user, value)
                    else:  # `roots` cannot find its way back from a target of unknown sources
                        is_captured |= any(self._flows.sources(t) is None for t in targets)
                    views += (target for target in targets if target not in seen)
                    seen.update(targets)
            is_shared = any(_shares(user, root) for view in views for user in view.users)
            self._reaches[root] = _Reach(views, is_captured, is_returned, is_shared)
        return self._reaches[root]


def nested_effects(op: Operation) -> Iterator[Effect]:
    """The effects of `op` and of all ops in it, even where it does not say that it runs them."""
    for nested in op.walk() if op.regions else (op,):
        yield from nested.effects()


def _shares(user: Operation, root: Value) -> bool:
    made_by = root.defining_op
    return any(
        op.is_concurrent and not (made_by and op is not made_by and op.contains(made_by))
        for op in (user, *user.ancestors())
        if isinstance(op, Concurrent)
    )


def _may_capture(user: Operation, value: Value) -> bool:
    """Whether `user`, which makes no view or copy of `value`, may keep it or hand it on."""
    if isinstance(user, memref.DimOp | memref.RankOp):
        return False
    if user.name == "bufferization.to_tensor" and "restrict" not in user.attributes:
        return False  # it copies
    effects = user.effects()
    if isinstance(user, NoEffect | Terminator) or any(e.value is None for e in effects):
        return True
    is_stored = any(element_type(type_) is value.type for type_ in user.operand_types)
    return is_stored or any(
        isinstance(result.type, (*ANY_MEMREF, *ANY_TENSOR))
        and result.type is not element_type(value.type)
        and Effect(ALLOCATE, result) not in effects
        and viewed_value(result) is None
        for result in user.results
    )


def _are_distinct_objects(a: Value, b: Value) -> bool:
    a, b = underlying(a), underlying(b)
    promise = a.defined_by(memref.DistinctObjectsOp)
    if a is b or promise is None or not isinstance(b, OpResult) or b.defining_op is not promise:
        return False
    # In a loop the promise would say nothing about one iteration's buffers and the next one's.
    function = promise.parent_op
    return isinstance(function, FunctionLike) and promise.block is function.body.entry
