"""Describes each nest as a kernel: all that its scheduling may depend on, and nothing else."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import Aliases, is_memref, viewed_value
from pyopt.analysis.memory.spans import is_one_to_one, spans_meet
from pyopt.dialects import func, memref
from pyopt.ir import (
    I64,
    READ,
    UNIT,
    Attribute,
    Block,
    BlockArgument,
    Builder,
    ConstantLike,
    DictAttr,
    FunctionLike,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    LoadLike,
    LoopLike,
    MemRefType,
    NoEffect,
    Operation,
    ParallelLike,
    Region,
    Value,
    ViewLike,
    static_product,
)
from pyopt.ir.carried import control_operands
from pyopt.ir.structure import Flat, Structure, flatten
from pyopt.loops.reading.outside import UnsupportedError
from pyopt.loops.regions import around_contractions, find_runs, read_run
from pyopt.loops.scheduler import pinned_in

_LOOK_BACK = 8  # how many ops deep the definition of a size or an offset is followed
_MOST_CONSTANTS = 32  # in a global whose elements LLVM may fold into the code, such as a filter


class Kernel(NamedTuple):
    """A nest, after the ops that give it its context. Alike nests have equal kernels."""

    structure: Structure
    context_size: int
    facts: tuple[DictAttr, ...]  # about each input, as the attributes of an argument
    names: tuple[str | None, ...] | None  # of the inputs and values, if a schedule may be spelled
    is_ragged: bool  # whether it runs once for each item, as long as that item's data say


class Site(NamedTuple):
    """A place where a kernel runs."""

    kernel: Kernel
    flat: Flat
    inputs: list[Value]
    context: list[Operation]
    ops: list[Operation]
    outputs: Sequence[Value]

    @property
    def given(self) -> list[Value]:
        """What code in the nest's place may use."""
        return [*self.inputs, *(result for op in self.context for result in op.results)]

    def replace(self, ops: Sequence[Operation], outputs: Sequence[Value]) -> None:
        builder = Builder.before(self.ops[0])
        for op in ops:
            builder.insert(op)
        for old, new in zip(self.outputs, outputs, strict=True):
            old.replace_uses_with(new)
        for op in reversed(self.ops):
            op.erase()


def find_sites(root: Operation, keeps_names: bool) -> list[Site]:
    """The nests of `root`, in the order of the text."""
    aliases = Aliases()
    readable: set[Structure] = set()

    def checked(ops: Sequence[Operation]) -> Site:
        if branch := next((o for op in ops for o in op.walk() if o.successors), None):
            raise UnsupportedError(branch, "leads to another block")
        site = site_of(list(ops), aliases, keeps_names)
        if site.kernel.structure not in readable:
            read_run(ops)
            readable.add(site.kernel.structure)
        return site

    sites = [site for _, site in find_runs(root, checked, _cut)]
    # An op of one nest will be gone, and so cannot be the context of another.
    gone = {op for site in sites for op in site.ops}
    return [
        site if gone.isdisjoint(site.context) else site_of(site.ops, aliases, keeps_names, gone)
        for site in sites
    ]


def function_of(flat: Flat, facts: Sequence[DictAttr]) -> func.FuncOp:
    """A private function with that body, which has no name yet."""
    body = Block(flat.structure.inputs)
    ops, outputs = flat.rebuild(body.arguments)
    for op in (*ops, func.ReturnOp(outputs)):
        body.insert(op)
    type_ = FunctionType(flat.structure.inputs, tuple(value.type for value in outputs))
    function = func.FuncOp("", type_, Region(body), private=True)
    if any(entry.entries for entry in facts):
        function.arg_attrs = tuple(facts)
    return function


def _cut(ops: Sequence[Operation]) -> list[list[Operation]]:
    return [list(ops)] if pinned_in(ops) else around_contractions(ops)


def site_of(
    ops: list[Operation],
    aliases: Aliases,
    keeps_names: bool = False,
    gone: Collection[Operation] = (),
    with_views: bool = False,
) -> Site:
    """Its context has no op that will be `gone`. `with_views`, it has all views of the inputs."""
    inside = dict.fromkeys(nested for op in ops for nested in op.walk())
    context = _context_of(inside, gone, aliases, with_views)
    outputs = [v for op in ops for v in op.results if not inside.keys() >= v.users.keys()]
    flat, inputs = flatten([*context, *ops], outputs)
    names = None
    if keeps_names or pinned_in(ops):
        names = (*(value.name for value in inputs), *flat.names)
    users = (user for user in (*context, *inside) if not _is_size_query(user))
    touched = {value for user in users for value in user.operands}
    alone = _unaliased([v for v in inputs if is_memref(v) and v in touched], inside, aliases)
    facts = tuple(_facts_about(value, value in alone) for value in inputs)
    kernel = Kernel(flat.structure, len(context), facts, names, _is_ragged(ops))
    return Site(kernel, flat, inputs, context, ops, outputs)


