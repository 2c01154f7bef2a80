"""The passes that change the signatures of functions, and their calls with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.dialects import func, memref
from pyopt.dialects.arrays import cast_to
from pyopt.ir import (
    UNIT,
    Builder,
    DictAttr,
    FunctionType,
    MemRefType,
    Operation,
    Rewriter,
    Symbols,
    Type,
    symbol_references,
)
from pyopt.ir.carried import without
from pyopt.passes import CompileOptions, register_pass, run_pipeline


@register_pass("buffer-results-to-out-params")
def results_to_parameters(
    root: Operation,
    options: CompileOptions,
    *,
    add_result_attr: Annotated[bool, "mark the new parameters `bufferize.result`"] = False,
    hoist_static_allocs: Annotated[bool, "compute in the parameter, and not in a copy"] = False,
    modify_public_functions: Annotated[bool, "change their signatures too"] = False,
) -> None:
    """Make each memref that a private function returns a last parameter, which it fills."""
    users = _users_of_symbols(root)
    marks = DictAttr.of({"bufferize.result": UNIT} if add_result_attr else {})
    for function in root.find(func.FuncOp):
        results = function.function_type.results
        moved = [at for at, type_ in enumerate(results) if isinstance(type_, MemRefType)]
        is_ours = not function.is_declaration and (
            modify_public_functions or not function.is_public
        )
        if moved and is_ours:
            for user in users.get(function, ()):
                _pass_buffers(user, moved)
            _take_buffers(function, moved, marks, hoist_static_allocs)


@register_pass("drop-equivalent-buffer-results")
def drop_equivalent_results(root: Operation, options: CompileOptions) -> None:
    """Drop each memref result of a private function that is one of its arguments."""
    users = _users_of_symbols(root)
    for function in root.find(func.FuncOp):
        exits, calls = _exits(function), users.get(function, ())
        if (
            function.is_public
            or len(exits) != 1
            or not all(isinstance(c, func.CallOp) for c in calls)
        ):
            continue
        returned = enumerate(exits[0].operands)
        same = {
            at: function.arguments.index(v)
            for at, v in returned
            if is_memref(v) and v in function.arguments
        }
        for call in calls:
            for at, argument in same.items():
                call.results[at].replace_uses_with(call.operands[argument])
            _drop_from_call(call, list(same))
        _drop_results(function, list(same))


@register_pass("remove-dead-values")
def remove_dead_values(root: Operation, options: CompileOptions) -> None:
    """Drop the unused results and arguments of private functions, and canonicalize."""
    while True:
        run_pipeline(root, "canonicalize", options)
        users = _users_of_symbols(root)
        functions = (f for f in root.find(func.FuncOp) if f is not root)  # whose callers are seen
        if not sum(_drop_unused(f, users.get(f, ())) for f in functions):
            return


def _drop_unused(function: func.FuncOp, calls: Sequence[Operation]) -> int:
    """Gives their number. A derivative rule of its own has to fit the signature as it is."""
    has_rule = any(key.startswith("enzyme") for key in function.attributes)
    is_only_called = bool(calls) and all(isinstance(call, func.CallOp) for call in calls)
    if function.is_public or function.is_declaration or has_rule or not is_only_called:
        return 0
    places = range(len(function.function_type.results))
    results = [at for at in places if not any(call.results[at].users for call in calls)]
    arguments = [at for at, argument in enumerate(function.arguments) if not argument.users]
    for call in calls:
        _drop_from_call(call, results)
        call.set_operands(without(call.operands, arguments))
        call.attributes.pop("arg_attrs", None)
    function.body.entry.erase_arguments(arguments)
    function.arg_attrs = tuple(without(function.arg_attrs or (), arguments)) or None
    _drop_results(function, results)
    return len(results) + len(arguments)


def _users_of_symbols(root: Operation) -> dict[Operation | None, list[Operation]]:
    symbols, users = Symbols(), dict[Operation | None, list[Operation]]()
    for op in root.walk():
        for reference in symbol_references(op):
            users.setdefault(symbols.lookup(op, reference), []).append(op)
    return users


def _exits(function: func.FuncOp) -> list[Operation]:
    return [b.terminator for b in function.body.blocks if isinstance(b.terminator, func.ReturnOp)]


def _drop_from_call(call: Operation, dropped: Sequence[int]) -> None:
    call.erase_results(dropped)
    for key in ("arg_attrs", "res_attrs") if dropped else ():
        call.attributes.pop(key, None)


def _drop_results(function: func.FuncOp, dropped: Sequence[int]) -> None:
    for end in _exits(function):
        end.set_operands(without(end.operands, dropped))
    results = tuple(without(function.function_type.results, dropped))
    function.res_attrs = tuple(without(function.res_attrs or (), dropped)) or None
    function.function_type = FunctionType(function.body.entry.argument_types, results)


def _pass_buffers(call: Operation, moved: Sequence[int]) -> None:
    if not isinstance(call, func.CallOp):
        raise call.error("refers to a function whose memref results are to become parameters")
    b = Builder.before(call)
    for result in (call.results[at] for at in moved):
        own = result.type_as(MemRefType).replace(layout=None)
        if not own.is_static or not _can_cast(own, result.type):
            raise call.error(f"cannot allocate an out parameter of the type '{result.type}'")
        buffer = cast_to(b, b.value(memref.AllocOp(own)), result.type)
        call.set_operands([*call.operands, buffer])
        result.replace_uses_with(buffer)
    _drop_from_call(call, moved)


def _can_cast(source: Type, target: Type) -> bool:
    return source is target or memref.are_cast_compatible(source, target)


def _take_buffers(
    function: func.FuncOp, moved: Sequence[int], marks: DictAttr, is_in_place: bool
) -> None:
    signature, entry = function.function_type, function.body.entry
    parameters = [entry.add_argument(signature.results[at]) for at in moved]
    exits = _exits(function)
    for end in exits:
        for at, parameter in zip(moved, parameters, strict=True):
            allocation = end.operands[at].defined_by(memref.AllocOp)
            is_once = allocation is not None and allocation.block is entry and len(exits) == 1
            if allocation and is_in_place and is_once and not allocation.operands:
                Rewriter.before(allocation).replace(allocation, parameter)
            else:
                Builder.before(end).insert(memref.CopyOp(end.operands[at], parameter))
    if function.arg_attrs or marks.entries:
        old = map(function.argument_attributes, range(len(signature.inputs)))
        function.arg_attrs = (*old, *[marks] * len(moved))
    _drop_results(function, moved)
