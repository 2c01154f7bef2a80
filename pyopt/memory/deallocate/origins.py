"""Which heap buffers are the pass's to free, and which of those each memref may refer to."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, reduce

from pyopt.analysis.memory.aliasing import Aliases, is_memref, underlying, viewed_value
from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import func, memref
from pyopt.ir import (
    ALLOCATE,
    ANY_TENSOR,
    FREE,
    READ,
    CallLike,
    DialectType,
    Effect,
    LoadLike,
    Operation,
    StoreLike,
    Symbols,
    UnregisteredOp,
    Value,
    element_type,
    stores,
)

# A set of the managed buffers, with a bit for each op result that gives one.
Buffers = int


class Origins:
    """Leaves out each candidate that the program frees itself, or may keep in memory.

    One that it frees on some paths only stays in, also by way of an argument that is `borrowed`.
    The ops that do so are `superseded`. So does one in a table that ends no later than its block.
    """

    def __init__(
        self, root: Operation, candidates: Collection[Value], borrowed: Collection[Value]
    ) -> None:
        self._flows, self._symbols, self._aliases = Flows(), Symbols(), Aliases()
        self._candidates, self._borrowed = candidates, borrowed
        self._entries = cache(lambda table: _entries_of(table, self._aliases))
        self.superseded = self._doubtful_frees(root)
        kept = self._kept_by_program(root)
        for buffer in filter(kept.__contains__, candidates):
            self._refuse_if_forgotten(buffer)
        managed = [source for source in self._candidates if source not in kept]
        self.sources = {source: 1 << number for number, source in enumerate(managed)}
        self._origins = dict(self.sources)
        self._propagate(root)
        # Those that may still be in use after the last op that names them.
        self.lent = self.of(v for v in self._origins if any(map(_may_outlast, v.users)))

    def __getitem__(self, value: Value) -> Buffers:
        return self._origins.get(value, 0)

    def of(self, values: Iterable[Value]) -> Buffers:
        return reduce(operator.or_, map(self.__getitem__, values), 0)

    def made_in(self, op: Operation) -> Buffers:
        return self.of(r for nested in op.walk() for r in nested.results if r in self.sources)

    def _propagate(self, root: Operation) -> None:
        """In the order of the program, so that only loops need another round."""
        used = (value for op in root.walk() for value in op.operands if is_memref(value))
        edges = [(value, made) for value in dict.fromkeys(used) for made in self._derived(value)]
        is_changing = True
        while is_changing:
            is_changing = False
            for value, made in edges:
                if self[value] & ~self[made]:
                    self._origins[made] = self[made] | self[value]
                    is_changing = True

    def _derived(self, value: Value) -> Iterator[Value]:
        """The memrefs of the same function that one op makes of `value`."""
        for user in value.users:
            if isinstance(user, StoreLike) and user.stored_value is value:
                yield from self._entries(user.accessed_memref) or ()
            targets: Sequence[Value] = self._flows.targets(value, user)
            yield from targets
            for result in () if targets else filter(is_memref, user.results):
                is_new = result in self._candidates or Effect(ALLOCATE, result) in user.effects()
                is_loaded = result.type is element_type(value.type)
                viewed = viewed_value(result)
                if viewed is value or not (viewed or is_new or is_loaded):
                    yield result

    def _doubtful_frees(self, root: Operation) -> dict[Operation, Collection[Value]]:
        """The ops that free candidates alone, but may miss one; and what each may free."""
        found = dict[Operation, Collection[Value]]()
        for op in root.walk():
            if isinstance(op, memref.DeallocOp | memref.ReallocOp):
                freed = self._aliases.roots(op.operands[0])
                buffer = underlying(op.operands[0])
                is_certain = buffer in self._candidates and buffer.block is op.block
                is_ours = all(v in self._candidates or v in self._borrowed for v in freed)
                if is_ours and not is_certain:
                    found[op] = freed
        return found

    def _kept_by_program(self, root: Operation) -> set[Value]:
        """An op that may free one of these stays as it is, and so keeps the others that it may."""
        frees: dict[Value, list[Operation]] = {}
        for op, freed in self.superseded.items():
            for value in freed:
                frees.setdefault(value, []).append(op)
        makers: dict[Value, list[Value]] = {}
        pending: list[Value] = []
        for op in root.walk():
            for value in filter(is_memref, op.operands):
                if value not in makers:
                    makers[value] = []
                if _keeps(op, value) and op not in self.superseded and not self._is_brief(op):
                    pending.append(value)
        for value in list(makers):
            for derived in (*self._derived(value), *self._parameters(value)):
                makers.setdefault(derived, []).append(value)
                if derived in self._borrowed:  # the callee must then free it after all
                    for source in self._aliases.roots(value):
                        makers.setdefault(source, []).append(derived)
        kept: set[Value] = set()
        while pending:
            if (value := pending.pop()) not in kept:
                kept.add(value)
                pending += makers.get(value, ())
                for op in frees.get(value, ()):
                    pending += self.superseded.pop(op, ())
        return kept

    def _is_brief(self, op: Operation) -> bool:
        """Whether it stores a candidate in a table that only the block of that candidate sees."""
        if not isinstance(op, StoreLike) or self._entries(op.accessed_memref) is None:
            return False
        buffer, tables = underlying(op.stored_value), self._aliases.roots(op.accessed_memref)
        views = [view for table in tables for view in self._aliases.views(table)]
        ops = [o for view in views for o in (view.defining_op or view.block.last, *view.users)]
        return buffer in self._candidates and all(o and buffer.block.ancestor_of(o) for o in ops)

    def _refuse_if_forgotten(self, buffer: Value) -> None:
        """That is if it is stored, and no way leads from it to a free or out of the function."""
        reached, keepers = {buffer: None}, list[Operation]()
        for value in (pending := [buffer]):  # grows as it goes
            for user in value.users:
                is_stored = stores(user, value)
                if is_stored and self._entries(user.operands[1]) is not None:
                    keepers.append(user)
                elif _keeps(user, value) or isinstance(user, CallLike | func.ReturnOp):
                    return
            pending += (new := [made for made in self._derived(value) if made not in reached])
            reached |= dict.fromkeys(new)
        for store in keepers:
            raise store.error(
                "keeps a buffer beyond its block, and nothing frees it; load it from this "
                "table after its last use, and free it with memref.dealloc"
            ).with_note(buffer.loc, "allocated here")

    def _parameters(self, value: Value) -> Iterator[Value]:
        for user, index in value.uses():
            if isinstance(user, func.CallOp):
                callee = func.find_function(user, user.callee, self._symbols)
                if not callee.is_declaration:
                    yield callee.arguments[index]


def _entries_of(table: Value, aliases: Aliases) -> list[Value] | None:
    """The memrefs that are loaded from a table. None if other code may get at them."""
    views = (view for root in aliases.roots(table) for view in aliases.views(root))
    users = [user for view in views for user in view.users]
    reads = [user for user in users if any(kind is READ for kind, _ in user.effects())]
    is_closed = aliases.is_local(table) and all(isinstance(user, LoadLike) for user in reads)
    return [load.result for load in reads] if is_closed else None


def _keeps(op: Operation, value: Value) -> bool:
    if isinstance(op, StoreLike):
        return op.stored_value is value
    return Effect(FREE, value) in op.effects()


def _may_outlast(op: Operation) -> bool:
    """Whether it gives an address, a tensor or the token of unfinished work, or is unknown."""
    has_token = any(isinstance(type_, (DialectType, *ANY_TENSOR)) for type_ in op.result_types)
    return has_token or isinstance(op, memref.ExtractAlignedPointerAsIndexOp | UnregisteredOp)
