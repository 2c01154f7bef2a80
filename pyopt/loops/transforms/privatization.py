"""Declares each scratch array in the innermost loop whose iterations do not share its contents."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pyopt.analysis.index import Index, Variable
from pyopt.analysis.sets import any_of, equal, exists, is_satisfiable, negation
from pyopt.loops.analysis.dependences import Reference, references_to
from pyopt.loops.ir import Array, Loop, Node, Path, Rewrite, Statement, constraints_of, loops_of


def privatize(node: Node, outer: Path = ()) -> Node:
    """Removes the false dependences of a reused buffer, and the dimensions it no longer needs."""
    if isinstance(node, Statement):
        return node
    path, body = (*outer, node), list(node.body)
    for array in node.locals:
        for position in reversed(range(len(body))):
            child = body[position]
            if array in child.arrays:
                if not isinstance(child, Loop) or any(exposed_reads(child, path, array)):
                    break
                body[position] = _with_own_copy(child, array)
    node = node.with_body(body)
    return node.with_body(privatize(child, (*outer, node)) for child in node.body)


def exposed_reads(node: Node, outer: Path, array: Array) -> Iterator[Reference]:
    """The reads that may see what the array held before this run of the body of `node`."""
    found = references_to(array, node)
    for read in found:
        if not read.is_read:
            continue
        writes = [r for r in found if r.is_write and r.position < read.position]
        if not is_written_by(read, writes, outer):
            yield read


def is_written_by(reference: Reference, writes: Sequence[Reference], outer: Path) -> bool:
    """Whether `writes` surely store to the element, in the same iteration of the shared loops."""
    covers = []
    # A subscript that is not affine may be anything within the array.
    element = [index or Index.of(Variable("any")) for index in reference.access.indices]
    inside = [
        constraint
        for index, size in zip(element, reference.access.array.shape, strict=True)
        for constraint in (index, size - index - 1)
    ]
    for write in writes:
        own = [node for node in write.path if node not in reference.path]
        if None in write.access.indices or any(n.own_reads for n in own):
            continue
        if write.access is reference.access and not own:
            return True
        fresh = {loop.index: Variable(loop.index.name) for loop in loops_of(tuple(own))}
        rewrite = Rewrite({index: Index.of(variable) for index, variable in fresh.items()})
        pairs = zip(rewrite.access(write.access).indices, element, strict=True)
        same = [equal(a, b) for a, b in pairs if a]
        covers.append(exists(fresh.values(), [*same, *rewrite.affines(constraints_of(tuple(own)))]))
    known = constraints_of((*outer, *reference.path))
    return bool(covers) and not is_satisfiable([*known, *inside, negation(any_of(covers))])


def _with_own_copy(loop: Loop, array: Array) -> Loop:
    accesses = list(dict.fromkeys(r.access for r in references_to(array, loop)))
    inner = {other.index for other in loop.inner_loops}

    def is_fixed(dim: int) -> bool:
        index, *others = dict.fromkeys(access.indices[dim] for access in accesses)
        return not others and index is not None and inner.isdisjoint(index.variables)

    kept = [dim for dim in range(len(array.shape)) if not is_fixed(dim)]
    if any(access.address_reads for access in accesses):
        kept = list(range(len(array.shape)))
    copy = replace(array, shape=tuple(array.shape[dim] for dim in kept))
    if len(kept) == len(array.shape):
        rewrite = Rewrite(arrays={array: (copy, (), ())})
    else:
        rewrite = Rewrite(expressions={a: copy[(a.operands[d] for d in kept)] for a in accesses})
    loop = loop.rewritten(rewrite)
    return loop.with_body(loop.body, (*loop.locals, copy))
