"""Privatizes a buffer that each iteration finds filled with one constant, and leaves so.

The adjoint of a scratch array is such a buffer: it is added to, read, and set to zero again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyopt.loops.analysis.dependences import Reference, between, references_to
from pyopt.loops.ir import (
    Array,
    Constant,
    Loop,
    Node,
    Path,
    Rewrite,
    Statement,
    constraints_of,
    with_statements,
)
from pyopt.loops.transforms.distribution import select
from pyopt.loops.transforms.privatization import exposed_reads, is_written_by


def privatize_reset_buffers(node: Node, outer: Path = ()) -> Node:
    """Gives each iteration a buffer of its own, and the constant to the reads that would see it.

    fill(t, 0)
    for i:                              for i:
      for j: t[j] += f(i, j)       ->     for j: t[j] = 0 + f(i, j)
      for j: g(t[j]); t[j] = 0            for j: g(t[j])
    """
    if isinstance(node, Statement):
        return node
    for array in node.locals:
        found = references_to(array, node)
        if not found or not isinstance(filler := found[0].statement.value, Constant):
            continue
        first, *users = (child for child in node.body if array in child.arrays)
        fills = [r for r in found if r.statement in first.statements]
        later = [r for r in found if r.statement not in first.statements]
        if (
            all(r.is_write and r.statement.value is filler for r in fills)
            and all(_restores(user, (*outer, node), array, filler) for user in users)
            and all(is_written_by(r, fills, outer) for r in later if r.is_read)
        ):
            node = node.with_body(
                _privatized(child, (*outer, node), array, filler) if child in users else child
                for child in node.body
            )
    return node.with_body(privatize_reset_buffers(child, (*outer, node)) for child in node.body)


def _restores(node: Node, outer: Path, array: Array, filler: Constant) -> bool:
    """Whether `node` is a loop in which every iteration stores `filler` over all else it stores."""
    writes = [reference for reference in references_to(array, node) if reference.is_write]
    resets = [write for write in writes if write.statement.value is filler]
    return isinstance(node, Loop) and all(
        is_written_by(write, [r for r in resets if r.position > write.position], outer)
        for write in writes
        if write not in resets
    )


def _privatized(loop: Node, outer: Path, array: Array, filler: Constant) -> Node:
    assert isinstance(loop, Loop)
    users = [child for child in loop.body if array in child.arrays]
    if all(_restores(user, (*outer, loop), array, filler) for user in users):
        return loop.with_body(
            _privatized(child, (*outer, loop), array, filler) if child in users else child
            for child in loop.body
        )
    own = replace(array)
    private = loop.rewritten(Rewrite(arrays={array: (own, (), ())}))
    private = private.with_body(private.body, (*private.locals, own))
    found = references_to(own, private)
    changes = [r for r in found if r.is_write and r.statement.value is not filler]
    rewritten: dict[Statement, Statement] = {}
    for read in found:
        if read.is_read and not _is_reached(read, changes, outer):
            statement = rewritten.get(read.statement, read.statement)
            value = Rewrite(expressions={read.access: filler})(statement.value)
            rewritten[read.statement] = replace(statement, value=value)
    private = with_statements(private, rewritten)
    if any(exposed_reads(private, outer, own)):
        resets = [r.statement for r in found if _is_plain_reset(r, filler)]
        fills = [select(child, resets).rewritten(Rewrite(), ".first") for child in private.body]
        private = private.with_body([*fills, *private.body])
    return loop if any(exposed_reads(private, outer, own)) else private


def _is_plain_reset(reference: Reference, filler: Constant) -> bool:
    """Whether it stores `filler` at a place, and under conditions, that depend on no data."""
    is_decided = None not in reference.access.indices and not any(
        o.own_reads for o in reference.path
    )
    return reference.is_write and reference.statement.value is filler and is_decided


def _is_reached(read: Reference, writes: Iterable[Reference], outer: Path) -> bool:
    """Whether one of `writes` may store to the element before `read` loads it."""
    for write in writes:
        first, second = sorted((read, write), key=lambda reference: reference.position)
        if any(d.sink is read for d in between(first, second, constraints_of(outer))):
            return True
    return False


def without_idle_fills(node: Node, outer: Path = ()) -> Node:
    """Drops the stores of constants to local arrays that no load can follow."""
    if isinstance(node, Statement):
        return node
    idle: set[Statement] = set()
    for array in node.locals:
        found: Sequence[Reference] = references_to(array, node) if array.shape else ()
        reads = [reference for reference in found if reference.is_read]
        for write in found:
            is_fill = write.is_write and isinstance(write.statement.value, Constant)
            if is_fill and not any(_is_reached(read, [write], outer) for read in reads):
                idle.add(write.statement)
    if idle:
        node = select(node, set(node.statements) - idle)
    assert not isinstance(node, Statement)
    return node.with_body(without_idle_fills(child, (*outer, node)) for child in node.body)
