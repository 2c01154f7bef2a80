"""Adds a derivative of a function to its module, as a public function that Python can call."""

from __future__ import annotations

from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp, ReturnOp
from pyopt.ir import Builder, DictAttr, Symbols


def add_derivative(module: ModuleOp, function: FuncOp, request: enzyme.Request) -> str:
    """The new function's name. It takes and gives what the Enzyme op for `request` does."""
    type_ = request.derivative_type(function.function_type)
    wrapper = FuncOp(f"{function.sym_name}_{request.mode}", type_)
    wrapper.loc = function.loc
    # A shadow is as free of aliases as its primal, and errors call it by its primal's name.
    inherited = [
        (argument, prefix)
        for argument, activity in zip(function.arguments, request.activity, strict=True)
        for prefix in (["", "d_"] if activity in enzyme.DUPLICATED else [""])
    ]
    attributes = [DictAttr(())] * len(type_.inputs)
    for new, (old, prefix) in zip(wrapper.arguments, inherited, strict=False):
        new.name = f"{prefix}{old.name or old.index}"
        attributes[new.index] = function.argument_attributes(old.index)
    for seed in wrapper.arguments[len(inherited) :]:
        seed.name = f"seed{seed.index}"
    wrapper.arg_attrs = tuple(attributes)
    builder = Builder(wrapper.body.entry, loc=function.loc)
    call = builder.insert(enzyme.call_derivative(function, request, wrapper.arguments))
    builder.insert(ReturnOp(call.results))
    Symbols().add(module, wrapper)
    return wrapper.sym_name
