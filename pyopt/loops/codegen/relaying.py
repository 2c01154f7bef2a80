"""Keeps in registers the elements that a scalar loop stores, until its last access to each."""

from __future__ import annotations

from dataclasses import replace

from pyopt.analysis.index import Index
from pyopt.loops.analysis.recurrences import Relay, relays_of
from pyopt.loops.ir import Access, Array, Guard, Loop, Node, Rewrite, Statement


def relay(loop: Loop) -> Loop | Guard:
    """Each element is then loaded once and stored once, and no load waits for a store.

    for j in [1, n):            old = a[0]
      a[j] += c * a[j - 1]  ->  for j in [1, n): new = a[j] + c * old; a[j] = new; old = new
    """
    loop = replace(loop, is_carrying=False)
    rows = [_Registers(each, loop) for each in relays_of(loop)] if loop.step == 1 else []
    if not rows:
        return loop
    rewrite = Rewrite(expressions={a: r for row in rows for a, r in row.of_accesses().items()})
    body: list[Node] = [move for row in rows for move in row.entering()]
    body += (node.rewritten(rewrite) for node in loop.body)
    body += (move for row in rows for move in row.leaving())
    nodes: list[Node] = [move for row in rows for move in row.before()]
    nodes.append(loop.with_body(body, [*loop.locals, *(row.newest for row in rows)]))
    nodes += (move for row in rows for move in row.after())
    if_it_runs = Guard((loop.upper - loop.lower - 1,))
    return if_it_runs.with_body(nodes, [array for row in rows for array in row.older])


class _Registers:
    """One for each lead of a relay. An element passes through them from the highest down."""

    def __init__(self, relay: Relay, loop: Loop) -> None:
        self._relay, self._loop = relay, loop
        array = next(iter(relay.leads)).array
        self._at = {lead: Array(array.name, array.element)[()] for lead in relay.held}
        *self.older, self.newest = (register.array for register in self._at.values())

    def of_accesses(self) -> dict[Access, Access]:
        return {access: self._at[lead] for access, lead in self._relay.leads.items()}

    def before(self) -> list[Statement]:
        return [self._load(lead, self._loop.lower) for lead in self._relay.held[:-1]]

    def entering(self) -> list[Statement]:
        return [self._load(self._relay.held[-1], Index.of(self._loop.index))]

    def leaving(self) -> list[Statement]:
        shifts = [self._move(self._at[lead], self._at[lead + 1]) for lead in self._relay.held[:-1]]
        return [self._store(self._relay.stored[0], Index.of(self._loop.index)), *shifts]

    def after(self) -> list[Statement]:
        return [self._store(lead, self._loop.upper) for lead in self._relay.stored[:-1]]

    def _load(self, lead: int, iteration: Index) -> Statement:
        return self._move(self._at[lead], self._element(iteration + lead))

    def _store(self, lead: int, iteration: Index) -> Statement:
        return self._move(self._element(iteration + lead), self._at[lead])

    def _element(self, place: Index) -> Access:
        access, lead = next(iter(self._relay.leads.items()))
        return Rewrite({self._loop.index: place - lead}).access(access)

    def _move(self, target: Access, value: Access) -> Statement:
        return Statement("relay", target, value, self._loop.loc)
