"""Replaces a scalar that only copies an element by that element, where it cannot have changed."""

from __future__ import annotations

from pyopt.loops.ir import Access, Node, Rewrite, Statement, scope


def forward_copies(node: Node) -> Node:
    """The copy then needs no expansion when its uses are distributed.

    t = a[i]; for j: b[j] += t * c[i, j]  ->  for j: b[j] += a[i] * c[i, j]
    """
    if isinstance(node, Statement):
        return node
    body = [forward_copies(child) for child in node.body]
    for position in reversed(range(len(body))):
        copy = body[position]
        if not isinstance(copy, Statement) or not isinstance(copy.value, Access):
            continue
        scalar = copy.target.array
        users = [place for place, other in enumerate(body) if scalar in other.arrays]
        if not scalar.is_register or scalar not in node.locals or users[0] != position:
            continue
        span = scope(body[position + 1 : users[-1] + 1])
        if span.written.keys().isdisjoint(copy.arrays):
            rewrite = Rewrite(expressions={copy.target: copy.value})
            body[position:] = (other.rewritten(rewrite) for other in body[position + 1 :])
    return node.with_body(body)
