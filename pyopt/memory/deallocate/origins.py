"""Which heap buffers are the pass's to free, and which of those each memref may refer to."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce

from pyopt.analysis.memory.aliasing import Aliases, is_memref, underlying, viewed_value
from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import func, memref
from pyopt.ir import (
    ALLOCATE,
    ANY_TENSOR,
    FREE,
    DialectType,
    Effect,
    Operation,
    StoreLike,
    Symbols,
    UnregisteredOp,
    Value,
    element_type,
)

# A set of the managed buffers, with a bit for each op result that gives one.
Buffers = int


class Origins:
    """Leaves out each candidate that the program frees itself, or may keep in memory.

    One that it frees on some paths only stays in. The ops that do so are `superseded`.
    """

    def __init__(self, root: Operation, candidates: Iterable[Value]) -> None:
        self._flows, self._symbols = Flows(), Symbols()
        self._candidates = dict.fromkeys(candidates)
        self.superseded = self._doubtful_frees(root)
        kept = self._kept_by_program(root)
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
        aliases, found = Aliases(), dict[Operation, Collection[Value]]()
        for op in root.walk():
            if isinstance(op, memref.DeallocOp | memref.ReallocOp):
                freed = aliases.roots(op.operands[0])
                buffer = underlying(op.operands[0])
                is_certain = buffer in freed and buffer.block is op.block
                if not is_certain and all(value in self._candidates for value in freed):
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
                if _keeps(op, value) and op not in self.superseded:
                    pending.append(value)
        for value in list(makers):
            for derived in (*self._derived(value), *self._parameters(value)):
                makers.setdefault(derived, []).append(value)
        kept: set[Value] = set()
        while pending:
            if (value := pending.pop()) not in kept:
                kept.add(value)
                pending += makers.get(value, ())
                for op in frees.get(value, ()):
                    pending += self.superseded.pop(op, ())
        return kept

    def _parameters(self, value: Value) -> Iterator[Value]:
        for user, index in value.uses():
            if isinstance(user, func.CallOp):
                callee = func.find_function(user, user.callee, self._symbols)
                if not callee.is_declaration:
                    yield callee.arguments[index]


def _keeps(op: Operation, value: Value) -> bool:
    if isinstance(op, StoreLike):
        return op.stored_value is value
    return Effect(FREE, value) in op.effects()


def _may_outlast(op: Operation) -> bool:
    """Whether it gives an address, a tensor or the token of unfinished work, or is unknown."""
    has_token = any(isinstance(type_, (DialectType, *ANY_TENSOR)) for type_ in op.result_types)
    return has_token or isinstance(op, memref.ExtractAlignedPointerAsIndexOp | UnregisteredOp)
