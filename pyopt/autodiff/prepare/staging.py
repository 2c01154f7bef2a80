"""Copies 16-bit arguments to private buffers, whose shadows can then be f32."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.spans import is_strided
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.flow_graph import touched
from pyopt.autodiff.boxes import buffer_of
from pyopt.autodiff.context import Derivatives
from pyopt.autodiff.prepare.halves import can_widen, is_half
from pyopt.autodiff.shadows import cast_like
from pyopt.autodiff.shared_bytes import are_apart
from pyopt.build.accesses import copy_elements
from pyopt.build.control import in_two_versions
from pyopt.build.values import typed_sizes
from pyopt.dialects import func, memref
from pyopt.dialects.memref.layouts import are_cast_compatible
from pyopt.ir import READ, WRITE, Block, Builder, MemRefType, Value, element_type


def stage_half_arguments(
    function: func.FuncOp, activity: Activity, library: Derivatives, is_shared: bool
) -> None:
    """Where one may overlap memory of its type, a test keeps the plain code for that case.

    If other threads may use the arguments, as `is_shared` says, none is written back.
    """
    aliases, ops = Aliases(), function.walk()[1:]
    read, written = (
        dict.fromkeys(r for op in ops for v in touched(op, kind) for r in aliases.roots(v))
        for kind in (READ, WRITE)
    )
    staged, pairs = [], list[tuple[Value, Value]]()
    for argument in function.arguments:
        if argument not in activity or argument not in read or not _can_stage(argument, aliases):
            continue
        rivals = [
            other
            for other in (read | written if argument in written else written)
            if other is not argument
            and element_type(other.type) is element_type(argument.type)
            and aliases.may_alias(other, argument)
        ]
        is_testable = all(v in function.arguments and is_strided(v) for v in (argument, *rivals))
        if (is_testable or not rivals) and not (is_shared and argument in written):
            staged.append(argument)
            pairs += ((argument, rival) for rival in rivals)
    block = _version(function.body.entry, pairs, library) if pairs else function.body.entry
    for argument in staged:
        _stage(argument, block, copies_back=argument in written)


def _can_stage(argument: Value, aliases: Aliases) -> bool:
    type_ = argument.type
    if not isinstance(type_, MemRefType) or not is_half(argument):
        return False
    fits = are_cast_compatible(MemRefType(type_.shape, type_.element), type_)
    return fits and can_widen(argument, aliases)


def _version(entry: Block, pairs: list[tuple[Value, Value]], library: Derivatives) -> Block:
    """Puts the code in both branches of a test, and gives the one where the pairs are apart."""
    ops = entry.ops[:-1]
    in_two_versions(ops, are_apart(Builder.before(ops[0]), pairs, library))
    return ops[0].block


def _stage(argument: Value, block: Block, copies_back: bool) -> None:
    users = [user for user in argument.users if block.ancestor_of(user) is not None]
    start, end = Builder(block, block.first, argument.loc), Builder.before_end(block)
    copy = buffer_of(start, argument)
    stand_in = cast_like(start, copy, argument)
    for user in users:
        user.replace_operand(argument, stand_in)
    if copies_back:
        copy_elements(end, typed_sizes(argument, end), (copy,), (argument,))
    end.insert(memref.DeallocOp(copy))
