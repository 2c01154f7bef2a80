"""Common subexpression elimination."""

from __future__ import annotations

from pyopt.ir import (
    READ,
    WRITE,
    Block,
    Commutative,
    EffectKind,
    IsolatedFromAbove,
    Operation,
    RecursiveEffects,
    Region,
    Terminator,
    UnregisteredOp,
    Value,
    all_effects,
    dominator_tree,
    is_trivially_dead,
)
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

Key = tuple[object, ...]
_READING = frozenset([READ])


@register_pass("cse")
def cse(root: Operation, options: CompileOptions) -> None:
    """Merge ops that compute the same values."""
    for region in root.regions:
        _merge_in_region(region, {})


def _merge_in_region(region: Region, available: dict[Key, Operation]) -> set[EffectKind]:
    """Walks the dominator tree, and gives the kinds of effect that the region has.

    `available` holds the pure ops that dominate the current block.
    """
    outside = len(available)
    if len(region.blocks) == 1:
        kinds = _merge_in_block(region.entry, available)
        _truncate(available, outside)
        return kinds
    children = dominator_tree(region)
    pending = [(block, outside) for block in region.blocks[:1]]
    while pending:
        block, inherited = pending.pop()
        _truncate(available, inherited)
        _merge_in_block(block, available)
        pending += [(child, len(available)) for child in children[block]]
    _truncate(available, outside)
    return {kind for block in region.blocks for op in block.ops for kind, _ in all_effects(op)}


def _truncate(available: dict[Key, Operation], size: int) -> None:
    while len(available) > size:
        available.popitem()


def _merge_in_block(block: Block, available: dict[Key, Operation]) -> set[EffectKind]:
    all_kinds: set[EffectKind] = set()
    reads: dict[Key, Operation] = {}  # since the last write
    for op in block.ops:
        if is_trivially_dead(op):
            op.erase()
            continue
        kinds = {effect.kind for effect in effects} if (effects := op.effects()) else set()
        for region in op.regions:
            is_isolated = isinstance(op, IsolatedFromAbove | UnregisteredOp)
            nested = _merge_in_region(region, {} if is_isolated else available)
            if isinstance(op, RecursiveEffects):
                kinds |= nested
        all_kinds |= kinds
        if WRITE in kinds:
            reads.clear()
        if not kinds <= _READING or not op.results or isinstance(op, Terminator):
            continue
        if op.regions and any(len(region.blocks) > 1 for region in op.regions):
            continue
        original = _first_like(op, reads if kinds else available)
        if original is not op:
            for duplicate, kept in zip(op.results, original.results, strict=True):
                duplicate.replace_uses_with(kept)
            op.erase()
    return all_kinds


def _first_like(op: Operation, table: dict[Key, Operation]) -> Operation:
    """Enters `op` if it is new. Its regions are read only once another op has the same head."""
    head = _head_of(op, op.operands)
    first = table.setdefault(head, op)
    if first is op or not op.regions:
        return first
    if table.setdefault((head, "is shared"), op) is op:
        table[structural_key(first)] = first
    return table.setdefault(structural_key(op), op)


def _head_of(op: Operation, operands: tuple[object, ...]) -> Key:
    given = frozenset(operands) if isinstance(op, Commutative) else operands
    return op.name, given, op.result_types, frozenset(op.attributes.items())


def structural_key(op: Operation, inner: dict[Value, int] | None = None) -> Key:
    """Equal for ops that compute the same. `inner` numbers the values defined within regions."""
    key = _head_of(op, tuple([inner.get(v, v) for v in op.operands]) if inner else op.operands)
    inner = {} if inner is None else inner
    for region in op.regions:
        parts: list[object] = []
        for block in region.blocks:
            inner.update([(value, len(inner) + value.index) for value in block.arguments])
            parts.append(block.argument_types)
            for nested in block.ops:
                parts.append(structural_key(nested, inner))
                inner.update([(value, len(inner) + value.index) for value in nested.results])
        key += (tuple(parts),)
    return key