def _is_ragged(ops: Sequence[Operation]) -> bool:
    item = ops[0].enclosing(LoopLike)
    if item is None or pinned_in(ops) or any(op.find(ParallelLike) for op in ops):
        return False
    bounds = [value for op in ops if isinstance(op, LoopLike) for value in control_operands(op)]
    for _ in range(_LOOK_BACK):
        makers = {v.defining_op for v in bounds if v.defining_op and item.defines_inside(v)}
        if any(isinstance(op, LoadLike) for op in makers):
            return True
        bounds = [value for op in makers for value in op.operands]
    return False


def _context_of(
    inside: Collection[Operation], gone: Collection[Operation], aliases: Aliases, with_views: bool
) -> list[Operation]:
    """The ops outside a nest that tell the scheduler or LLVM something, definitions first."""
    found: dict[Operation, int] = {}  # with how far back each has been followed

    def follow(user: Operation, depth: int) -> None:
        for operand in user.operands:
            op = operand.defining_op
            if op is None or op in inside or op in gone or found.get(op, -1) >= depth:
                continue
            is_view = with_views and isinstance(op, ViewLike) and isinstance(op, NoEffect)
            if isinstance(op, ConstantLike) or (depth and (is_view or _is_telling(op, aliases))):
                found[op] = depth
                follow(op, depth - 1)

    def place(op: Operation | None) -> None:
        if op in found and op not in ordered:
            for operand in op.operands:
                place(operand.defining_op)
            ordered[op] = None

    ordered: dict[Operation, None] = {}
    for user in inside:
        follow(user, _LOOK_BACK)
    for op in found:
        place(op)
    return list(ordered)


def _is_telling(op: Operation, aliases: Aliases) -> bool:
    if isinstance(op, memref.GetGlobalOp):
        size = static_product(op.result.type_as(MemRefType).shape)
        return size is not None and size <= _MOST_CONSTANTS and aliases.is_constant(op.result)
    if isinstance(op, memref.SubViewOp):  # its type may not show that its rows are apart
        return is_one_to_one(op.result) and not is_one_to_one(Value(op.result.type))
    if _is_size_query(op):
        return isinstance(op.operands[0].type, MemRefType)
    if op.regions or not isinstance(op, NoEffect):
        return False
    return all(isinstance(v.type, IndexType | IntegerType) for v in (*op.results, *op.operands))


def _is_size_query(op: Operation) -> bool:
    if isinstance(op, memref.ExtractStridedMetadataOp):
        return not (op.base_buffer.users or op.offset.users)  # a call folds them into one pointer
    return isinstance(op, memref.DimOp)


def _unaliased(memrefs: list[Value], inside: Collection[Operation], aliases: Aliases) -> set[Value]:
    """Those that share no memory with another, as far as a write makes that matter."""

    def is_alone(a: Value) -> bool:
        others = (b for b in memrefs if b is not a and aliases.may_alias(a, b))
        return all(spans_meet(a, b) is False for b in others)

    written: set[Value] = set()
    for kind, view in {effect for op in inside for effect in op.effects()}:
        while kind is not READ and view is not None and view not in written:
            written.add(view)
            view = None if view in memrefs else viewed_value(view)
    written.intersection_update(memrefs)
    # Saying no more than is needed lets nests share a kernel wherever their operands come from.
    return written if all(map(is_alone, written)) else set(filter(is_alone, memrefs))


def _facts_about(value: Value, is_alone: bool) -> DictAttr:
    facts: dict[str, Attribute] = {"llvm.noalias": UNIT} if is_alone else {}
    if (alignment := _stated_alignment(value)) is not None:
        facts["llvm.align"] = alignment
    return DictAttr.of(facts)


def _stated_alignment(value: Value) -> Attribute | None:
    if not isinstance(value.type, MemRefType) or value.type.layout is not None:
        return None
    op, function = value.defining_op, value.block.parent_op
    if isinstance(op, memref.AllocLikeOp | memref.AssumeAlignmentOp):
        return IntegerAttr(I64, op.alignment) if op.alignment else None
    if isinstance(value, BlockArgument) and isinstance(function, FunctionLike):
        is_argument = value.block is function.body.entry
        return function.argument_attributes(value.index).get("llvm.align") if is_argument else None
    return None
