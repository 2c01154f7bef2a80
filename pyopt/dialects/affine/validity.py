"""Which values may stand for the dimensions and symbols of an affine op."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.ir import (
    INDEX,
    AffineMap,
    AffineScope,
    IntegerSet,
    IsolatedFromAbove,
    LoopLike,
    MemRefType,
    Operation,
    Pure,
    Region,
    Value,
    constant_int,
    is_speculatable,
)
from pyopt.ir.verifier import known_answers

_DIM_OPS = ("memref.dim", "tensor.dim")
# The operand group of each op that holds the dynamic sizes of the memref it makes.
_SIZE_OPERANDS = {
    "memref.alloc": "dynamic_sizes",
    "memref.view": "sizes",
    "memref.subview": "sizes",
}


class AffineLoop(LoopLike):
    """Its induction variables are valid dimensions."""


class IndexComputation(Pure):
    """Its results are valid dimensions if its operands are."""


def affine_scope(op: Operation) -> Region | None:
    """The nearest region around `op` whose own values are symbols."""
    while (parent := op.parent_op) is not None:
        if isinstance(parent, AffineScope):
            return op.block.parent
        op = parent
    return None


def is_induction_var(value: Value) -> bool:
    """Whether it counts the iterations of an `affine.for` or `affine.parallel`."""
    if value.defining_op is not None:
        return False
    loop = value.block.parent_op
    return isinstance(loop, AffineLoop) and value in loop.induction_vars


def is_valid_symbol(value: Value, scope: Region | None = None) -> bool:
    """Whether `value` is fixed throughout `scope`, which is by default the one that defines it."""
    scope = scope or _scope_of(value)
    known = known_answers((is_valid_symbol, scope))
    return _holds_throughout(value, lambda v: _symbol_requirements(v, scope), known)


def is_valid_dim(value: Value, scope: Region | None = None) -> bool:
    """Whether `value` is an affine function of the symbols and affine loops of `scope`."""
    if is_induction_var(value):
        return value.type is INDEX
    scope = scope or _scope_of(value)

    def requirements(value: Value) -> Sequence[Value] | None:
        op = value.defining_op
        if _is_outside_loops(value, scope) or is_induction_var(value):
            return ()
        if isinstance(op, IndexComputation):
            return op.operands
        return () if is_valid_symbol(value, scope) else None

    return _holds_throughout(value, requirements, known_answers((is_valid_dim, scope)))


def check_operand_count(
    op: Operation, map_: AffineMap | IntegerSet, operands: Sequence[Value]
) -> None:
    if len(operands) != map_.num_inputs:
        raise op.error(f"has {len(operands)} operands for the {map_.num_inputs} inputs of {map_}")


def check_dims_and_symbols(
    op: Operation, map_: AffineMap | IntegerSet, operands: Sequence[Value]
) -> None:
    check_operand_count(op, map_, operands)
    scope = affine_scope(op) if operands else None
    for position, value in enumerate(operands):
        is_dim = position < map_.num_dims
        if not (is_valid_dim if is_dim else is_valid_symbol)(value, scope):
            error = op.error(
                f"operand cannot be used as a {'dimension id' if is_dim else 'symbol'}"
            )
            raise error.with_note(value.loc, "operand defined here")


def _holds_throughout(
    root: Value, requirements: Callable[[Value], Sequence[Value] | None], known: dict[Value, bool]
) -> bool:
    """`requirements` gives the values on which a value's validity rests, or None if it has none."""
    seen, pending = {root}, [root]
    while pending:
        if known.get(value := pending.pop()):
            continue
        if value in known or value.type is not INDEX or (required := requirements(value)) is None:
            known[root] = False
            return False
        pending += [operand for operand in required if operand not in seen]
        seen.update(required)
    known.update(dict.fromkeys(seen, True))
    return True


def _scope_of(value: Value) -> Region | None:
    owner = value.block.parent_op
    if owner is None or isinstance(owner, AffineScope):
        return value.block.parent
    return affine_scope(owner)


def _is_outside_loops(value: Value, scope: Region | None) -> bool:
    """Whether it is defined directly in `scope`, or around it."""
    home = value.block.parent
    while scope is not None and scope is not home:
        owner = scope.parent
        if owner is None or owner.parent is None or isinstance(owner, IsolatedFromAbove):
            return False
        scope = owner.parent.parent
    return scope is not None


def _symbol_requirements(value: Value, scope: Region | None) -> Sequence[Value] | None:
    if _is_outside_loops(value, scope):
        return ()
    if (op := value.defining_op) is None:
        return None
    if op.name in _DIM_OPS:
        return _size_requirements(*op.operands)
    return op.operands if is_speculatable(op) else None


def _size_requirements(shaped: Value, dim: Value) -> Sequence[Value] | None:
    if isinstance(shaped.block.parent_op, AffineScope):
        return ()
    source, position = shaped.defining_op, constant_int(dim)
    while source is not None and source.name == "memref.cast":
        source = source.operands[0].defining_op
    if source is None or position is None or source.name not in _SIZE_OPERANDS:
        return None
    type_ = source.result.type_as(MemRefType)
    if not 0 <= position < type_.rank:
        return None
    if position not in type_.dynamic_dims:
        return ()
    number = type_.dynamic_dims.index(position)
    sizes: Sequence[Value] = getattr(source, _SIZE_OPERANDS[source.name])
    return sizes[number : number + 1]
