"""Gives a translation another entry, with the types that its caller has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import combinations

from pyopt.analysis.memory.aliasing import Aliases, Origin, underlying
from pyopt.build.scalars import Scalar
from pyopt.dialects import cf, func
from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.python.native.parameters import alignment_of, is_noalias
from pyopt.driver.python.templates import entry_of
from pyopt.driver.python.values import plain
from pyopt.driver.python.wrappers import Wrapper
from pyopt.frontend.interface import Translation
from pyopt.ir import MemRefType, StringAttr, Symbols, Type, Value
from pyopt.passes.options import CompileOptions


def opened(translation: Translation) -> tuple[ModuleOp, func.FuncOp]:
    """A copy of its module in which no function is public, and the entry in that."""
    module = translation.module.clone()
    for function in module.body.ops:
        if isinstance(function, func.FuncOp):
            function.sym_visibility = "private"
    return module, entry_of(replace(translation, module=module))


def publish(function: func.FuncOp) -> str:
    function.sym_visibility = None
    return function.sym_name


def adapted(
    translation: Translation,
    inputs: Sequence[Type],
    results: Sequence[Type] | None = None,
    *,
    may_overlap: bool = False,
    may_borrow: bool = False,
    unsigned: Iterable[int] = (),
) -> Translation:
    """A last parameter that `inputs` lacks is an output, whose number becomes the result.

    With `may_borrow`, the memrefs that the old entry gives need not be new.
    """
    module, old = opened(translation)
    new = Wrapper(module, f"call_{old.sym_name}", old)
    given = [new.inherit(old, position, type_) for position, type_ in enumerate(inputs)]
    new.unsigned.update(given[position] for position in unsigned)
    operands = new.operands(old, given)
    written = frozenset(position for position in translation.written if position < len(given))
    moved = [p for p in sorted(written) if underlying(operands[p]) is not given[p]]
    if may_overlap:
        promised = {position for position in range(len(given)) if is_noalias(old, position)}
        require_apart(new, dict(enumerate(given)), written, promised | set(moved))
    if has_output := len(given) < len(old.arguments):
        output = old.arguments[-1].type_as(MemRefType)
        operands.append(new.zeros((), output, alignment_of(old, len(given))))
    returned = list(new.call(old, operands))
    new.own(returned[i] for i in (_fresh_results(old) if may_borrow else range(len(returned))))
    for position in moved:
        _copy_back(new, given[position], operands[position])
    if has_output:
        returned = [new.converted(operands[-1], output.element)]
    if results is not None:
        returned = list(map(new.converted, returned, results))
    entry = publish(new.finish(returned))
    return replace(translation, module=module, entry=entry, written=written)


def _copy_back(wrapper: Wrapper, argument: Value, copy: Value) -> None:
    is_reshaped = plain(argument.type).rank != plain(copy.type).rank
    wrapper.assign(argument, wrapper.flattened(copy) if is_reshaped else copy)


def require_apart(
    wrapper: Wrapper, arguments: Mapping[int, Value], written: Set[int], alone: Set[int]
) -> None:
    """Tests at run time that none of the arguments `alone` meets another, if either is written."""
    from pyopt.autodiff.library import ModuleLibrary
    from pyopt.autodiff.shared_bytes import extent_of, share_memory

    b, module = wrapper.b, wrapper.function.parent_op
    assert isinstance(module, ModuleOp)
    helpers = ModuleLibrary(module, CompileOptions())
    buffers = [p for p, value in arguments.items() if isinstance(value.type, MemRefType)]
    for pair in combinations(buffers, 2):
        if not written.isdisjoint(pair) and not alone.isdisjoint(pair):
            x, y = (arguments[position] for position in pair)
            is_shared = Scalar(b, share_memory(b, extent_of(b, x), extent_of(b, y), helpers))
            message = f"arguments '{x.name}' and '{y.name}' overlap, and one is written"
            test = b.insert(cf.AssertOp((~is_shared).value, message))
            test.attributes[cf.RAISES] = StringAttr("ValueError")


def _fresh_results(function: func.FuncOp) -> list[int]:
    """The positions of the results that its caller must free, one for each buffer."""
    fresh: dict[frozenset[Value], int] = {}
    for position, type_ in enumerate(function.function_type.results):
        if isinstance(type_, MemRefType):
            roots = _origins(function, position, ())
            kinds = set(roots.values())
            is_shared = any(key != roots.keys() and not key.isdisjoint(roots) for key in fresh)
            if Origin.UNKNOWN in kinds or (
                Origin.ALLOCATION in kinds and (kinds - {Origin.ALLOCATION} or is_shared)
            ):
                raise TypeError(
                    f"cannot tell whether result #{position} of {function.sym_name}() is a new "
                    "buffer, which its caller must free; return a copy or a tensor"
                )
            if Origin.ALLOCATION in kinds:
                fresh.setdefault(frozenset(roots), position)
    return list(fresh.values())


def _origins(
    function: func.FuncOp, position: int, callers: tuple[func.FuncOp, ...]
) -> dict[Value, Origin]:
    """Of the memory of a result. It looks into the callees that return new buffers."""
    found: dict[Value, Origin] = {}
    for end in function.find(func.ReturnOp):
        for root, origin in Aliases().roots(end.operands[position]).items():
            call = root.defined_by(func.CallOp)
            callee = call and Symbols().lookup(call, call.callee)
            if call and isinstance(callee, func.FuncOp) and not callee.is_declaration:
                if callee in callers:
                    continue
                inner = _origins(callee, call.results.index(root), (*callers, callee))
                if set(inner.values()) == {Origin.ALLOCATION}:
                    found |= inner
                    continue
            found[root] = origin
    return found
