"""Passes a view that has an offset as its base and indices, wherever values are handed on.

The view is taken apart before each handover and put together after it, by ops that the
descriptors then see through.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice

from pyopt.dialects import arith, func, memref, scf, ub
from pyopt.dialects.memref.layouts import base_type, strides_of
from pyopt.ir import (
    INDEX,
    Block,
    BranchLike,
    Builder,
    CallLike,
    DictAttr,
    ForwardsValues,
    FunctionType,
    MemRefType,
    Operation,
    Rewriter,
    Terminator,
    Type,
    Value,
    join_mixed,
)
from pyopt.ir.declarations.fields import Operands
from pyopt.ir.nesting import defined_values
from pyopt.memory.views.algebra import Layout, reinterpret
from pyopt.memory.views.descriptors import has_offset


def _static_entries(type_: MemRefType) -> tuple[int | None, ...]:
    layout = strides_of(type_)
    return (layout.offset, *type_.shape, *layout.strides)


def _is_split(type_: Type) -> bool:
    return isinstance(type_, MemRefType) and has_offset(type_)


def part_types(type_: Type) -> list[Type]:
    """The base, and then the offset, sizes and strides that the type leaves open."""
    if isinstance(type_, FunctionType):
        return [FunctionType(_all_parts(type_.inputs), _all_parts(type_.results))]
    if isinstance(type_, MemRefType) and has_offset(type_):
        return [base_type(type_), *[INDEX] * _static_entries(type_).count(None)]
    return [type_]


def _all_parts(types: Iterable[Type]) -> tuple[Type, ...]:
    return tuple(part for type_ in types for part in part_types(type_))


def _take_apart(b: Builder, values: Iterable[Value]) -> list[Value]:
    parts: list[Value] = []
    for value in values:
        if _is_split(value.type):
            base, *numbers = b.insert(memref.ExtractStridedMetadataOp(value)).results
            entries = zip(_static_entries(value.type_as(MemRefType)), numbers, strict=True)
            parts += [base, *(number for static, number in entries if static is None)]
        else:
            parts.append(value)
    return parts


def _put_together(b: Builder, type_: Type, parts: Sequence[Value]) -> Value:
    if not isinstance(type_, MemRefType) or not has_offset(type_):
        return parts[0]
    offset, *rest = join_mixed(_static_entries(type_), parts[1:])
    return reinterpret(b, parts[0], Layout(offset, rest[: type_.rank], rest[type_.rank :]), type_)


def _part_names(view: Value) -> list[str | None]:
    """For the arguments of a function, since a C header shows them."""
    type_ = view.type_as(MemRefType)
    dims = range(type_.rank)
    roles = ["offset", *(f"size{dim}" for dim in dims), *(f"stride{dim}" for dim in dims)]
    entries = zip(_static_entries(type_), roles, strict=True)
    names = (f"{view.name}_{role}" if view.name else None for n, role in entries if n is None)
    return [view.name, *names]


def _hands_on(op: Operation | None) -> bool:
    """Whether its lists of operands, arguments and results can grow in step."""
    is_reduction = isinstance(op, scf.ParallelOp)
    return isinstance(op, ForwardsValues | CallLike | func.FuncOp) and not is_reduction


def split_views_at_boundaries(root: Operation) -> None:
    for op in root.walk():
        is_exit = isinstance(op, Terminator) and _hands_on(op.parent_op)
        if isinstance(op, func.FuncOp | func.CallOp | func.CallIndirectOp):
            _split_signature(op)
        for value in defined_values(op):
            if isinstance(value.type, FunctionType):
                (value.type,) = part_types(value.type)
        if isinstance(op, memref.DistinctObjectsOp):
            _keep_promise_for_plain_views(op)
        elif isinstance(op, arith.SelectOp):
            _split_select(op)
        elif isinstance(op, ub.PoisonOp):
            _split_poison(op)
        elif is_exit or _hands_on(op):
            _split_operands(op)
            for block in (block for region in op.regions for block in region.blocks):
                _split_arguments(block)
            _split_results(op)


def _split_signature(op: func.FuncOp | func.CallOp | func.CallIndirectOp) -> None:
    def spread(
        attrs: tuple[DictAttr, ...] | None, types: Sequence[Type]
    ) -> tuple[DictAttr, ...] | None:
        """What was said of a view is said of its base."""
        if attrs is None or len(attrs) != len(types):
            return attrs
        pairs = zip(attrs, map(part_types, types), strict=True)
        return tuple(a for given, parts in pairs for a in [given, *[DictAttr(())] * len(parts[1:])])

    if isinstance(op, func.FuncOp):
        old = op.function_type
        op.function_type = FunctionType(_all_parts(old.inputs), _all_parts(old.results))
    else:
        old = FunctionType(tuple(value.type for value in op.call_arguments), op.result_types)
    op.arg_attrs, op.res_attrs = spread(op.arg_attrs, old.inputs), spread(op.res_attrs, old.results)


def _split_operands(op: Operation) -> None:
    if not any(map(_is_split, op.operand_types)):
        return
    b = Builder.before(op)
    if isinstance(op, BranchLike):
        for index in range(len(op.successors)):
            op.set_successor_operands(index, _take_apart(b, op.successor_operands(index)))
        return
    for group in op.schema.operands:
        if isinstance(group, Operands):
            group.assign(op, _take_apart(b, group.values(op)))


def _split_arguments(block: Block) -> None:
    for view in [argument for argument in block.arguments if _is_split(argument.type)]:
        parts = []
        for type_, name in zip(part_types(view.type), _part_names(view), strict=True):
            parts.append(block.add_argument(type_, view.loc, view.index))
            parts[-1].name = name
        b = Builder(block, block.first, view.loc)
        view.replace_uses_with(_put_together(b, view.type, parts))
        block.erase_arguments([view.index])


def _split_results(op: Operation) -> None:
    if not any(map(_is_split, op.result_types)):
        return
    b = Rewriter.before(op)
    regions = [region.take() for region in op.regions]
    parts = iter(b.insert(op.recreate(op.operands, _all_parts(op.result_types), regions)).results)
    views = [_put_together(b, t, list(islice(parts, len(part_types(t))))) for t in op.result_types]
    b.replace(op, views)


def _split_select(op: arith.SelectOp) -> None:
    if _is_split(op.result.type):
        b = Rewriter.before(op)
        pairs = zip(_take_apart(b, [op.true_value]), _take_apart(b, [op.false_value]), strict=True)
        parts = [b.value(arith.SelectOp(op.condition, *pair)) for pair in pairs]
        b.replace(op, _put_together(b, op.result.type, parts))


def _split_poison(op: ub.PoisonOp) -> None:
    if _is_split(type_ := op.result.type):
        b = Rewriter.before(op)
        parts = [b.value(ub.PoisonOp(part)) for part in part_types(type_)]
        b.replace(op, _put_together(b, type_, parts))


def _keep_promise_for_plain_views(op: memref.DistinctObjectsOp) -> None:
    """It would not hold for the bases of the others, which may well be one."""
    plain = [value for value in op.inputs if not _is_split(value.type)]
    if len(plain) < len(op.inputs):
        b = Rewriter.before(op)
        promised = iter(b.insert(memref.DistinctObjectsOp(plain)).results if plain else ())
        b.replace(op, [v if _is_split(v.type) else next(promised) for v in op.inputs])
