"""Checks that an op graph is valid MLIR."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar

from pyopt.ir.declarations.constraints import I32_ARRAY
from pyopt.ir.declarations.schema import SEGMENT_SIZES, Group, OperandGroup, ResultGroup
from pyopt.ir.declarations.traits import (
    GraphRegions,
    IsolatedFromAbove,
    NoTerminator,
    Terminator,
)
from pyopt.ir.diagnostics import CompileError, Diagnostic
from pyopt.ir.dominance import Dominance
from pyopt.ir.graph import Block, Operation, Region, UnregisteredOp, Value
from pyopt.ir.nesting import nested_ops
from pyopt.ir.symbols import Symbol, Symbols, SymbolUser, symbol_name, symbol_references

_answers: ContextVar[dict[Hashable, dict[Value, bool]] | None] = ContextVar("answers", default=None)


def known_answers(question: Hashable) -> dict[Value, bool]:
    """A memo for a question about values. It lasts while `verify` runs, when nothing changes."""
    answers = _answers.get()
    return {} if answers is None else answers.setdefault(question, {})


def verify(root: Operation) -> None:
    """Raises a CompileError for the first fault in `root` or in an op nested in it.

    Its `others` has the first fault of each further function or global.
    """
    try:
        _check_symbol_uses(_check_ops(root), Symbols())
    except CompileError as error:
        faults = _faults_of_members(root)
        ordered = faults if error.diagnostic in faults else [error.diagnostic, *faults]
        error.diagnostic, error.others = ordered[0], tuple(ordered[1:])
        raise


def _faults_of_members(root: Operation) -> list[Diagnostic]:
    members, symbols, faults = list(_members(root)), Symbols(), dict[Operation, Diagnostic]()
    for member in members:
        try:
            _check_ops(member)
        except CompileError as error:
            faults[member] = error.diagnostic
    unsound = set(map(symbol_name, faults))
    for member in (member for member in members if member not in faults):
        ops = member.walk()
        try:
            if not any(name.root in unsound for op in ops for name in symbol_references(op)):
                _check_symbol_uses(ops, symbols)
        except CompileError as error:
            faults[member] = error.diagnostic
    return [faults[member] for member in members if member in faults]


def _members(table: Operation) -> Iterator[Operation]:
    for op in nested_ops(table) if table.name == "builtin.module" else ():
        if isinstance(op, Symbol):
            yield op
        else:
            yield from _members(op)


def _check_ops(root: Operation) -> list[Operation]:
    """Each round relies on those before it, so an op's own `verify` may use any op's accessors."""
    ops = root.walk()
    conforming: set[tuple[object, ...]] = set()
    firsts: set[Operation] = set()  # of their signatures
    for op in ops:
        if op.regions or op.successors:
            _check_regions(op)
        # Most ops repeat a signature that has been checked already.
        signature = (
            type(op),
            len(op.regions),
            len(op.successors),
            len(op.operands),
            *[value.type for value in op.operands + op.results],
            *op.attributes.items(),
        )
        if signature not in conforming:
            _check_declaration(op)
            conforming.add(signature)
            firsts.add(op)
    _check_uses(root, set(), Dominance())
    classes = set(map(type, ops))
    verifiers = {cls: verifiers_of(cls) for cls in classes}
    of_repeats = {cls: verifiers_of(cls, ["verify"]) for cls in classes}
    previous = _answers.set({})
    try:
        for op in ops:
            for check in (verifiers if op in firsts else of_repeats)[type(op)]:
                check(op)
    finally:
        _answers.reset(previous)
    return ops


def _check_symbol_uses(ops: Sequence[Operation], symbols: Symbols) -> None:
    for op in ops:
        if isinstance(op, SymbolUser):
            op.verify_symbol_uses(symbols)


def verifiers_of(
    cls: type, methods: Sequence[str] = ("verify_signature", "verify")
) -> list[Callable[[Operation], None]]:
    bases = [base for base in reversed(cls.__mro__) if base is not Operation]
    return [vars(base)[name] for base in bases for name in methods if name in vars(base)]


def _check_declaration(op: Operation) -> None:
    if isinstance(op, UnregisteredOp):
        return
    schema = op.schema
    _check_count(op, "region", schema.regions, len(op.regions))
    _check_count(op, "result", schema.results, len(op.results))
    if schema.segmented:
        _check_segments(op)
    else:
        _check_count(op, "operand", schema.operands, len(op.operands))
    if op.num_successors not in (None, len(op.successors)):
        raise op.error(f"requires {op.num_successors} successors but found {len(op.successors)}")
    for field in schema.attributes:
        attribute = op.attributes.get(field.key)
        if attribute is None and field.required:
            raise op.error(f"requires attribute '{field.key}'")
        if attribute is not None and not field.kind.accepts(attribute):
            raise op.error(
                f"attribute '{field.key}' failed to satisfy constraint: {field.kind.description}"
            )
    _check_types(op, "operand", schema.operands)
    _check_types(op, "result", schema.results)


def _check_count(op: Operation, what: str, groups: Sequence[Group], found: int) -> None:
    if found == len(groups):  # one for each suits every arity
        return
    arities = [group.arity for group in groups]
    least = arities.count("one")
    variable = len(arities) - least
    if not variable and found != least:
        one = "requires a single operand" if what == "operand" else f"requires one {what}"
        wanted = {0: f"requires zero {what}s", 1: one}.get(least)
        raise op.error(f"{wanted or f'expected {least} {what}s'}, but found {found}")
    if found < least:
        raise op.error(f"expected {least} or more {what}s, but found {found}")
    if "many" not in arities and found > len(arities):
        raise op.error(f"expected at most {len(arities)} {what}s, but found {found}")
    if variable and (found - least) % variable:
        raise op.error(f"requires its variadic {what} groups to be equally long")


def _check_segments(op: Operation) -> None:
    attribute, groups = op.attributes.get(SEGMENT_SIZES), op.schema.operands
    if attribute is None or not I32_ARRAY.accepts(attribute):
        raise op.error(f"requires dense i32 array attribute '{SEGMENT_SIZES}'")
    sizes = I32_ARRAY.decode(attribute)
    if len(sizes) != len(groups) or min(sizes) < 0:
        raise op.error(f"'{SEGMENT_SIZES}' must have {len(groups)} non-negative elements")
    if sum(sizes) != len(op.operands):
        raise op.error(
            f"operand count ({len(op.operands)}) does not match with the total size "
            f"({sum(sizes)}) specified in attribute '{SEGMENT_SIZES}'"
        )
    for group, size in zip(groups, sizes, strict=True):
        if (group.arity == "one" and size != 1) or (group.arity == "optional" and size > 1):
            raise op.error(f"operand group '{group.name}' cannot have {size} elements")


def _check_types(op: Operation, what: str, groups: Sequence[OperandGroup | ResultGroup]) -> None:
    typed = [(group.constraint, value.type) for group in groups for value in group.values(op)]
    for index, (constraint, type_) in enumerate(typed):
        if not constraint.accepts(type_):
            raise op.error(f"{what} #{index} must be {constraint.description}, but got '{type_}'")


def _check_regions(op: Operation) -> None:
    if op.successors and op.next is not None:
        raise op.error("with block successors must terminate its parent block")
    if op.successors and any(
        successor.parent is not op.block.parent for successor in op.successors
    ):
        raise op.error("branches to a block of another region")
    if not isinstance(op, UnregisteredOp):
        _check_count(op, "region", op.schema.regions, len(op.regions))
    for group in op.schema.regions:
        for region in group.values(op):
            count = len(region.blocks)
            if (group.blocks == "one" and count != 1) or (group.blocks != "any" and count > 1):
                raise op.error(f"expects region '{group.name}' to have {group.blocks} block")
    for region in op.regions:
        for block in region.blocks:
            if region.entry in block.successors:
                raise op.error("entry block of region may not have predecessors")
            _check_terminator(op, region, block)


def _check_terminator(owner: Operation, region: Region, block: Block) -> None:
    op = block.first
    while op is not None and op is not block.last:
        if isinstance(op, Terminator):
            raise op.error("must be the last operation in the parent block")
        op = op.next
    if isinstance(owner, (NoTerminator, UnregisteredOp)) and len(region.blocks) == 1:
        return
    if block.last is None:
        raise CompileError(owner.loc, "empty block: expect at least a terminator")
    if not isinstance(block.last, (Terminator, UnregisteredOp)):
        raise CompileError(block.last.loc, f"block with no terminator, has '{block.last.name}'")


def _check_uses(owner: Operation, outer: set[Value], dominance: Dominance) -> None:
    """`outer` holds values that are plainly visible. Only the others need a closer look."""
    visible = set() if isinstance(owner, IsolatedFromAbove) else outer
    for region in owner.regions:
        for block in region.blocks:
            visible.update(block.arguments)
            defined: list[Value] = list(block.arguments)
            op = block.first
            while op is not None:
                if not visible.issuperset(op.operands):
                    for value in op.operands:
                        if value not in visible:
                            _check_visible(op, value, dominance)
                if op.regions:
                    _check_uses(op, visible, dominance)
                if results := op.results:
                    visible.update(results)
                    defined += results
                op = op.next
            visible.difference_update(defined)


def _check_visible(op: Operation, value: Value, dominance: Dominance) -> None:
    definition = value.defining_op
    home = value.block if definition is None else definition.parent
    if home is None:
        raise op.error(
            f"operand #{op.operands.index(value)} is the result of an op that is not in the module"
        )
    user = op
    while (region := user.block.parent) is not home.parent:
        owner = region.parent if region else None
        if owner is None or owner.parent is None or isinstance(owner, IsolatedFromAbove):
            error = op.error("using value defined outside the region")
            raise error.with_note((owner or user).loc, "required by region isolation constraints")
        user = owner
    if user.parent is not home:
        is_visible = dominance.block_dominates(home, user.block)
    else:
        is_visible = (
            definition is None or definition.is_before(user) or _is_unordered(home, dominance)
        )
    if not is_visible:
        error = CompileError(
            op.loc, f"operand #{op.operands.index(value)} does not dominate this use"
        )
        raise error.with_note(value.loc, "operand defined here")


def _is_unordered(block: Block, dominance: Dominance) -> bool:
    """Whether the order of definitions is free: in a graph region, or an unreachable block."""
    region = block.parent
    assert region is not None
    if len(region.blocks) == 1:
        return isinstance(region.parent, GraphRegions | UnregisteredOp)
    return not dominance.is_reachable(block)
